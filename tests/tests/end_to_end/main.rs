//! Programs run on the RISC-V guest and compared with revm. It is one binary, since each takes long to link.

mod arithmetic;
mod code;
mod families;
mod frames;
mod fuzz;
mod gas;
mod interpreter;
mod long_ranges;
mod loops;
mod precompiles;
mod switches;
mod trace;

use evm2llvm::{Engine, Fork, Job, Options, Outcome, Program, Target, Toolchain, native};
use evm2llvm_tests::{
    assembler::assemble,
    world::{add_call, problem, world},
};
use revm::primitives::Bytes;

const ENGINES: [Engine; 2] = [Engine::Compiled, Engine::Interpreted];
const TARGETS: [Target; 2] = [Target::Riscv64, Target::Riscv32];
const AMPLE_GAS: u64 = 10_000_000;

/// A job, and what to call it when it fails.
type Named = (String, Job);

/// The limit turns a miscompiled loop into a failure rather than a hang.
fn toolchain() -> Toolchain {
    Toolchain { instruction_limit: Some(10_000_000_000), ..Toolchain::new().unwrap() }
}

fn world_of(fork: Fork, sources: &[&str]) -> Job {
    world(fork, &sources.iter().map(|source| assemble(source)).collect::<Vec<_>>())
}

/// One call to the first of these contracts.
fn one_call(sources: &[&str], data: Bytes, gas_limit: u64) -> Job {
    let mut job = world_of(Fork::default(), sources);
    add_call(&mut job, data, gas_limit);
    job
}

fn jobs_of(named: &[Named]) -> Vec<Job> {
    named.iter().map(|(_, job)| job.clone()).collect()
}

/// Asserts that evm2llvm itself runs each job, and as revm does.
fn check(named: &[Named], options: &Options, engine: Engine) -> Vec<Outcome> {
    let program = toolchain().program(&jobs_of(named), options, engine).unwrap();
    check_in(&program, named, &format!("{engine:?} on {} for {}", options.target, options.fork))
}

fn check_in(program: &Program, named: &[Named], setup: &str) -> Vec<Outcome> {
    let results = program.run(&jobs_of(named), toolchain().run_options(false));
    let check = |((name, job), result): (&Named, _)| {
        if let Some(problem) = problem(&native::run(job).receipts, &result) {
            panic!("{name}, {setup}:\n{problem}");
        }
        let outcome = result.unwrap();
        assert!(outcome.receipts.iter().all(|receipt| !receipt.fell_back), "{name}, {setup}: revm ran it");
        outcome
    };
    named.iter().zip(results).map(check).collect()
}

/// Checks with both engines on both targets.
fn check_everywhere(named: &[Named]) -> Vec<Outcome> {
    let on_target =
        |target| ENGINES.map(|engine| check(named, &Options { target, ..Options::default() }, engine));
    TARGETS.into_iter().flat_map(on_target).flatten().collect()
}
