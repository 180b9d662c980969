//! Puts the steps together: compiling, linking a guest, and running jobs in it.

use std::sync::LazyLock;

use alloy_primitives::Bytes;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{
    Cache, Contract, Error, Fault, Job, Options, Outcome, Target,
    cache::{self, Shelf},
    compile::dispatch_table,
    distinct_code,
    emulator::{self, Image, RunOptions},
    guest::Flavour,
    link::link,
};

/// LLVM recurses deeply on large functions.
const THREAD_STACK_SIZE: usize = 64 << 20;

/// The sources that decide what a baseline run yields, beyond the guest and its input.
const COUNTING_RULES: [&[u8]; 4] = [
    include_bytes!("emulator/mod.rs"),
    include_bytes!("emulator/host.rs"),
    include_bytes!("emulator/machine.rs"),
    include_bytes!("emulator/meter.rs"),
];

/// Compiles, links and runs, on all cores and through one cache.
#[derive(Clone, Debug)]
pub struct Toolchain {
    pub cache: Cache,
    /// Draw progress on standard error, if that is a terminal.
    pub show_progress: bool,
    /// Stop any job after this many instructions.
    pub instruction_limit: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// evm2llvm, with all the code of the starting state compiled.
    Compiled,
    /// evm2llvm's interpreter alone.
    Interpreted,
    /// Stock revm.
    Baseline,
}

/// A linked guest.
#[derive(Debug)]
pub struct Program {
    pub image: Image,
    /// Sorted by hash.
    pub contracts: Vec<Contract>,
}

impl Program {
    /// Runs the jobs in parallel. Each has the guest to itself, so a fault in one spares the others.
    pub fn run(&self, jobs: &[Job], options: RunOptions) -> Vec<Result<Outcome, Fault>> {
        in_thread_pool(|| emulator::run_all(&self.image, jobs, options))
    }

    pub fn run_one(&self, job: &Job, options: RunOptions) -> Result<Outcome, Fault> {
        self.run(std::slice::from_ref(job), options).remove(0)
    }
}

impl Toolchain {
    /// With the user's cache.
    pub fn new() -> Result<Self, Error> {
        Ok(Self { cache: Cache::for_user()?, show_progress: false, instruction_limit: None })
    }

    /// Runs the jobs in one link. A job whose fork is not `options.fork` falls back to stock revm.
    pub fn run_jobs(
        &self,
        jobs: &[Job],
        options: &Options,
        engine: Engine,
    ) -> Result<Vec<Result<Outcome, Fault>>, Error> {
        Ok(self.program(jobs, options, engine)?.run(jobs, self.run_options(false)))
    }

    pub fn run_job(&self, job: &Job, options: &Options, engine: Engine) -> Result<Outcome, Error> {
        Ok(self.run_jobs(std::slice::from_ref(job), options, engine)?.remove(0)?)
    }

    /// The guest in which `engine` runs these jobs.
    pub fn program(&self, jobs: &[Job], options: &Options, engine: Engine) -> Result<Program, Error> {
        match engine {
            Engine::Compiled => self.link(&distinct_code(jobs), options),
            Engine::Interpreted => self.link(&[], options),
            Engine::Baseline => self.baseline(options.target),
        }
    }

    /// A guest with exactly these codes compiled.
    pub fn link(&self, codes: &[Bytes], options: &Options) -> Result<Program, Error> {
        let (support, contracts) =
            in_thread_pool(|| rayon::join(|| self.support_object(options), || self.compile(codes, options)));
        support.and_then(|_| self.link_contracts(contracts?, options))
    }

    /// A guest with these contracts, which must have been compiled with `options` and be sorted by hash.
    pub fn link_contracts(&self, contracts: Vec<Contract>, options: &Options) -> Result<Program, Error> {
        // ckb-vm has these instructions only as they are on RV64.
        if options.target == Target::Riscv32 && !options.extensions.is_empty() {
            return Err(Error::option("--target-feature", "the emulator runs extensions only on riscv64"));
        }
        let mut files =
            vec![self.guest_library(Flavour::Evm2llvm, options.target)?, self.support_object(options)?];
        files.extend(contracts.iter().map(|contract| contract.object.clone()));
        Ok(Program { image: link(&files, Some(&dispatch_table(&contracts, options)?))?, contracts })
    }

    pub fn baseline(&self, target: Target) -> Result<Program, Error> {
        Ok(Program {
            image: link(&[self.guest_library(Flavour::Baseline, target)?], None)?,
            contracts: Vec::new(),
        })
    }

    /// The profiled outcome of `job` on the baseline guest, which never changes and so is cached.
    pub fn run_baseline(&self, baseline: &Program, job: &Job) -> Result<Outcome, Error> {
        let input = emulator::guest_input(job);
        let key = [[baseline.image.elf(), &input].as_slice(), &COUNTING_RULES].concat();
        let path = self.cache.entry(Shelf::Baselines, &key, "outcome");
        cache::memoize(&path, || Ok(baseline.run_one(job, self.run_options(true))?))
    }

    pub fn run_options(&self, profile: bool) -> RunOptions {
        RunOptions { instruction_limit: self.instruction_limit, profile }
    }
}

/// Runs `work` where rayon's threads have stacks large enough for LLVM.
pub(crate) fn in_thread_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
        ThreadPoolBuilder::new().stack_size(THREAD_STACK_SIZE).build().expect("threads can be started")
    });
    POOL.install(work)
}
