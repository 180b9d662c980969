//! Stock revm on this machine: the reference that guests are checked against.

use std::ops::AddAssign;

use evm2llvm_protocol::{Context, Database, Executor, TransactResult, execute};
use revm::{
    InspectEvm, Inspector, MainBuilder, MainnetEvm,
    context::{ContextTr, TxEnv},
    interpreter::{Interpreter, interpreter_types::Jumps},
};
use serde::{Deserialize, Serialize};

use crate::{Job, Outcome, Receipt};

#[derive(Clone, Debug)]
pub struct Reference {
    pub receipts: Vec<Receipt>,
    /// How many opcodes each transaction executed.
    pub opcodes: Vec<u64>,
    /// How often each opcode was executed, over the job.
    pub histogram: [u64; 256],
}

/// How many of the opcodes executed did so in compiled code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opcodes {
    pub total: u64,
    pub compiled: u64,
}

impl Opcodes {
    pub fn compiled_percent(self) -> f64 {
        100.0 * self.compiled as f64 / self.total.max(1) as f64
    }
}

impl AddAssign for Opcodes {
    fn add_assign(&mut self, other: Self) {
        self.total += other.total;
        self.compiled += other.compiled;
    }
}

impl Reference {
    /// Compiled code counts no opcodes, so they are what neither interpreter ran.
    pub fn opcodes_in(&self, outcome: &Outcome) -> Opcodes {
        let transactions = self.opcodes.iter().zip(&outcome.counts).zip(&outcome.receipts);
        let compiled = transactions
            .filter(|(_, receipt)| !receipt.fell_back)
            .map(|((total, counts), _)| total.saturating_sub(counts.interpreted_opcodes));
        Opcodes { total: self.opcodes.iter().sum(), compiled: compiled.sum() }
    }
}

pub fn run(job: &Job) -> Reference {
    let counter = Counter { opcodes: Vec::new(), histogram: [0; 256] };
    let (receipts, Counter { opcodes, histogram }) = inspect(job, counter, |counter| counter.opcodes.push(0));
    Reference { receipts, opcodes, histogram }
}

/// Runs the job under `inspector`, which is passed to `before_each` at the start of every transaction.
pub(crate) fn inspect<I: Inspector<Context>>(
    job: &Job,
    inspector: I,
    before_each: fn(&mut I),
) -> (Vec<Receipt>, I) {
    let mut native = Native(job.context().build_mainnet_with_inspector(inspector), before_each);
    (execute(&mut native, job.transactions.clone()), native.0.inspector)
}

struct Native<I>(MainnetEvm<Context, I>, fn(&mut I));

impl<I: Inspector<Context>> Executor for Native<I> {
    fn transact(&mut self, transaction: TxEnv) -> TransactResult {
        self.1(&mut self.0.inspector);
        self.0.inspect_tx(transaction)
    }

    fn database(&mut self) -> &mut Database {
        self.0.ctx.db_mut()
    }
}

struct Counter {
    opcodes: Vec<u64>,
    histogram: [u64; 256],
}

impl Inspector<Context> for Counter {
    fn step(&mut self, interpreter: &mut Interpreter, _: &mut Context) {
        self.histogram[usize::from(interpreter.bytecode.opcode())] += 1;
        if let Some(count) = self.opcodes.last_mut() {
            *count += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::bytes;

    use super::*;
    use crate::{Fork, Status, call_job};

    #[test]
    fn a_database_failure_at_any_read_aborts_the_transaction() {
        // PUSH0 SLOAD
        let job =
            Job { record_reads: true, ..call_job(Fork::default(), bytes!("5f54"), bytes!(""), 100_000) };
        let reference = run(&job);
        assert_eq!(reference.opcodes, [3]);
        let reads = reference.receipts[0].reads.len() as u64;
        let status = |read| run(&Job { failing_read: Some(read), ..job.clone() }).receipts[0].status;
        assert!(reads >= 4 && (0..reads).all(|read| status(read) == Status::DatabaseError));
        assert_eq!(status(reads), Status::Success);
    }
}
