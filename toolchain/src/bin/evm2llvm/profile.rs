use std::path::PathBuf;

use clap::Args;
use evm2llvm::{Error, input, profile::Profile};
use indicatif::HumanBytes;

use crate::output;

#[derive(Args)]
#[command(after_help = "\
Examples:
  evm2llvm profile blocks/ -o past.profile                      Profile every workload in a directory
  evm2llvm profile past.profile latest.json -o past.profile     Add a block to a profile
  evm2llvm --profile past.profile --size-budget 4MiB            Make an archive from it")]
pub struct Arguments {
    /// Workloads, directories of them, and profiles to merge
    #[arg(value_name = "WORKLOAD", required = true)]
    inputs: Vec<PathBuf>,
    /// The profile to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn execute(Arguments { inputs, output: path }: &Arguments) -> Result<(), Error> {
    // In `-o blocks/*.json`, the first workload would be taken for the output.
    if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) && Profile::read(path).is_err() {
        return Err(Error::input(
            path,
            "is no sound profile, and would be overwritten: delete it, or choose another -o",
        ));
    }
    let profile = Profile::of_files(&input::expand(inputs, &["json", "profile"])?)?;
    output::write_to(path, &profile.to_bytes())?;
    output::status(format!(
        "Profiled {} to {}: {} opcodes in {} of code",
        output::plural(profile.blocks as usize, "block"),
        path.display(),
        output::count(profile.opcodes),
        HumanBytes(profile.code_bytes() as u64),
    ));
    Ok(())
}
