//! Runs random programs on the RISC-V guest and on revm, and prints the smallest that differ.

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use evm2llvm::{Error, Extension, Fork, Target, distinct_code, workload::Workload, write_atomically};
use evm2llvm_tests::{
    fuzz::{Batch, Runner, Setup, Statistics},
    random::Random,
};

/// Runs random programs on the RISC-V guest and on revm, and shrinks those that differ.
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 1000)]
    programs: usize,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Mutate the calldata of these workloads' transactions, and generate no code.
    #[arg(long, num_args = 1.., value_name = "FILE")]
    workload: Vec<PathBuf>,
    /// How many programs share a link, and so a fork, a target and options.
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..))]
    batch_size: u16,
    /// Start at this batch, to repeat a part of a run.
    #[arg(long, default_value_t = 0)]
    first_batch: u64,
    /// Generate programs for this fork only.
    #[arg(long, conflicts_with = "workload")]
    fork: Option<Fork>,
    /// Use this target only.
    #[arg(long)]
    target: Option<Target>,
    /// Use these extensions, which the emulator runs only with --target riscv64.
    #[arg(long = "target-feature", value_name = "NAMES", value_delimiter = ',', requires = "target")]
    extensions: Vec<Extension>,
    /// Compile every batch from a profile of other inputs and code, and not only some.
    #[arg(long)]
    stale_profiles: bool,
    /// Write each batch's code here before compiling it, to find a program that crashes LLVM.
    #[arg(long, value_name = "DIRECTORY")]
    save: Option<PathBuf>,
    /// Stop after shrinking this many failures.
    #[arg(long, default_value_t = 3)]
    max_failures: usize,
}

/// Returns how many programs differ.
fn fuzz(arguments: &Arguments) -> Result<usize, Error> {
    let workloads = arguments.workload.iter().map(|path| Workload::read(path, None));
    let workloads = workloads.collect::<Result<Vec<_>, _>>()?;
    let (runner, mut statistics, mut failed) = (Runner::new()?, Statistics::default(), 0);
    let batch_size = usize::from(arguments.batch_size);
    for (number, done) in (arguments.first_batch..).zip((0..arguments.programs).step_by(batch_size)) {
        let (mut random, size) =
            (Random::new(arguments.seed, number), batch_size.min(arguments.programs - done));
        let mut setup = Setup::of_batch(arguments.seed, number);
        setup.options.fork = arguments.fork.unwrap_or(setup.options.fork);
        setup.stale_profile |= arguments.stale_profiles;
        let mut batch = match workloads.get(number as usize % workloads.len().max(1)) {
            Some(workload) => Batch::from_workload(setup, &mut random, size, &workload.job),
            None => Batch::generated(setup, &mut random, size),
        };
        batch.setup.options.target = arguments.target.unwrap_or(batch.setup.options.target);
        batch.setup.options.extensions.extend(&arguments.extensions);
        // Said first, since a crash in LLVM ends the process.
        eprintln!("batch {number}: {}", batch.setup);
        if let Some(directory) = &arguments.save {
            let jobs: Vec<_> = batch.cases.iter().map(|case| case.job.clone()).collect();
            for (index, code) in distinct_code(&jobs).iter().enumerate() {
                write_atomically(
                    &directory.join(format!("{number}-{index}.hex")),
                    code.to_string().as_bytes(),
                )?;
            }
        }
        let mut failures = batch.run(&runner, &mut statistics)?;
        failures.sort_by_key(|failure| failure.case.code_bytes());
        for failure in failures {
            failed += 1;
            if failed <= arguments.max_failures {
                println!("FAILED in batch {number} {}", failure.shrink(&runner)?);
            }
        }
        if failed >= arguments.max_failures.max(1) {
            break;
        }
    }
    println!("{statistics}\n{failed} programs differ");
    Ok(failed)
}

fn main() -> ExitCode {
    match fuzz(&Arguments::parse()) {
        Ok(failed) => ExitCode::from(u8::from(failed > 0)),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
