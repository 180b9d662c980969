//! `evm2llvm profile`, and the options that use a profile.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use alloy_primitives::Bytes;
use bytesize::ByteSize;
use clap::Args;
use evm2llvm::{
    Contract, Error, Options, Toolchain, input,
    lock::Lock,
    profile::{Profile, Selection},
};
use indicatif::{HumanBytes, HumanCount};

/// How many of the chosen contracts are listed.
const LISTED: usize = 20;

#[derive(Args)]
pub struct Arguments {
    /// Workloads, directories of them, and profiles to merge
    #[arg(value_name = "WORKLOAD", required = true)]
    inputs: Vec<PathBuf>,
    /// The profile to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn execute(arguments: &Arguments) -> Result<(), Error> {
    let profile = Profile::of_files(&input::expand(&arguments.inputs, &["json", "profile"])?)?;
    if arguments.output.exists() {
        // Anything but a profile there is someone's data.
        Profile::read(&arguments.output)?;
    }
    profile.write(&arguments.output)?;
    if io::stderr().is_terminal() {
        let (opcodes, bytes) = (HumanCount(profile.opcodes), HumanBytes(profile.code_bytes() as u64));
        eprintln!(
            "Profiled {} blocks: {opcodes} opcodes in {} families ({bytes})",
            profile.blocks,
            profile.families()
        );
    }
    Ok(())
}

#[derive(Args)]
#[command(next_help_heading = "Choosing contracts")]
pub struct Guidance {
    /// Compile the code and paths that this profile holds
    #[arg(long, value_name = "FILE")]
    pub profile: Option<PathBuf>,
    /// The most code and read-only data that the contracts may have, such as 4MiB
    #[arg(long, value_name = "SIZE", requires = "profile")]
    pub size_budget: Option<ByteSize>,
}

impl Guidance {
    /// Compiles what the profile selects, if there is one, and says on standard error what that was.
    pub fn contracts(
        &self,
        toolchain: &Toolchain,
        required: &[Bytes],
        options: &Options,
    ) -> Result<Option<Vec<Contract>>, Error> {
        let Some(path) = &self.profile else { return Ok(None) };
        let selection = toolchain.select(
            &Profile::read(path)?,
            required,
            self.size_budget.map(|size| size.0),
            options,
        )?;
        print(&selection);
        Ok(Some(selection.contracts()))
    }

    /// Writes one archive of what the profile selects, and of the whole of `required`.
    pub fn write_archive(
        &self,
        toolchain: &Toolchain,
        required: &[Bytes],
        options: &Options,
        path: &Path,
    ) -> Result<(), Error> {
        if Profile::read(path).is_ok() {
            return Err(Error::input(path, "is a profile, and would be overwritten: choose another -o"));
        }
        let contracts = self.contracts(toolchain, required, options)?.unwrap_or_default();
        let archive = toolchain.archive(&contracts, options)?;
        let mut lock = Lock::new(&archive, &contracts, options)?;
        if let Some(profile) = &self.profile {
            lock.record_profile(profile, self.size_budget.map(|size| size.0), required)?;
        }
        crate::output::write_to(path, &archive)?;
        crate::compile::write_lock(&lock, path)
    }
}

fn print(selection: &Selection) {
    let total: u64 = selection.chosen.iter().map(|chosen| chosen.text_bytes).sum();
    eprintln!("Chose {} contracts, of {} in all. The most used:", selection.chosen.len(), HumanBytes(total));
    eprintln!("  {:<18} {:>7} {:>13} {:>11}  compiled", "code hash", "blocks", "opcodes/block", "size");
    for chosen in selection.chosen.iter().take(LISTED) {
        let paths = if chosen.is_whole { "whole" } else { "hot paths" };
        let family = chosen
            .contract
            .members
            .as_ref()
            .map_or(String::new(), |members| format!(", as a family ({} known)", members.len()));
        let (hash, size) = (chosen.contract.hash.to_string(), HumanBytes(chosen.text_bytes).to_string());
        eprintln!(
            "  {hash:.18} {:>7} {:>13} {size:>11}  {paths}{family}",
            chosen.blocks, chosen.opcodes_per_block
        );
    }
    eprintln!("Opcodes expected to run compiled in blocks that the profile has not seen:");
    for forecast in &selection.forecasts {
        let budget = HumanBytes(forecast.budget).to_string();
        eprintln!("  {budget:>11}  {:>3.0}%  ({} contracts)", forecast.compiled_percent, forecast.contracts);
    }
}
