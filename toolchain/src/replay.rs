//! Runs a workload on evm2llvm and on stock revm, both on RISC-V, and sets them side by side.

use std::{collections::BTreeSet, path::Path};

use alloy_primitives::{Bytes, U8, U64};
use serde::{Deserialize, Serialize};

use crate::{
    Difference, Engine, Error, Fork, Job, Options, Outcome, Program, Receipt, Status, Toolchain, compare,
    compare::Differences,
    emulator::{Counts, guest_input},
    native::{self, Opcodes, Reference},
    toolchain::in_thread_pool,
    workload::{ExpectedReceipt, Workload},
    write_atomically,
};

/// A workload, linked for both engines and ready to run.
#[derive(Debug)]
pub struct Replay<'a> {
    toolchain: &'a Toolchain,
    workload: &'a Workload,
    pub ours: Program,
    pub baseline: Program,
}

#[derive(Debug)]
pub struct Replayed {
    pub ours: Outcome,
    pub baseline: Outcome,
    pub reference: Reference,
    pub report: Report,
}

/// What `replay --json` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub figures: Figures,
    pub differences: Vec<Difference>,
    pub receipts: Vec<ReportedReceipt>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figures {
    /// Transactions that differ from revm's or from the file's receipts.
    pub mismatches: usize,
    /// Transactions that evm2llvm handed to stock revm.
    pub fallbacks: usize,
    pub opcodes: Opcodes,
    pub baseline: Instructions,
    pub evm2llvm: Instructions,
    pub bytecode_bytes: u64,
    pub text_bytes: u64,
    pub compile_cpu_seconds: f64,
    /// Contracts with code that was left to the interpreter.
    pub contracts_over_budget: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Instructions {
    pub total: u64,
    pub code: u64,
}

impl From<Counts> for Instructions {
    fn from(Counts { total, code, .. }: Counts) -> Self {
        Self { total, code }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ReportedReceipt {
    pub status: U8,
    #[serde(rename = "gasUsed")]
    pub gas_used: U64,
    pub output: Bytes,
    pub instructions: u64,
    pub baseline_instructions: u64,
}

impl<'a> Replay<'a> {
    /// Compiles for the workload's fork, whatever `options` says.
    pub fn link(
        toolchain: &'a Toolchain,
        workload: &'a Workload,
        options: &Options,
        engine: Engine,
    ) -> Result<Self, Error> {
        let options = Options { fork: Fork(workload.job.spec), ..options.clone() };
        let ours = toolchain.program(std::slice::from_ref(&workload.job), &options, engine)?;
        Self::with_program(toolchain, workload, &options, ours)
    }

    /// As [`link`](Self::link), for a guest that is linked already.
    pub fn with_program(
        toolchain: &'a Toolchain,
        workload: &'a Workload,
        options: &Options,
        ours: Program,
    ) -> Result<Self, Error> {
        Ok(Self { toolchain, workload, ours, baseline: toolchain.baseline(options.target)? })
    }

    /// Saves what another emulator needs to check the counts.
    pub fn keep(&self, directory: &Path) -> Result<(), Error> {
        write_atomically(&directory.join("evm2llvm.elf"), self.ours.image.elf())?;
        write_atomically(&directory.join("baseline.elf"), self.baseline.image.elf())?;
        write_atomically(&directory.join("input.bin"), &guest_input(&self.workload.job))
    }

    pub fn run(&self) -> Result<Replayed, Error> {
        let job = &self.workload.job;
        // Listing the database's reads costs instructions, so they are checked in a run of their own.
        let audit = Job { record_reads: true, ..job.clone() };
        let _spinner = self.toolchain.spinner("Running".to_owned());
        let run_ours = || self.ours.run(&[job.clone(), audit.clone()], self.toolchain.run_options(true));
        let run_others =
            || (native::run(job), native::run(&audit), self.toolchain.run_baseline(&self.baseline, job));
        let (mut outcomes, (reference, audit_reference, baseline)) =
            in_thread_pool(|| rayon::join(run_ours, run_others));
        let (ours, audited, baseline) = (outcomes.remove(0)?, outcomes.remove(0)?, baseline?);

        let mut differences = compare(&reference.receipts, &ours.receipts);
        let mut add = |found: Vec<Difference>, source: &str| {
            let new: Vec<_> =
                found.into_iter().filter(|difference| !differences.contains(difference)).collect();
            differences
                .extend(new.into_iter().map(|d| Difference { what: format!("{} ({source})", d.what), ..d }));
        };
        add(compare(&audit_reference.receipts, &audited.receipts), "with code loaded on demand");
        add(compare(&reference.receipts, &baseline.receipts), "in the baseline");
        add(compare_with_file(&self.workload.receipts, &ours.receipts), "against the file");
        differences.sort_by_key(|difference| difference.transaction);
        Ok(Replayed {
            report: self.report(&ours, &baseline, &reference, differences),
            ours,
            baseline,
            reference,
        })
    }

    fn report(
        &self,
        ours: &Outcome,
        baseline: &Outcome,
        reference: &Reference,
        differences: Vec<Difference>,
    ) -> Report {
        let contracts = &self.ours.contracts;
        let figures = Figures {
            mismatches: differences
                .iter()
                .map(|difference| difference.transaction)
                .collect::<BTreeSet<_>>()
                .len(),
            fallbacks: ours.receipts.iter().filter(|receipt| receipt.fell_back).count(),
            opcodes: reference.opcodes_in(ours),
            baseline: baseline.total().into(),
            evm2llvm: ours.total().into(),
            bytecode_bytes: contracts.iter().map(|contract| contract.code.len() as u64).sum(),
            text_bytes: self.ours.image.contract_bytes(),
            compile_cpu_seconds: contracts.iter().fold(0.0, |sum, contract| sum + contract.cpu_seconds),
            contracts_over_budget: contracts.iter().filter(|contract| contract.over_budget).count(),
        };
        let receipts = ours.receipts.iter().zip(ours.counts.iter().zip(&baseline.counts));
        let receipts = receipts.map(|(receipt, (ours, baseline))| ReportedReceipt {
            status: status_code(receipt),
            gas_used: U64::from(receipt.gas.used),
            output: receipt.output.clone(),
            instructions: ours.total,
            baseline_instructions: baseline.total,
        });
        Report { figures, differences, receipts: receipts.collect() }
    }
}

fn status_code(receipt: &Receipt) -> U8 {
    U8::from(receipt.status == Status::Success)
}

fn compare_with_file(expected: &[ExpectedReceipt], actual: &[Receipt]) -> Vec<Difference> {
    let mut differences = Differences::default();
    for (transaction, (expected, actual)) in expected.iter().zip(actual).enumerate() {
        differences.transaction = transaction;
        if actual.status == Status::Invalid {
            differences.check("validity", "a valid transaction", &actual.reason);
            continue;
        }
        differences.check("status", expected.status, status_code(actual));
        differences.check("gas used", expected.gas_used.to(), actual.gas.used);
        differences.check("output", expected.output.as_ref().unwrap_or(&actual.output), &actual.output);
        differences.check("logs", expected.logs.as_ref().unwrap_or(&actual.logs), &actual.logs);
    }
    differences.found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::call_job;

    #[test]
    fn a_wrong_receipt_is_a_mismatch() {
        let toolchain = Toolchain::new().unwrap();
        let mismatches = |gas_used: u64| {
            // PUSH0 costs 2.
            let job = call_job(Fork::default(), Bytes::from([0x5f]), Bytes::new(), 100_000);
            let receipt =
                ExpectedReceipt { status: U8::ONE, gas_used: U64::from(gas_used), logs: None, output: None };
            let workload = Workload { job, receipts: vec![receipt] };
            let replay = Replay::link(&toolchain, &workload, &Options::default(), Engine::Compiled).unwrap();
            replay.run().unwrap().report.figures.mismatches
        };
        assert_eq!([mismatches(21_002), mismatches(21_003)], [0, 1]);
    }
}
