//! Says what a profile chose, and what to expect of it.

use evm2llvm::profile::{Chosen, Forecast, Selection};
use indicatif::HumanBytes;

use crate::output::{self, count};

/// How many of the chosen contracts are listed.
const LISTED: usize = 20;

pub fn headline(selection: &Selection) -> String {
    let bytes = HumanBytes(selection.chosen.iter().map(|chosen| chosen.text_bytes).sum());
    format!("The profile chose {}, of {bytes} in all.", output::plural(selection.chosen.len(), "contract"))
}

pub fn describe(selection: &Selection) -> String {
    let contracts = output::table(
        &["most used, by code hash", "blocks", "opcodes/block", "size", "compiled", "known in family"],
        selection.chosen.iter().take(LISTED).map(contract_row),
    );
    let forecasts =
        output::table(&["budget", "contracts", "compiled"], selection.forecasts.iter().map(forecast_row));
    format!(
        "{}\n\n{contracts}\nOpcodes expected to run compiled in blocks that the profile has not seen:\n\n{forecasts}",
        headline(selection)
    )
}

fn contract_row(chosen: &Chosen) -> [String; 6] {
    [
        format!("{:.18}", chosen.contract.hash.to_string()),
        count(chosen.blocks),
        count(chosen.opcodes_per_block),
        HumanBytes(chosen.text_bytes).to_string(),
        if chosen.is_whole { "whole" } else { "hot paths" }.to_owned(),
        chosen.contract.members.as_ref().map_or("-".to_owned(), |members| members.len().to_string()),
    ]
}

fn forecast_row(forecast: &Forecast) -> [String; 3] {
    [
        HumanBytes(forecast.budget).to_string(),
        forecast.contracts.to_string(),
        output::decimal(forecast.compiled_percent, 0, "%"),
    ]
}
