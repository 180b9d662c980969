//! Every counted instruction, under the contract, block and opcode that it served.

use std::path::Path;

use inferno::flamegraph::{
    self, Options, TextTruncateDirection,
    color::{BasicPalette, Palette},
};

use super::{Report, hot_blocks::block_starts};
use crate::{
    Error,
    breakdown::NO_OPCODE,
    emulator::{Split, Symbol},
};

impl Report<'_> {
    /// An SVG file.
    pub fn flame_graph(&self) -> Result<Vec<u8>, Error> {
        let mut options = Options::default();
        options.title = self.title.to_owned();
        options.count_name = "RISC-V instructions".to_owned();
        options.name_type = "Frame:".to_owned();
        options.text_truncate_direction = TextTruncateDirection::Right;
        options.deterministic = true;
        // The usual reds are too dark for the labels.
        options.colors = Palette::Basic(BasicPalette::Aqua);
        let stacks = self.stacks();
        let mut svg = Vec::new();
        if stacks.is_empty() {
            return Err(Error::input(Path::new(self.title), "runs no instruction, so it has no flame graph"));
        }
        flamegraph::from_lines(&mut options, stacks.iter().map(String::as_str), &mut svg)
            .map_err(Error::at(Path::new("the flame graph")))?;
        Ok(svg)
    }

    /// In the folded format: frames between semicolons, then a count. The counts add up to the total.
    fn stacks(&self) -> Vec<String> {
        let mut stacks: Vec<(String, Split)> = Vec::new();
        for contract in &self.program.contracts {
            let Some(&(mut rest)) = self.breakdown.contracts.get(&contract.hash) else { continue };
            let (name, starts) = (self.name_of_compiled(contract), block_starts(&contract.code));
            for (pc, opcode, cost) in self.breakdown.sites_in(contract.hash) {
                let block = starts[starts.partition_point(|&start| start <= pc) - 1];
                stacks.push((format!("compiled;{name};block {block:#06x};{opcode} {pc:#06x}"), cost));
                rest -= cost;
            }
            stacks.push((format!("compiled;{name};{NO_OPCODE}"), rest));
        }
        for block in &self.replayed.ours.profile {
            let function = self.program.image.function_at(block.address);
            if let Some(opcode) = function.and_then(Symbol::interpreted_opcode) {
                let mut cost = block.own();
                cost += block.callees;
                stacks.push((format!("interpreted;{opcode}"), cost));
            }
        }
        let counts = self.replayed.ours.total();
        let mut rest = Split { code: counts.code, host: counts.total - counts.code };
        stacks.iter().for_each(|&(_, cost)| rest -= cost);

        let folded = stacks
            .into_iter()
            .flat_map(|(stack, cost)| [(format!("{stack};host"), cost.host), (stack, cost.code)]);
        let outside =
            [("entering code".to_owned(), rest.code), ("transactions and returns".to_owned(), rest.host)];
        folded
            .chain(outside)
            .filter(|&(_, count)| count > 0)
            .map(|(stack, count)| format!("{stack} {count}"))
            .collect()
    }
}
