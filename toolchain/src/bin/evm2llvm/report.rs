//! The flame graph and the HTML page.

use std::path::{Path, PathBuf};

use clap::Args;
use evm2llvm::{Error, Options, report::Report};

use crate::output;

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Profiling")]
pub struct Arguments {
    /// Write a flame graph of the RISC-V instructions, as SVG
    #[arg(long, value_name = "FILE")]
    flamegraph: Option<PathBuf>,
    /// Write an HTML page: the hottest blocks as EVM, LLVM IR and RISC-V, and why any code ran interpreted
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl Arguments {
    pub fn is_wanted(&self) -> bool {
        self.files().next().is_some()
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.flamegraph.iter().chain(&self.report)
    }

    pub fn write(&self, report: &Report<'_>, options: &Options, rows: usize) -> Result<(), Error> {
        let save = |path: &Path, contents: &[u8]| {
            output::write_to(path, contents).map(|()| output::status(format!("Wrote {}", path.display())))
        };
        if let Some(path) = &self.flamegraph {
            save(path, &report.flame_graph()?)?;
        }
        if let Some(path) = &self.report {
            save(path, report.page(options, rows)?.as_bytes())?;
        }
        Ok(())
    }
}
