//! The profiler's tables.

use std::{cmp::Reverse, collections::BTreeMap, path::PathBuf};

use clap::Args;
use evm2llvm::{
    Error,
    bench::{OpcodeCost, add_opcode_costs},
    breakdown::{Breakdown, InterpreterCost, instruction_listing},
    replay::{Replay, Replayed},
};

use crate::output::{self, count, decimal, ratio};

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Profiling")]
pub struct Arguments {
    /// Show the instructions of each opcode, contract, pc, helper and host function
    #[arg(long, conflicts_with = "json")]
    breakdown: bool,
    /// How many rows each of those tables has, and how many blocks the report shows
    #[arg(long, value_name = "N", default_value_t = 30)]
    pub top: usize,
    /// Write the address, hit count and symbol of every instruction executed, to go with --keep's ELF
    #[arg(long, value_name = "FILE")]
    pub breakdown_asm: Option<PathBuf>,
}

impl Arguments {
    pub fn is_wanted(&self) -> bool {
        self.breakdown || self.breakdown_asm.is_some()
    }

    pub fn report(&self, replay: &Replay<'_>, replayed: &Replayed) -> Result<(), Error> {
        if let Some(path) = &self.breakdown_asm {
            output::write_to(path, instruction_listing(&replay.ours, &replayed.ours)?.as_bytes())?;
        }
        if !self.breakdown {
            return Ok(());
        }
        let ours = Breakdown::new(&replay.ours, &replayed.ours)?;
        let mut costs = BTreeMap::new();
        add_opcode_costs(&mut costs, replayed, &ours, &Breakdown::new(&replay.baseline, &replayed.baseline)?);
        let counts = replayed.report.figures.evm2llvm;
        let contracts = ours.contracts.iter().map(|(hash, cost)| (hash.to_string(), cost.code));
        let sites = ours.sites.iter().map(|((hash, pc, name), cost)| {
            (format!("{:.18} {pc:#06x} {name}", hash.to_string()), cost.code)
        });
        let helpers = ours.functions.iter().map(|(name, cost)| (name.clone(), cost.code));
        let host = ours.functions.iter().map(|(name, cost)| (name.clone(), cost.host));
        let InterpreterCost { dispatch, checks, stack_traffic, computation } =
            InterpreterCost::new(&replay.ours, &replayed.ours);
        let purposes = [
            ("dispatch", dispatch),
            ("checks", checks),
            ("stack traffic", stack_traffic),
            ("computation", computation),
        ]
        .map(|(purpose, cost)| (purpose.to_owned(), cost));
        let tables = [
            self.opcode_table(&costs, counts.code),
            self.ranking("code by contract, helpers included", contracts, counts.code),
            self.ranking("code by pc, helpers included", sites, counts.code),
            self.ranking("code in the interpreter, routines and helpers (self)", helpers, counts.code),
            self.ranking("code in the interpreter's handlers, by purpose", purposes.into_iter(), counts.code),
            self.ranking("host functions (self)", host, counts.total - counts.code),
        ];
        output::write(format!("\n{}", tables.join("\n")).as_bytes())
    }

    fn opcode_table(&self, costs: &BTreeMap<String, OpcodeCost>, all_code: u64) -> String {
        let mut costs = Vec::from_iter(costs);
        costs.sort_by_key(|(_, cost)| Reverse(cost.code + cost.host));
        let rows = costs.into_iter().take(self.top).map(|(name, cost)| {
            let each = [cost.code, cost.baseline_code, cost.host, cost.baseline_host]
                .map(|all| decimal(ratio(all, cost.count), 1, ""));
            [name.clone(), count(cost.count), count(cost.code), share(cost.code, all_code)]
                .into_iter()
                .chain(each)
        });
        output::table(&["opcode", "count", "code", "share", "code each", "revm", "host each", "revm"], rows)
    }

    fn ranking(&self, title: &str, costs: impl Iterator<Item = (String, u64)>, all: u64) -> String {
        let mut costs: Vec<_> = costs.filter(|&(_, cost)| cost > 0).collect();
        costs.sort_by_key(|&(_, cost)| Reverse(cost));
        let rows = costs.into_iter().take(self.top);
        let rows = rows.map(|(name, cost)| [name, count(cost), share(cost, all)]);
        output::table(&[title, "instructions", "share"], rows)
    }
}

fn share(part: u64, whole: u64) -> String {
    decimal(100.0 * ratio(part, whole), 1, "%")
}
