//! Differential fuzzing: the RISC-V guest against revm.

mod case;
mod generate;
mod runner;
mod shrink;
mod source;
mod stale;

use std::fmt;

pub use case::Case;
use evm2llvm::{Engine, Error, Fork, Job, OptLevel, Options, Target};
use revm::primitives::hardfork::SpecId;
pub use runner::{Runner, Setup, Statistics};

use crate::random::Random;

/// Cases that share a link.
pub struct Batch {
    pub setup: Setup,
    pub cases: Vec<Case>,
}

pub struct Failure {
    pub setup: Setup,
    pub case: Case,
    pub problem: String,
}

impl Setup {
    /// Any 30 batches in a row have every fork. Half have one of the last two, which have the most opcodes.
    pub fn of_batch(seed: u64, number: u64) -> Self {
        let mut random = Random::new(!seed, number);
        let forks: Vec<Fork> = Fork::all().collect();
        let fork = match number % 2 {
            0 => Fork(random.pick(&[SpecId::OSAKA, SpecId::OSAKA, SpecId::AMSTERDAM])),
            _ => forks[(seed.wrapping_add(number / 2) % forks.len() as u64) as usize],
        };
        use OptLevel::{O0, O1, O2, Os};
        let options = Options {
            fork,
            target: random.pick(&[Target::Riscv64, Target::Riscv32]),
            opt_level: random.pick(&[O2, O2, O2, O2, O2, O2, Os, Os, O1, O0]),
            checked: random.percent(25),
            ..Options::default()
        };
        let engine = if random.percent(15) { Engine::Interpreted } else { Engine::Compiled };
        Self { options, engine, stale_profile: engine == Engine::Compiled && random.percent(15) }
    }
}

impl Batch {
    pub fn generated(setup: Setup, random: &mut Random, size: usize) -> Self {
        Self { cases: (0..size).map(|_| Case::generate(random, setup.options.fork)).collect(), setup }
    }

    /// Real contracts take long to compile, so they get the options that the cache is likeliest to have.
    pub fn from_workload(mut setup: Setup, random: &mut Random, size: usize, workload: &Job) -> Self {
        setup.options = Options { fork: Fork(workload.spec), ..Options::default() };
        Self { cases: (0..size).map(|_| Case::mutate_workload(random, workload)).collect(), setup }
    }

    pub fn run(self, runner: &Runner, statistics: &mut Statistics) -> Result<Vec<Failure>, Error> {
        let problems = runner.check(&self.cases, &self.setup, statistics)?;
        let failure = |(case, problem): (Case, Option<String>)| {
            Some(Failure { setup: self.setup.clone(), case, problem: problem? })
        };
        Ok(self.cases.into_iter().zip(problems).filter_map(failure).collect())
    }
}

impl Failure {
    pub fn shrink(self, runner: &Runner) -> Result<Self, Error> {
        let (case, problem) = shrink::shrink(runner, &self.setup, self.case, self.problem)?;
        Ok(Self { setup: self.setup, case, problem })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "with {}:\n{}\n{}", self.setup, self.problem, self.case)
    }
}
