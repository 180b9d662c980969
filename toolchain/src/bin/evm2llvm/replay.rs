use std::path::PathBuf;

use clap::Args;
use evm2llvm::{
    Engine, Error, Fork, Options, Toolchain,
    replay::{Figures, Replay, Replayed},
    report::Report,
    workload::Workload,
};
use indicatif::HumanBytes;

use crate::{
    Passed,
    arguments::{Choosing, Compilation, Execution},
    breakdown,
    output::{self, count, decimal, ratio},
    report, selection,
};

const DIFFERENCES_SHOWN: usize = 20;

#[derive(Args)]
#[command(after_help = "\
Examples:
  evm2llvm replay block.json                         Check it against revm, and count instructions
  evm2llvm replay block.json --breakdown             See which opcodes and contracts cost the most
  evm2llvm replay block.json --report block.html     See the hottest blocks, in a browser")]
pub struct Arguments {
    /// A JSON file with a block and the state that it needs
    workload: PathBuf,
    #[command(flatten)]
    shared: Shared,
}

/// What `replay` and `run` have in common.
#[derive(Args)]
pub struct Shared {
    /// Save evm2llvm.elf, baseline.elf and input.bin here
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    #[command(flatten)]
    breakdown: breakdown::Arguments,
    #[command(flatten)]
    report: report::Arguments,
    #[command(flatten)]
    pub execution: Execution,
    #[command(flatten)]
    pub compilation: Compilation,
    #[command(flatten)]
    choosing: Choosing,
}

pub fn execute(toolchain: Toolchain, arguments: &Arguments) -> Result<Passed, Error> {
    let shared = &arguments.shared;
    let workload = Workload::read(&arguments.workload, shared.compilation.fork)?;
    shared.replay(toolchain, &arguments.workload, &workload, |Replayed { report, .. }| {
        Ok(if shared.execution.json {
            output::pretty_json(report)
        } else {
            let transactions = output::plural(report.receipts.len(), "transaction");
            let mismatches = output::plural(report.figures.mismatches, "mismatch");
            format!("{transactions}, {mismatches}\n\n{}", summary(&report.figures))
        })
    })
}

impl Shared {
    /// Replays the workload, and prints what `describe` makes of it, then any breakdown and differences.
    pub fn replay(
        &self,
        toolchain: Toolchain,
        source: &PathBuf,
        workload: &Workload,
        describe: impl Fn(&Replayed) -> Result<String, Error>,
    ) -> Result<Passed, Error> {
        output::protect(
            [source].into_iter().chain(&self.choosing.profile),
            self.report.files().chain(&self.breakdown.breakdown_asm),
        )?;
        let toolchain = self.execution.configure(toolchain);
        let options = self.compilation.options();
        let debug_lines = options.debug_lines || self.breakdown.is_wanted() || self.report.is_wanted();
        let options = Options { debug_lines, fork: Fork(workload.job.spec), ..options };
        let replay = match (self.execution.engine(), self.choosing.guidance()) {
            (Engine::Compiled, Some(guidance)) => {
                let selection = toolchain.select_by(guidance, &[], &options)?;
                output::status(selection::headline(&selection));
                let program = toolchain.link_contracts(selection.contracts(), &options)?;
                Replay::with_program(&toolchain, workload, &options, program)?
            }
            (engine, _) => Replay::link(&toolchain, workload, &options, engine)?,
        };
        // Before running, so that a guest that faults can be examined.
        if let Some(directory) = &self.keep {
            replay.keep(directory)?;
        }
        let replayed = replay.run()?;
        output::line(describe(&replayed)?)?;
        self.breakdown.report(&replay, &replayed)?;
        if self.report.is_wanted() {
            let title = source.file_name().unwrap_or_default().to_string_lossy();
            let report = Report::new(&title, &workload.job, &replay.ours, &replayed)?;
            self.report.write(&report, &options, self.breakdown.top)?;
        }
        let differences = &replayed.report.differences;
        differences.iter().take(DIFFERENCES_SHOWN).for_each(|difference| eprintln!("mismatch: {difference}"));
        if differences.len() > DIFFERENCES_SHOWN {
            eprintln!("and {} more differences, which --json lists", differences.len() - DIFFERENCES_SHOWN);
        }
        Ok(differences.is_empty())
    }
}

pub fn summary(figures: &Figures) -> String {
    let Figures { opcodes, baseline, evm2llvm, .. } = *figures;
    let row = |name: &str, theirs, ours| {
        let per_opcode = |instructions| decimal(ratio(instructions, opcodes.total), 1, "");
        [
            name.to_owned(),
            count(theirs),
            per_opcode(theirs),
            count(ours),
            per_opcode(ours),
            decimal(ratio(theirs, ours), 2, "x"),
        ]
    };
    let mut text = output::table(
        &["RISC-V instructions", "revm", "per opcode", "evm2llvm", "per opcode", "gain"],
        [row("contract code", baseline.code, evm2llvm.code), row("total", baseline.total, evm2llvm.total)],
    );
    text += &format!(
        "\n{} opcodes, {:.2}% of them compiled. {} of bytecode became {} in {:.1} CPU-seconds.",
        count(opcodes.total),
        opcodes.compiled_percent(),
        HumanBytes(figures.bytecode_bytes),
        HumanBytes(figures.text_bytes),
        figures.compile_cpu_seconds,
    );
    if figures.contracts_over_budget > 0 {
        text += &format!(
            "\nContracts over budget, and partly left to the interpreter: {}",
            figures.contracts_over_budget
        );
    }
    if figures.fallbacks > 0 {
        text += &format!("\nTransactions that fell back to stock revm: {}", figures.fallbacks);
    }
    text
}
