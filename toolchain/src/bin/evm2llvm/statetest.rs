use std::path::PathBuf;

use clap::Args;
use evm2llvm::{
    Error, Toolchain,
    statetest::{self, Report, Selection},
};

use crate::{
    Passed,
    arguments::{Compilation, Execution},
    output,
};

#[derive(Args)]
#[command(after_help = "\
Examples:
  evm2llvm statetest state_tests/ --sample 50
  evm2llvm statetest state_tests/ --fork osaka --interpret")]
pub struct Arguments {
    /// Files of state tests, or directories of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Run one case in N, always the same ones
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    sample: Option<u64>,
    #[command(flatten)]
    execution: Execution,
    #[command(flatten)]
    compilation: Compilation,
}

pub fn execute(toolchain: Toolchain, arguments: &Arguments) -> Result<Passed, Error> {
    let Arguments { paths, sample, execution, compilation } = arguments;
    let selection = Selection { fork: compilation.fork, sample: *sample };
    let report = statetest::run(
        &execution.configure(toolchain),
        paths,
        selection,
        &compilation.options(),
        execution.engine(),
    )?;
    if report.passed + report.failed + report.skipped == 0 {
        eprintln!("warning: no case was found, so nothing was tested");
    }
    output::line(if execution.json { output::pretty_json(&report) } else { describe(&report) })?;
    Ok(report.failed == 0)
}

fn describe(report: &Report) -> String {
    let Report { passed, failed, skipped, opcodes, fallbacks, .. } = report;
    let failures =
        report.failures.iter().map(|failure| format!("FAILED {}\n  {}", failure.case, failure.problem));
    let skips = report.skip_reasons.iter().map(|(reason, cases)| format!("skipped {cases}: {reason}"));
    let totals = format!(
        "{passed} passed, {failed} failed, {skipped} skipped\n\
         {} opcodes, {} of them compiled ({:.2}%); {fallbacks} cases fell back to stock revm",
        output::count(opcodes.total),
        output::count(opcodes.compiled),
        opcodes.compiled_percent(),
    );
    failures.chain(skips).chain([totals]).collect::<Vec<_>>().join("\n")
}
