use std::path::PathBuf;

use clap::Args;
use evm2llvm::{
    Error, Toolchain,
    lock::{Lock, hash_file},
};

use crate::{Passed, output};

#[derive(Args)]
#[command(after_help = "\
Examples:
  evm2llvm verify contracts.a.lock                      Rebuild, and check contracts.a too if it is there
  evm2llvm verify contracts.a.lock --archive theirs.a   Check an archive that lies elsewhere")]
pub struct Arguments {
    /// A lock file, or the archive that it lies beside
    #[arg(default_value = "contracts.a.lock")]
    lock: PathBuf,
    /// The archive to check [default: the one beside the lock file]
    #[arg(long, value_name = "FILE")]
    archive: Option<PathBuf>,
    /// The profile that chose the contracts, if one did
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
}

pub fn execute(toolchain: &Toolchain, arguments: &Arguments) -> Result<Passed, Error> {
    let (beside, path) = Lock::paths(&arguments.lock);
    let lock = Lock::read(&path)?;
    let archive =
        arguments.archive.clone().or((beside == arguments.lock || beside.exists()).then_some(beside));
    let mut differences = Vec::new();
    if let Some(archive) = &archive {
        let hash = hash_file(archive)?;
        if hash != lock.archive {
            differences.push(format!("{} has hash {hash}, not {}", archive.display(), lock.archive));
        }
    }
    differences.extend(lock.verify(toolchain, &path, arguments.profile.as_deref())?);
    differences.iter().for_each(|difference| eprintln!("mismatch: {}: {difference}", path.display()));
    if differences.is_empty() {
        let subject = archive.map_or("the recorded archive".to_owned(), |file| file.display().to_string());
        let contracts = output::plural(lock.contracts.len(), "contract");
        output::line(format!("Rebuilding {contracts} gives {subject}, with hash {}", lock.archive))?;
    }
    Ok(differences.is_empty())
}
