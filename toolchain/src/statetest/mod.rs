//! Runs Ethereum's state tests on the guest, and checks the state root and the hash of the logs.

mod case;
mod roots;

use std::{collections::BTreeMap, path::PathBuf};

use rayon::prelude::*;
use serde::Serialize;

use self::case::{Case, Entry};
use crate::{
    Engine, Error, Fault, Fork, Job, Options, Outcome, Status, Toolchain, compare, input,
    native::{self, Opcodes},
    toolchain::in_thread_pool,
};

/// A link has a fixed cost, and a waiting case holds memory.
const CASES_PER_LINK: usize = 1000;
const FILES_PER_READ: usize = 32;

/// Which cases to run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection {
    pub fork: Option<Fork>,
    /// One case in this many, chosen by a hash of its name.
    pub sample: Option<u64>,
}

/// What `statetest --json` prints.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub opcodes: Opcodes,
    /// Cases that evm2llvm handed to stock revm.
    pub fallbacks: usize,
    pub skip_reasons: BTreeMap<&'static str, usize>,
    pub failures: Vec<Failure>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    pub case: String,
    pub problem: String,
}

enum Verdict {
    Passed,
    Skipped(&'static str),
    Failed(String),
}

impl Report {
    fn record(&mut self, case: String, verdict: Verdict) {
        match verdict {
            Verdict::Passed => self.passed += 1,
            Verdict::Skipped(reason) => {
                self.skipped += 1;
                *self.skip_reasons.entry(reason).or_default() += 1;
            }
            Verdict::Failed(problem) => {
                self.failed += 1;
                self.failures.push(Failure { case, problem });
            }
        }
    }
}

/// Runs the selected cases of the files, and of the `.json` files in the directories, among `paths`.
pub fn run(
    toolchain: &Toolchain,
    paths: &[PathBuf],
    selection: Selection,
    options: &Options,
    engine: Engine,
) -> Result<Report, Error> {
    let files = input::expand(paths, &["json"])?;
    let bar = toolchain.progress_bar("Testing", files.len() as u64);
    let toolchain = Toolchain { show_progress: false, ..toolchain.clone() };
    let run_batch = |fork, batch, report: &mut _| {
        run_batch(&toolchain, &Options { fork, ..options.clone() }, engine, batch, report)
    };
    let mut report = Report::default();
    let mut waiting: BTreeMap<Fork, Vec<(Case, Job)>> = BTreeMap::new();
    for files in files.chunks(FILES_PER_READ) {
        let read = || files.par_iter().map(|file| case::read(file, selection)).collect::<Result<Vec<_>, _>>();
        for entry in in_thread_pool(read)?.into_iter().flatten() {
            match entry {
                Entry::Decided(name, verdict) => report.record(name, verdict),
                Entry::Runnable(case, job) => {
                    let fork = Fork(job.spec);
                    let batch = waiting.entry(fork).or_default();
                    batch.push((case, *job));
                    if batch.len() == CASES_PER_LINK {
                        run_batch(fork, std::mem::take(batch), &mut report)?;
                    }
                }
            }
        }
        bar.inc(files.len() as u64);
    }
    for (fork, batch) in waiting.into_iter().filter(|(_, batch)| !batch.is_empty()) {
        run_batch(fork, batch, &mut report)?;
    }
    Ok(report)
}

fn run_batch(
    toolchain: &Toolchain,
    options: &Options,
    engine: Engine,
    batch: Vec<(Case, Job)>,
    report: &mut Report,
) -> Result<(), Error> {
    let (cases, jobs): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    let outcomes = toolchain.run_jobs(&jobs, options, engine)?;
    let judged: Vec<_> = in_thread_pool(|| {
        (&cases, &jobs, &outcomes)
            .into_par_iter()
            .map(|(case, job, outcome)| judge(case, job, outcome))
            .collect()
    });
    for (case, (verdict, opcodes)) in cases.into_iter().zip(judged) {
        report.record(case.name, verdict);
        report.opcodes += opcodes;
    }
    report.fallbacks +=
        outcomes.iter().flatten().flat_map(|outcome| &outcome.receipts).filter(|r| r.fell_back).count();
    Ok(())
}

/// A case must also match revm in what the root does not show: the output, and the state read.
fn judge(case: &Case, job: &Job, outcome: &Result<Outcome, Fault>) -> (Verdict, Opcodes) {
    let outcome = match outcome {
        Ok(outcome) => outcome,
        Err(fault) => return (Verdict::Failed(fault.to_string()), Opcodes::default()),
    };
    let reference = native::run(job);
    let verdict = match compare(&reference.receipts, &outcome.receipts).first() {
        Some(difference) => Verdict::Failed(format!("differs from revm: {difference}")),
        None => check_expectations(case, job, &outcome.receipts[0]),
    };
    (verdict, reference.opcodes_in(outcome))
}

fn check_expectations(case: &Case, job: &Job, receipt: &crate::Receipt) -> Verdict {
    match (&case.exception, receipt.status) {
        (None, Status::Invalid) => return Verdict::Failed(format!("rejected: {}", receipt.reason)),
        (Some(exception), status) if status != Status::Invalid => {
            return Verdict::Failed(format!("accepted in spite of {exception}"));
        }
        _ => {}
    }
    let (root, logs) = (roots::state_root(job, receipt), roots::logs_hash(&receipt.logs));
    if (root, logs) == (case.state_root, case.logs_hash) {
        Verdict::Passed
    } else if reaches_account_with_only_storage(job, receipt) {
        Verdict::Skipped("creates a contract where there is only storage, which revm cannot tell (EIP-7610)")
    } else if root != case.state_root {
        Verdict::Failed(format!("state root: expected {}, got {root}", case.state_root))
    } else {
        Verdict::Failed(format!("logs hash: expected {}, got {logs}", case.logs_hash))
    }
}

fn reaches_account_with_only_storage(job: &Job, receipt: &crate::Receipt) -> bool {
    let mut reached = receipt.state.keys().filter_map(|address| job.accounts.get(address));
    reached.any(|account| account.nonce == 0 && account.code.is_empty() && !account.storage.is_empty())
}
