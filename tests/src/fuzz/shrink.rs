//! Makes a failing case small.
//!
//! A link costs more than a run, so it tries many cuts at once, and then as many of the harmless ones
//! together as it can.

use std::cmp::Reverse;

use evm2llvm::Error;

use super::{
    case::Case,
    runner::{Runner, Setup, Statistics},
    source::Part,
};
use crate::{assembler::try_assemble, world::contract_address};

const CUTS_PER_LINK: usize = 12;
const PASSES: usize = 2;

#[derive(Clone)]
enum Cut {
    /// The transaction with this calldata and gas limit.
    Transaction(revm::primitives::Bytes, u64),
    Storage(usize),
    Part(usize, Part),
}

/// `None` if there is nothing left to cut there, or the rest needs it.
fn apply(case: &Case, cut: &Cut) -> Option<Case> {
    let mut case = case.clone();
    match cut {
        Cut::Transaction(data, gas_limit) => {
            let calls = &mut case.job.transactions;
            let index = calls.iter().position(|call| call.data == *data && call.gas_limit == *gas_limit)?;
            let caller = calls.remove(index).caller;
            for later in calls[index..].iter_mut().filter(|call| call.caller == caller) {
                later.nonce -= 1;
            }
        }
        Cut::Storage(index) => {
            let storage = &mut case.job.accounts.get_mut(&contract_address(*index))?.storage;
            (!storage.is_empty()).then(|| storage.clear())?;
        }
        Cut::Part(index, part) => {
            let source = &mut case.sources[*index];
            (source.saving(part) > 0).then(|| source.cut(part))?;
            case.job.accounts.get_mut(&contract_address(*index))?.code = try_assemble(&source.text()).ok()?;
        }
    }
    Some(case)
}

/// The largest come last.
fn cuts(case: &Case) -> Vec<Cut> {
    let mut parts = Vec::new();
    for (index, source) in case.sources.iter().enumerate() {
        let whole = Part { words: 0..source.words.len(), replacement: "STOP" };
        parts.extend(
            source.parts.iter().chain([&whole]).map(|part| (source.saving(part), index, part.clone())),
        );
    }
    parts.sort_by_key(|&(saving, ..)| Reverse(saving));
    let calls = case.job.transactions.iter().map(|call| Cut::Transaction(call.data.clone(), call.gas_limit));
    let parts = parts.into_iter().map(|(_, index, part)| Cut::Part(index, part));
    calls.chain((0..case.sources.len()).map(Cut::Storage)).chain(parts).rev().collect()
}

/// A smaller case that fails too, and what is wrong with it.
pub fn shrink(
    runner: &Runner,
    setup: &Setup,
    mut case: Case,
    mut problem: String,
) -> Result<(Case, String), Error> {
    let check = |cases: &[Case]| runner.check(cases, setup, &mut Statistics::default());
    for _ in 0..PASSES {
        let mut pending = cuts(&case);
        while !pending.is_empty() {
            let possible =
                std::iter::from_fn(|| pending.pop()).filter_map(|cut| Some((apply(&case, &cut)?, cut)));
            let (singles, tried): (Vec<Case>, Vec<Cut>) = possible.take(CUTS_PER_LINK).unzip();
            let mut combined: Vec<Case> = Vec::new();
            for (cut, _) in tried.iter().zip(check(&singles)?).filter(|(_, problem)| problem.is_some()) {
                combined.extend(apply(combined.last().unwrap_or(&case), cut));
            }
            if !combined.is_empty() {
                let results = check(&combined)?.into_iter().zip(combined);
                if let Some((Some(found), smaller)) = results.rev().find(|(problem, _)| problem.is_some()) {
                    (case, problem) = (smaller, found);
                }
            }
        }
    }
    Ok((case, problem))
}
