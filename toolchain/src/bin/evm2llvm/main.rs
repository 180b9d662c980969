//! The `evm2llvm` command. Results go to standard output, and everything else to standard error.

mod arguments;
mod bench;
mod breakdown;
mod cache;
mod compile;
mod destinations;
mod fetch;
mod kind;
mod output;
mod profile;
mod replay;
mod report;
mod run;
mod selection;
mod statetest;
mod verify;

use std::{io::ErrorKind, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use evm2llvm::{Error, Toolchain};

const EXAMPLES: &str = "\
Examples:
  evm2llvm Token.hex                             Write Token.o
  evm2llvm solc-output.json --contract Token     The same, from a compiler's output
  evm2llvm contracts/ --emit lib -o contracts.a  Write one archive to link into a guest
  evm2llvm Token.hex --emit asm -o -             Print the RISC-V assembly
  evm2llvm run Token.hex --calldata 0x18160ddd   Call it on RISC-V, beside revm
  evm2llvm fetch latest -o block.json            Get a block from the node at $ETH_RPC_URL
  evm2llvm replay block.json --breakdown         Replay a block, and see where the instructions go

Exit status: 0 fine, 1 a mismatch or a failed test, 2 bad input or usage.";

/// Compiles EVM bytecode to RISC-V, ahead of time.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, args_conflicts_with_subcommands = true, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    compile: compile::Arguments,
}

#[derive(Subcommand)]
enum Command {
    /// Call one contract on the RISC-V emulator, beside stock revm
    Run(run::Arguments),
    /// Run a block's transactions on the RISC-V emulator, beside stock revm
    Replay(replay::Arguments),
    /// Run Ethereum's state tests on the RISC-V emulator
    Statetest(statetest::Arguments),
    /// Record which code and paths past blocks ran, or merge such profiles
    Profile(profile::Arguments),
    /// Replay many workloads, and save or compare their figures
    Bench(bench::Arguments),
    /// Get a contract's code, or blocks as workloads, from a node
    Fetch(fetch::Arguments),
    /// Build an archive again from its lock file, and compare
    Verify(verify::Arguments),
    /// Show or clear the cache
    Cache(cache::Arguments),
    /// Print a script that completes commands and options in a shell
    #[command(after_help = "Example:\n  source <(evm2llvm completions bash)")]
    Completions { shell: Shell },
}

/// Whether everything that a command checked was right.
type Passed = bool;

fn main() -> ExitCode {
    match execute(Cli::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        // The reader of a pipe has seen enough.
        Err(Error::File { error, .. }) if error.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(if error.is_bad_input() { 2 } else { 1 })
        }
    }
}

fn execute(cli: Cli) -> Result<Passed, Error> {
    let toolchain = Toolchain { show_progress: true, ..Toolchain::new()? };
    toolchain.cache.trim();
    match cli.command {
        None => compile::execute(&toolchain, &cli.compile).map(|()| true),
        Some(Command::Run(arguments)) => run::execute(toolchain, &arguments),
        Some(Command::Replay(arguments)) => replay::execute(toolchain, &arguments),
        Some(Command::Statetest(arguments)) => statetest::execute(toolchain, &arguments),
        Some(Command::Profile(arguments)) => profile::execute(&arguments).map(|()| true),
        Some(Command::Bench(arguments)) => bench::execute(toolchain, &arguments),
        Some(Command::Fetch(arguments)) => fetch::execute(&arguments).map(|()| true),
        Some(Command::Verify(arguments)) => verify::execute(&toolchain, &arguments),
        Some(Command::Completions { shell }) => print_completions(shell).map(|()| true),
        Some(Command::Cache(arguments)) => cache::execute(&toolchain.cache, &arguments).map(|()| true),
    }
}

fn print_completions(shell: Shell) -> Result<(), Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_BIN_NAME"), &mut script);
    output::write(&script)
}
