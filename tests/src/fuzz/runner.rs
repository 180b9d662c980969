//! Runs many cases in one link, and finds those that differ from revm.

use std::{fmt, panic};

use evm2llvm::{Contract, Engine, Error, Job, Options, Program, Status, Toolchain, native};

use super::{case::Case, stale};
use crate::world::problem;

/// Far more than any case's gas pays for.
const INSTRUCTION_LIMIT: u64 = 2_000_000_000;

#[derive(Clone, Debug)]
pub struct Setup {
    pub options: Options,
    pub engine: Engine,
    /// Compile from a profile of other inputs and code.
    pub stale_profile: bool,
}

impl fmt::Display for Setup {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Options { fork, target, opt_level, checked, .. } = &self.options;
        write!(out, "--fork {fork} --target {target} ")?;
        match self.engine {
            _ if self.stale_profile => write!(out, "-{opt_level:?} and a stale profile"),
            Engine::Compiled => write!(out, "-{opt_level:?}{}", if *checked { " --checked" } else { "" }),
            _ => write!(out, "--interpret"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Statistics {
    pub programs: usize,
    pub code_bytes: usize,
    pub transactions: usize,
    pub opcodes: native::Opcodes,
    pub successes: usize,
    pub reverts: usize,
    pub halts: usize,
}

impl fmt::Display for Statistics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { programs, code_bytes, transactions, opcodes, successes, reverts, halts } = *self;
        let percent = |count: usize| 100.0 * count as f64 / transactions.max(1) as f64;
        writeln!(out, "{programs} programs of {} bytes on average", code_bytes / programs.max(1))?;
        let mean = opcodes.total / transactions.max(1) as u64;
        let compiled = opcodes.compiled_percent();
        writeln!(
            out,
            "{transactions} transactions of {mean} opcodes on average, {compiled:.1}% run compiled"
        )?;
        let [successes, reverts, halts, rest] =
            [successes, reverts, halts, transactions - successes - reverts - halts].map(percent);
        write!(
            out,
            "{successes:.0}% succeed, {reverts:.0}% revert, {halts:.0}% halt, {rest:.0}% are invalid or abort"
        )
    }
}

pub struct Runner(Toolchain);

impl Runner {
    pub fn new() -> Result<Self, Error> {
        Ok(Self(Toolchain { instruction_limit: Some(INSTRUCTION_LIMIT), ..Toolchain::new()? }))
    }

    /// What is wrong with each case, if anything.
    pub fn check(
        &self,
        cases: &[Case],
        setup: &Setup,
        statistics: &mut Statistics,
    ) -> Result<Vec<Option<String>>, Error> {
        let jobs: Vec<_> = cases.iter().map(|case| case.job.clone()).collect();
        let linked = panic::catch_unwind(|| match setup.stale_profile {
            true => stale::program(&self.0, &jobs, &setup.options),
            false => self.0.program(&jobs, &setup.options, setup.engine),
        });
        let failure = match linked {
            Ok(Ok(program)) => return Ok(self.run(&program, cases, &jobs, statistics)),
            Ok(Err(error)) if error.is_bad_input() => return Err(error),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the compiler panics".to_owned(),
        };
        if cases.len() == 1 {
            return Ok(vec![Some(failure)]);
        }
        let (first, second) = cases.split_at(cases.len() / 2);
        Ok([self.check(first, setup, statistics)?, self.check(second, setup, statistics)?].concat())
    }

    fn run(
        &self,
        program: &Program,
        cases: &[Case],
        jobs: &[Job],
        statistics: &mut Statistics,
    ) -> Vec<Option<String>> {
        if cases.iter().all(|case| !case.sources.is_empty()) {
            // Generated code never comes again, and would only fill the cache.
            program.contracts.iter().for_each(Contract::evict);
        }
        let results = program.run(jobs, self.0.run_options(false));
        let check = |(case, result): (&Case, _)| {
            let reference = native::run(&case.job);
            let count = |status| reference.receipts.iter().filter(|receipt| receipt.status == status).count();
            statistics.programs += 1;
            statistics.code_bytes += case.code_bytes();
            statistics.transactions += reference.receipts.len();
            statistics.successes += count(Status::Success);
            statistics.reverts += count(Status::Revert);
            statistics.halts += count(Status::Halt);
            if let Ok(outcome) = &result {
                statistics.opcodes += reference.opcodes_in(outcome);
            }
            problem(&reference.receipts, &result)
        };
        cases.iter().zip(results).map(check).collect()
    }
}
