//! Shows what a run cost, and why: as a flame graph, and as a page.

mod flame_graph;
mod hot_blocks;
mod interpreted;
mod llvm_lines;
mod page;

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256, Bytes, keccak256};

use crate::{Contract, Error, Job, Program, breakdown::Breakdown, replay::Replayed};

/// A profiled run of a program that has line tables.
pub struct Report<'a> {
    title: &'a str,
    program: &'a Program,
    replayed: &'a Replayed,
    breakdown: Breakdown,
    /// The code that was there at the start or was deployed later, by hash, with an address that has it.
    deployed: BTreeMap<B256, (Address, &'a Bytes)>,
}

impl<'a> Report<'a> {
    pub fn new(
        title: &'a str,
        job: &'a Job,
        program: &'a Program,
        replayed: &'a Replayed,
    ) -> Result<Self, Error> {
        let at_start = job.accounts.iter().map(|(address, account)| (address, &account.code));
        let states = replayed.ours.receipts.iter().flat_map(|receipt| &receipt.state);
        let later = states.filter_map(|(address, account)| Some((address, account.new_code.as_ref()?)));
        let deployed =
            later.chain(at_start).map(|(&address, code)| (keccak256(code), (address, code))).collect();
        Ok(Self { title, program, replayed, breakdown: Breakdown::new(program, &replayed.ours)?, deployed })
    }

    /// A family's object has the costs of all its members, and is named for one that is deployed.
    fn name_of_compiled(&self, contract: &Contract) -> String {
        let Some(members) = &contract.members else { return self.name_of(&contract.hash) };
        let member = members.iter().find(|member| self.deployed.contains_key(*member));
        format!("family of {}", self.name_of(member.unwrap_or(&contract.hash)))
    }

    /// An address that has the code, or else its hash.
    fn name_of(&self, code_hash: &B256) -> String {
        self.deployed
            .get(code_hash)
            .map_or_else(|| code_hash.to_string(), |(address, _)| format!("{address:#x}"))
    }
}
