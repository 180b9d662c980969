use clap::{Args, ValueEnum};
use evm2llvm::{Cache, Error};
use indicatif::HumanBytes;

use crate::output;

#[derive(Args)]
#[command(after_help = "Examples:\n  evm2llvm cache\n  evm2llvm cache clear")]
pub struct Arguments {
    #[arg(default_value = "show")]
    action: Action,
}

#[derive(Clone, Copy, ValueEnum)]
enum Action {
    /// Print where the cache is, and how much it holds
    Show,
    /// Delete everything in it
    Clear,
}

pub fn execute(cache: &Cache, arguments: &Arguments) -> Result<(), Error> {
    match arguments.action {
        Action::Clear => cache.clear(),
        Action::Show => {
            let row = |(name, files, bytes): (&str, _, _)| {
                [name.to_owned(), output::count(files), HumanBytes(bytes).to_string()]
            };
            let table = output::table(&["", "files", "size"], cache.usage().map(row));
            output::line(format!("{}\n\n{}", cache.root().display(), table.trim_end()))
        }
    }
}
