//! Small programs that each measure one thing.

mod control;
mod hostile;
mod opcodes;

use std::{error::Error, process::ExitCode};

use clap::{Parser, Subcommand};
use comfy_table::{CellAlignment, Table, presets};
use evm2llvm::{Engine, Job, Options, Outcome, Target, Toolchain, native};
use evm2llvm_tests::world::problem;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    benchmark: Benchmark,
    /// riscv64 or riscv32; `loop` measures both
    #[arg(long, global = true, default_value_t)]
    target: Target,
}

#[derive(Subcommand)]
enum Benchmark {
    /// Instructions for a turn of a counted loop that calls a function to double a word
    Loop,
    /// Instructions that each form of switch adds, for its dearest case
    Switches,
    /// A loop of each opcode and precompile on its worst operands, against revm
    Opcodes {
        /// Only the rows whose names contain this
        filter: Option<String>,
    },
    /// Time and memory to compile the worst programs of 64 KiB
    Hostile {
        /// Only this program
        name: Option<String>,
        /// Print the programs' names, or the named one's bytecode, and compile nothing
        #[arg(long)]
        print: bool,
    },
}

/// A figure means nothing unless the result is right, so each is checked against revm.
fn measure_each(jobs: &[Job], target: Target, engine: Engine) -> Result<Vec<Result<Outcome>>> {
    let results = Toolchain::new()?.run_jobs(jobs, &Options { target, ..Options::default() }, engine)?;
    let check = |(job, result): (&Job, _)| match problem(&native::run(job).receipts, &result) {
        Some(problem) => Err(format!("{engine:?}: {problem}").into()),
        None => Ok(result?),
    };
    Ok(jobs.iter().zip(results).map(check).collect())
}

fn measure(jobs: &[Job], target: Target, engine: Engine) -> Result<Vec<Outcome>> {
    measure_each(jobs, target, engine)?.into_iter().collect()
}

fn print_table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let mut table = Table::new();
    table.load_preset(presets::ASCII_MARKDOWN).set_header(header).add_rows(rows);
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    println!("{table}");
}

fn main() -> ExitCode {
    let Arguments { benchmark, target } = Arguments::parse();
    let result = match benchmark {
        Benchmark::Loop => control::counted_loop(),
        Benchmark::Switches => control::switches(target),
        Benchmark::Opcodes { filter } => opcodes::run(target, &filter.unwrap_or_default()),
        Benchmark::Hostile { name, print } => hostile::run(target, name.as_deref(), print),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
