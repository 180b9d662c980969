//! Replays a workload on a zkVM's executor with both engines, checks the results, and compares the costs.

use std::error::Error;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use clap::Parser;
use comfy_table::{Table, presets::ASCII_MARKDOWN};
use evm2llvm::workload::Workload;
use evm2llvm_replay_guest::{Answer, Engine, Input, Precompiles, Stage, digest, load};
use revm::context::result::ExecutionResult;
use revm::context_interface::either::Either;
use revm::primitives::B256;
use revm::{ExecuteCommitEvm, MainBuilder};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Parser)]
struct Arguments {
    /// A program that takes an ELF and an input file, and prints the cost and the output in hex.
    host: PathBuf,
    guest: PathBuf,
    workload: PathBuf,
    /// Also run the whole guest with its precompiles, which is slow.
    #[arg(long)]
    precompiles: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let mut workload = Workload::read(&arguments.workload, None)?;
    recover_authorities(&mut workload);
    let (results, answers) = run_natively(&workload)?;
    check_receipts(&workload, &results)?;

    let cost = |engine, last_stage, precompile_answers| -> Result<u64> {
        let input = Input { engine, last_stage, job: workload.job.clone(), precompile_answers };
        let (cost, output) = run_guest(&arguments, &input)?;
        if last_stage == Stage::Report && output != digest(&results) {
            return Err(format!("with {engine:?}, the guest's results are not the workload's").into());
        }
        Ok(cost)
    };
    let both = |stage, answers: Option<&Vec<Answer>>| -> Result<[u64; 2]> {
        Ok([cost(Engine::Revm, stage, answers.cloned())?, cost(Engine::Evm2llvm, stage, answers.cloned())?])
    };
    let loading = cost(Engine::Revm, Stage::Load, Some(answers.clone()))?;
    let mut rows = vec![
        ("execution", both(Stage::Execute, Some(&answers))?.map(|cost| cost - loading)),
        ("with loading and output", both(Stage::Report, Some(&answers))?),
    ];
    if arguments.precompiles {
        rows.push(("with precompiles too", both(Stage::Report, None)?));
    }

    let mut table = Table::new();
    table.load_preset(ASCII_MARKDOWN).set_header(["", "revm", "evm2llvm", "share"]);
    for (name, [revm, ours]) in rows {
        let share = format!("{:.1}%", 100.0 * ours as f64 / revm as f64);
        table.add_row([name.to_owned(), revm.to_string(), ours.to_string(), share]);
    }
    println!("{table}");
    Ok(())
}

/// Signatures are left out of the comparison: a workload's senders come recovered too.
fn recover_authorities(workload: &mut Workload) {
    for authorization in workload.job.transactions.iter_mut().flat_map(|tx| &mut tx.authorization_list) {
        if let Either::Left(signed) = authorization {
            *authorization = Either::Right(signed.clone().into_recovered());
        }
    }
}

fn run_natively(workload: &Workload) -> Result<(Vec<ExecutionResult>, Vec<Answer>)> {
    let job = &workload.job;
    let mut evm = load(job.clone()).build_mainnet().with_precompiles(Precompiles::new(job.spec, None));
    let mut results = Vec::new();
    for transaction in &job.transactions {
        results.push(evm.transact_commit(transaction.clone())?);
    }
    Ok((results, evm.precompiles.answers))
}

fn check_receipts(workload: &Workload, results: &[ExecutionResult]) -> Result<()> {
    for (index, (receipt, result)) in workload.receipts.iter().zip(results).enumerate() {
        let logs = || result.logs().iter().map(|log| (log.address, log.topics(), &log.data.data));
        let agrees = receipt.status.is_zero() != result.is_success()
            && receipt.gas_used.to::<u64>() == result.tx_gas_used()
            && receipt.output.iter().all(|output| *output == result.output().cloned().unwrap_or_default())
            && receipt.logs.iter().all(|expected| {
                expected.iter().map(|log| (log.address, &log.topics[..], &log.data)).eq(logs())
            });
        if !agrees {
            return Err(format!("transaction {index} does not give the workload's receipt").into());
        }
    }
    Ok(())
}

/// The executor has a process of its own, which a guest's fault may end with a signal.
fn run_guest(arguments: &Arguments, input: &Input) -> Result<(u64, B256)> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, postcard::to_allocvec(input)?)?;
    let run = Command::new(&arguments.host)
        .arg(&arguments.guest)
        .arg(file.path())
        .stderr(Stdio::inherit())
        .output()?;
    let printed = String::from_utf8(run.stdout)?;
    match printed.trim().split_once(' ') {
        Some((cost, output)) if run.status.success() => Ok((cost.parse()?, output.parse()?)),
        _ => Err(format!("the executor failed ({})", run.status).into()),
    }
}
