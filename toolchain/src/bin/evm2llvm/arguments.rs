//! Options that several commands share.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;
use evm2llvm::{
    Engine, Error, Extension, Fork, Guidance, OptLevel, Options, PASSES, Target, Toolchain,
    input::{Inputs, Several},
};

#[derive(Args)]
pub struct ContractNames {
    /// Take only this contract: Name, File.sol:Name, an address or a code hash
    #[arg(long = "contract", value_name = "NAME")]
    chosen: Vec<String>,
}

impl ContractNames {
    pub fn read(&self, paths: &[PathBuf], several: Several) -> Result<Inputs, Error> {
        let inputs = Inputs::read(paths, &self.chosen, several)?;
        inputs.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        Ok(inputs)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Compilation")]
pub struct Compilation {
    /// riscv64 or riscv32
    #[arg(long, default_value_t)]
    pub target: Target,
    /// Extensions that the zkVM has: zba, zbb, zbs
    #[arg(long = "target-feature", value_name = "NAMES", value_delimiter = ',')]
    extensions: Vec<Extension>,
    /// The fork whose rules apply [default: a workload's or test's own, or else the latest on mainnet]
    #[arg(long, value_name = "NAME")]
    pub fork: Option<Fork>,
    /// Optimisation level: 0, 1, 2 or s
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", overrides_with = "opt_level")]
    opt_level: OptLevel,
    /// Add line tables in which line = pc + 1; the code is unchanged
    #[arg(short = 'g')]
    debug_lines: bool,
    /// Assert at run time every fact that analysis claims
    #[arg(long)]
    checked: bool,
    /// Switch off one of the compiler's passes
    #[arg(long = "disable-pass", value_name = "NAME", value_parser = PASSES.to_vec())]
    disabled_passes: Vec<String>,
}

impl Compilation {
    /// For the fork of the workloads among `inputs`, unless another was asked for.
    pub fn options_for(&self, inputs: &Inputs) -> Result<Options, Error> {
        let fork = if self.fork.is_some() { self.fork } else { inputs.fork()? };
        Ok(Options { fork: fork.unwrap_or_default(), ..self.options() })
    }

    pub fn options(&self) -> Options {
        Options {
            target: self.target,
            extensions: self.extensions.iter().copied().collect(),
            fork: self.fork.unwrap_or_default(),
            opt_level: self.opt_level,
            checked: self.checked,
            trace: false,
            stop_after: None,
            debug_lines: self.debug_lines,
            disabled_passes: self.disabled_passes.clone(),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Choosing contracts")]
pub struct Choosing {
    /// Compile the code and paths that this profile holds
    #[arg(long, value_name = "FILE")]
    pub profile: Option<PathBuf>,
    /// The most code and read-only data that the contracts may have, such as 4MiB
    #[arg(long, value_name = "SIZE", requires = "profile")]
    size_budget: Option<ByteSize>,
}

impl Choosing {
    pub fn guidance(&self) -> Option<Guidance<'_>> {
        Some(Guidance { profile: self.profile.as_ref()?, size_budget: self.size_budget.map(|size| size.0) })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Execution")]
pub struct Execution {
    /// Compile no contract, and so run evm2llvm's interpreter alone
    #[arg(long)]
    interpret: bool,
    /// Stop a guest after this many RISC-V instructions
    #[arg(long, value_name = "N")]
    instruction_limit: Option<u64>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

impl Execution {
    pub fn engine(&self) -> Engine {
        if self.interpret { Engine::Interpreted } else { Engine::Compiled }
    }

    pub fn configure(&self, toolchain: Toolchain) -> Toolchain {
        Toolchain { instruction_limit: self.instruction_limit, ..toolchain }
    }
}
