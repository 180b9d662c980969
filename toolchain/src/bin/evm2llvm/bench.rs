use std::{collections::BTreeMap, path::PathBuf};

use clap::Args;
use evm2llvm::{
    Error, Toolchain,
    bench::{Benchmark, Group, Measurement, OpcodeCost, geometric_mean},
    input,
    replay::Instructions,
};
use serde::Deserialize;

use crate::{
    Passed,
    arguments::{Compilation, Execution},
    output::{self, count, decimal, ratio},
};

const OPCODE_CHANGES_SHOWN: usize = 20;

#[derive(Args)]
#[command(after_help = "\
Examples:
  evm2llvm bench blocks/ -o before.json              Replay every workload in a directory
  evm2llvm bench blocks/ -Os --compare before.json   See what a change does")]
pub struct Arguments {
    /// Workloads, or directories of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Save the figures here
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show the changes since these saved figures
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// Show ratios to revmc's figures: JSON of the form {"WORKLOAD": {"revmc": {"total": N, "code": N}}}
    #[arg(long, value_name = "FILE")]
    reference: Option<PathBuf>,
    #[command(flatten)]
    execution: Execution,
    #[command(flatten)]
    compilation: Compilation,
}

#[derive(Deserialize)]
struct Reference {
    revmc: Instructions,
}

/// A figure of each workload, which is NaN where it does not exist.
struct Column<'a> {
    title: &'static str,
    places: usize,
    figure: Box<Figure<'a>>,
}

type Figure<'a> = dyn Fn(&str, &Measurement) -> f64 + 'a;

fn column<'a>(
    title: &'static str,
    places: usize,
    figure: impl Fn(&str, &Measurement) -> f64 + 'a,
) -> Column<'a> {
    Column { title, places, figure: Box::new(figure) }
}

pub fn execute(toolchain: Toolchain, arguments: &Arguments) -> Result<Passed, Error> {
    let Arguments { execution, compilation, .. } = arguments;
    if compilation.fork.is_some() {
        return Err(Error::option("--fork", "a benchmark runs each workload on its own fork"));
    }
    let workloads = input::expand(&arguments.paths, &["json"])?;
    output::protect(workloads.iter().chain(&arguments.reference), &arguments.output)?;
    let old = arguments.compare.as_deref().map(Benchmark::read).transpose()?;
    let reference: Option<BTreeMap<String, Reference>> =
        arguments.reference.as_deref().map(|path| input::read_json(path, "reference")).transpose()?;
    let new = Benchmark::measure(
        &execution.configure(toolchain),
        &workloads,
        &compilation.options(),
        execution.engine(),
    )?;
    if let Some(path) = &arguments.output {
        output::write_to(path, (output::pretty_json(&new) + "\n").as_bytes())?;
    }
    if execution.json {
        output::line(output::pretty_json(&new))?;
        return Ok(new.mismatches() == 0);
    }
    for (name, group) in &new.groups {
        let old = old.as_ref().and_then(|old| old.groups.get(name));
        output::line(workload_table(name, group, &columns(reference.as_ref(), old)))?;
        output::line(remarks(group))?;
        // Opcodes are summed over a group, so they compare only between the same workloads.
        if let Some(old) = old.filter(|old| old.workloads.keys().eq(group.workloads.keys())) {
            output::line(opcode_changes(&old.opcodes, &group.opcodes))?;
        }
    }
    Ok(new.mismatches() == 0)
}

