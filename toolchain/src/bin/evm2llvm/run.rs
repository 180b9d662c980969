use std::path::PathBuf;

use alloy_primitives::U64;
use clap::Args;
use evm2llvm::{
    Error, Fork, Job, Options, Receipt, Status, Toolchain, call_job, compare,
    input::{self, Several},
    native,
    replay::{Figures, Replayed, ReportedReceipt},
    trace,
    workload::Workload,
};
use revm::primitives::eip7825::TX_GAS_LIMIT_CAP;
use serde::Serialize;

use crate::{Passed, arguments::ContractNames, output, replay};

#[derive(Args)]
#[command(after_help = "\
Examples:
  evm2llvm run Token.hex --calldata 0x18160ddd
  evm2llvm run out/Token.sol/Token.json --calldata 0x18160ddd --report token.html
  evm2llvm run solc-output.json --contract Token --trace")]
pub struct Arguments {
    /// Deployed code, in any form that can be compiled, or - for standard input
    input: PathBuf,
    #[command(flatten)]
    names: ContractNames,
    /// The call's input
    #[arg(long, value_name = "HEX", default_value = "0x")]
    calldata: String,
    /// The transaction's gas limit, intrinsic gas included
    #[arg(long, value_name = "N", default_value_t = TX_GAS_LIMIT_CAP)]
    gas: u64,
    /// Print an EIP-3155 trace, and no instruction counts
    #[arg(long, conflicts_with_all = ["keep", "breakdown", "breakdown_asm", "flamegraph", "report", "profile"])]
    trace: bool,
    #[command(flatten)]
    shared: replay::Shared,
}

/// What `replay --json` prints, and the one receipt's fields beside it.
#[derive(Serialize)]
struct CallReport<'a> {
    #[serde(flatten)]
    receipt: &'a ReportedReceipt,
    #[serde(flatten)]
    replay: &'a evm2llvm::replay::Report,
}

pub fn execute(toolchain: Toolchain, arguments: &Arguments) -> Result<Passed, Error> {
    let shared = &arguments.shared;
    let inputs = arguments.names.read(std::slice::from_ref(&arguments.input), Several::Refuse)?;
    let (code, calldata) =
        (inputs.only()?.code.clone(), input::parse_hex(&arguments.calldata, "--calldata")?);
    let job = call_job(shared.compilation.options_for(&inputs)?.fork, code, calldata, arguments.gas);
    if arguments.trace {
        return print_trace(&shared.execution.configure(toolchain), &job, shared);
    }
    shared.replay(
        toolchain,
        &arguments.input,
        &Workload { job, receipts: Vec::new() },
        |Replayed { ours, report, .. }| {
            let receipt = valid(&ours.receipts[0])?;
            Ok(if shared.execution.json {
                output::pretty_json(&CallReport { receipt: &report.receipts[0], replay: report })
            } else {
                describe(receipt, &report.figures)
            })
        },
    )
}

/// The gas limit is the only thing that a user can get wrong in this transaction.
fn valid(receipt: &Receipt) -> Result<&Receipt, Error> {
    match receipt.status {
        Status::Invalid => Err(Error::option("--gas", &receipt.reason)),
        _ => Ok(receipt),
    }
}

fn describe(receipt: &Receipt, figures: &Figures) -> String {
    let status = match receipt.status {
        Status::Halt => format!("halt ({})", receipt.reason),
        status => format!("{status:?}").to_lowercase(),
    };
    let mut text = format!(
        "status    {status}\ngas used  {}\noutput    {}\n",
        output::count(receipt.gas.used),
        receipt.output
    );
    for log in &receipt.logs {
        text += &format!("log       {:?} {}\n", log.topics, log.data);
    }
    format!("{text}\n{}", replay::summary(figures))
}

fn print_trace(toolchain: &Toolchain, job: &Job, shared: &replay::Shared) -> Result<Passed, Error> {
    let options = Options { trace: true, fork: Fork(job.spec), ..shared.compilation.options() };
    let outcome = toolchain.run_job(job, &options, shared.execution.engine())?;
    let receipt = valid(&outcome.receipts[0])?;
    if receipt.fell_back {
        eprintln!("warning: the transaction fell back to stock revm, whose steps are not traced");
    }
    let lines = trace::lines(&outcome.trace, options.fork);
    output::stream(|stdout| lines.iter().try_for_each(|line| writeln!(stdout, "{}", output::json(line))))?;
    let mut summary = serde_json::json!({
        "output": receipt.output,
        "gasUsed": U64::from(receipt.gas.used),
        "pass": receipt.status == Status::Success,
        "fork": options.fork.to_string(),
    });
    if receipt.status == Status::Halt {
        summary["error"] = receipt.reason.clone().into();
    }
    output::line(summary)?;
    let differences = compare(&native::run(job).receipts, &outcome.receipts);
    differences.iter().for_each(|difference| eprintln!("mismatch: {difference}"));
    Ok(differences.is_empty())
}
