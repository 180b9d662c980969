//! Says where a run's counted instructions went.
//!
//! An opcode's cost is its own instructions and those of the routines, helpers and hooks that it calls.
//! A function's cost is its own instructions alone. Contracts need line tables (`Options::debug_lines`).

mod interpreter;
mod lines;

use std::{collections::BTreeMap, fmt::Write};

use alloy_primitives::B256;
use evm2llvm_lower::disassemble::mnemonic_at;
use revm::bytecode::OpCode;

pub use self::interpreter::InterpreterCost;
pub(crate) use self::lines::LineTable;
use crate::{
    Contract, Error, Outcome, Program,
    emulator::{BlockProfile, Role, Split, Symbol},
};

/// The row for instructions of a contract that belong to no one opcode, such as its entry.
pub const NO_OPCODE: &str = "(no opcode)";

#[derive(Clone, Debug, Default)]
pub struct Breakdown {
    /// By mnemonic.
    pub opcodes: BTreeMap<String, Split>,
    /// By code hash.
    pub contracts: BTreeMap<B256, Split>,
    /// By code hash, pc and mnemonic.
    pub sites: BTreeMap<(B256, usize, &'static str), Split>,
    /// Every function but the compiled contracts.
    pub functions: BTreeMap<String, Split>,
}

impl Breakdown {
    /// `outcome` must come from a profiled run of `program`.
    pub fn new(program: &Program, outcome: &Outcome) -> Result<Self, Error> {
        let lines = LineTable::parse(program.image.elf())?;
        let mut breakdown = Self::default();
        for block in &outcome.profile {
            let Some(function) = program.image.function_at(block.address) else { continue };
            match contract_of(program, function) {
                Some(contract) => breakdown.add_compiled(contract, block, &lines),
                None => breakdown.add_shared(function, block, outcome.dispatch_cost),
            }
        }
        Ok(breakdown)
    }

    /// The pc, mnemonic and cost of each opcode of one contract that cost anything.
    pub fn sites_in(&self, code_hash: B256) -> impl Iterator<Item = (usize, &'static str, Split)> {
        let sites = self.sites.range((code_hash, 0, "")..(code_hash, usize::MAX, ""));
        sites.map(|(&(_, pc, name), &cost)| (pc, name, cost))
    }

    fn add_compiled(&mut self, contract: &Contract, block: &BlockProfile, lines: &LineTable) {
        let mut addresses = block.addresses().peekable();
        while let Some(address) = addresses.next() {
            let mut cost = block.hits;
            if addresses.peek().is_none() {
                cost += block.callees;
            }
            *self.contracts.entry(contract.hash).or_default() += cost;
            let site = lines.pc_at(address).map(|pc| (pc, mnemonic_at(&contract.code, pc)));
            *self.opcodes.entry(site.map_or(NO_OPCODE, |(_, name)| name).to_owned()).or_default() += cost;
            if let Some((pc, name)) = site {
                *self.sites.entry((contract.hash, pc, name)).or_default() += cost;
            }
        }
    }

    fn add_shared(&mut self, function: &Symbol, block: &BlockProfile, dispatch_cost: u64) {
        let mut cost = block.own();
        *self.functions.entry(function.name.clone()).or_default() += cost;
        cost += block.callees;
        let mnemonic = match function.role {
            Role::Interpreter => function.interpreted_opcode().unwrap_or_default(),
            // The rest of a handler is among its first block's callees.
            Role::RevmHandler(opcode) if block.address == function.address => {
                cost.code += block.hits.total() * dispatch_cost;
                OpCode::name_by_op(opcode)
            }
            _ => return,
        };
        *self.opcodes.entry(mnemonic.to_owned()).or_default() += cost;
    }
}

fn contract_of<'a>(program: &'a Program, function: &Symbol) -> Option<&'a Contract> {
    let prefix = function.contract()?.to_be_bytes();
    let index =
        program.contracts.binary_search_by(|contract| contract.hash[..prefix.len()].cmp(&prefix)).ok()?;
    Some(&program.contracts[index])
}

/// How often each instruction was executed, by address.
pub(crate) fn instruction_hits(outcome: &Outcome) -> BTreeMap<u64, u64> {
    let mut hits = BTreeMap::new();
    for block in &outcome.profile {
        block.addresses().for_each(|address| *hits.entry(address).or_default() += block.hits.total());
    }
    hits
}

/// A line for each instruction executed, by address: `address hits symbol+offset [pc]`, with tabs between.
pub fn instruction_listing(program: &Program, outcome: &Outcome) -> Result<String, Error> {
    let lines = LineTable::parse(program.image.elf())?;
    let mut listing = String::new();
    for (address, hits) in instruction_hits(outcome) {
        let pc = lines.pc_at(address).map(|pc| format!("\tpc={pc:#x}")).unwrap_or_default();
        writeln!(listing, "{address:x}\t{hits}\t{}{pc}", program.image.describe(address))
            .expect("a string grows");
    }
    Ok(listing)
}

#[cfg(test)]
mod tests {
    use alloy_primitives::bytes;

    use super::*;
    use crate::{Engine, Options, Toolchain, call_job};

    #[test]
    fn every_engine_charges_a_hook_to_its_opcode_as_host_work() {
        let (toolchain, options) =
            (Toolchain::new().unwrap(), Options { debug_lines: true, ..Options::default() });
        // CALLDATASIZE SLOAD PUSH0 MSTORE MSIZE PUSH0 RETURN
        let jobs = [call_job(options.fork, bytes!("36545f52595ff3"), bytes!(""), 100_000)];
        for engine in [Engine::Baseline, Engine::Interpreted, Engine::Compiled] {
            let program = toolchain.program(&jobs, &options, engine).unwrap();
            let outcome = program.run_one(&jobs[0], toolchain.run_options(true)).unwrap();
            let breakdown = Breakdown::new(&program, &outcome).unwrap();
            assert!(breakdown.opcodes["SLOAD"].host > 0, "{engine:?}");
            let interpreted = if engine == Engine::Compiled { 0 } else { 7 };
            assert_eq!(outcome.total().interpreted_opcodes, interpreted, "{engine:?}");
            let listing = instruction_listing(&program, &outcome).unwrap();
            let hits = listing.lines().map(|line| line.split('\t').nth(1).unwrap().parse::<u64>().unwrap());
            assert_eq!(hits.sum::<u64>(), outcome.total().total, "{engine:?}");
        }
    }
}