fn columns<'a>(
    reference: Option<&'a BTreeMap<String, Reference>>,
    old: Option<&'a Group>,
) -> Vec<Column<'a>> {
    let mut columns = vec![
        column("code/op", 2, |_, m| ratio(m.figures.evm2llvm.code, m.figures.opcodes.total)),
        column("total/op", 2, |_, m| ratio(m.figures.evm2llvm.total, m.figures.opcodes.total)),
        column("compiled %", 2, |_, m| m.figures.opcodes.compiled_percent()),
        column("text/byte", 1, |_, m| ratio(m.figures.text_bytes, m.figures.bytecode_bytes)),
        column("KB/CPU-s", 1, |_, m| {
            m.figures.bytecode_bytes as f64 / 1000.0 / m.figures.compile_cpu_seconds
        }),
        column("worst tx/revm", 2, |_, m| m.worst_transaction.map_or(f64::NAN, |worst| worst.ratio)),
    ];
    columns.extend(ratio_columns(["code/revm", "total/revm"], |_, m| Some(m.figures.baseline)));
    if let Some(reference) = reference {
        columns
            .extend(ratio_columns(["code/revmc", "total/revmc"], |name, _| Some(reference.get(name)?.revmc)));
    }
    if let Some(old) = old {
        columns.extend(ratio_columns(["code/old", "total/old"], |name, _| {
            Some(old.workloads.get(name)?.figures.evm2llvm)
        }));
    }
    columns
}

/// Our `code` and `total` over another engine's.
fn ratio_columns<'a>(
    [code, total]: [&'static str; 2],
    other: impl Fn(&str, &Measurement) -> Option<Instructions> + Copy + 'a,
) -> [Column<'a>; 2] {
    [
        column(code, 3, move |name, m| {
            other(name, m).map_or(f64::NAN, |other| ratio(m.figures.evm2llvm.code, other.code))
        }),
        column(total, 3, move |name, m| {
            other(name, m).map_or(f64::NAN, |other| ratio(m.figures.evm2llvm.total, other.total))
        }),
    ]
}

fn workload_table(title: &str, group: &Group, columns: &[Column<'_>]) -> String {
    let row = |name: &str, figure: &dyn Fn(&Column<'_>) -> f64| -> Vec<String> {
        [name.to_owned()]
            .into_iter()
            .chain(columns.iter().map(|column| decimal(figure(column), column.places, "")))
            .collect()
    };
    let mean = |column: &Column<'_>| {
        geometric_mean(group.workloads.iter().map(|(name, measured)| (column.figure)(name, measured)))
            .unwrap_or(f64::NAN)
    };
    let rows =
        group.workloads.iter().map(|(name, measured)| row(name, &|column| (column.figure)(name, measured)));
    let header: Vec<_> = [title].into_iter().chain(columns.iter().map(|column| column.title)).collect();
    output::table(&header, rows.chain([row("geometric mean", &mean)]))
}

fn remarks(group: &Group) -> String {
    let mut text = String::new();
    let worst =
        group.workloads.iter().filter_map(|(name, measured)| Some((name, measured.worst_transaction?)));
    if let Some((name, worst)) = worst.max_by(|(_, a), (_, b)| a.ratio.total_cmp(&b.ratio)) {
        text += &format!(
            "The worst transaction is {} of {name}, at {:.3} of revm's instructions.\n",
            worst.index, worst.ratio
        );
    }
    for (name, Measurement { figures, .. }) in &group.workloads {
        let oddities = [
            (figures.mismatches, "MISMATCHES"),
            (figures.fallbacks, "transactions fell back to stock revm"),
            (figures.contracts_over_budget, "contracts over budget"),
        ];
        text.extend(
            oddities
                .iter()
                .filter(|(number, _)| *number > 0)
                .map(|(number, what)| format!("{name}: {number} {what}\n")),
        );
    }
    text
}

fn opcode_changes(old: &BTreeMap<String, OpcodeCost>, new: &BTreeMap<String, OpcodeCost>) -> String {
    let mut changes: Vec<_> = new
        .iter()
        .map(|(name, &new)| {
            let old = old.get(name).copied().unwrap_or_default();
            (name, old, new, (new.code + new.host) as i64 - (old.code + old.host) as i64)
        })
        .filter(|&(.., change)| change != 0)
        .collect();
    changes.sort_by_key(|&(.., change)| -change.abs());
    let rows = changes.into_iter().take(OPCODE_CHANGES_SHOWN).map(|(name, old, new, change)| {
        let each = [old.code, new.code, old.host, new.host].map(|all| decimal(ratio(all, new.count), 1, ""));
        [name.clone(), count(new.count), format!("{change:+}")].into_iter().chain(each)
    });
    output::table(&["opcode", "count", "change", "code each was", "now", "host each was", "now"], rows)
}
