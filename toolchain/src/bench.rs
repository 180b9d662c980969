//! The figures of many workloads, in a file that can be committed and compared.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use revm::bytecode::OpCode;
use serde::{Deserialize, Serialize};

use crate::{
    Engine, Error, Options, Toolchain,
    breakdown::Breakdown,
    input,
    replay::{Figures, Replay, Replayed},
    workload::Workload,
};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Benchmark {
    pub version: u32,
    pub target: String,
    /// By the name of the directory that holds the workloads.
    pub groups: BTreeMap<String, Group>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Group {
    /// By file name, without its extension.
    pub workloads: BTreeMap<String, Measurement>,
    /// By mnemonic, summed over the workloads.
    pub opcodes: BTreeMap<String, OpcodeCost>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub figures: Figures,
    /// The transaction that costs most against revm.
    pub worst_transaction: Option<WorstTransaction>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct WorstTransaction {
    pub index: usize,
    /// Its instructions over revm's.
    pub ratio: f64,
}

/// The instructions spent on all executions of one opcode.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct OpcodeCost {
    pub count: u64,
    pub code: u64,
    pub host: u64,
    pub baseline_code: u64,
    pub baseline_host: u64,
}

impl Benchmark {
    /// Replays the files, and the `.json` files in the directories, among `paths`.
    pub fn measure(
        toolchain: &Toolchain,
        paths: &[PathBuf],
        options: &Options,
        engine: Engine,
    ) -> Result<Self, Error> {
        let options = Options { debug_lines: true, ..options.clone() };
        let mut groups = BTreeMap::<String, Group>::new();
        for path in input::expand(paths, &["json"])? {
            let workload = Workload::read(&path, None)?;
            let replay = Replay::link(toolchain, &workload, &options, engine)?;
            let replayed = replay.run()?;
            let path = std::path::absolute(&path).map_err(Error::at(&path))?;
            let directory = path.parent().and_then(Path::file_name).unwrap_or_default();
            let group = groups.entry(directory.to_string_lossy().into_owned()).or_default();
            let (ours, baseline) = (
                Breakdown::new(&replay.ours, &replayed.ours)?,
                Breakdown::new(&replay.baseline, &replayed.baseline)?,
            );
            add_opcode_costs(&mut group.opcodes, &replayed, &ours, &baseline);
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let worst_transaction = worst_transaction(&replayed);
            group.workloads.insert(name, Measurement { figures: replayed.report.figures, worst_transaction });
        }
        Ok(Self { version: VERSION, target: options.target.to_string(), groups })
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        input::read_versioned_json(path, "benchmark", VERSION)
    }

    pub fn mismatches(&self) -> usize {
        self.groups.values().flat_map(|group| group.workloads.values()).map(|m| m.figures.mismatches).sum()
    }
}

/// Adds a replay's counts and costs to `costs`, by mnemonic.
pub fn add_opcode_costs(
    costs: &mut BTreeMap<String, OpcodeCost>,
    replayed: &Replayed,
    ours: &Breakdown,
    baseline: &Breakdown,
) {
    for (opcode, count) in (0..=u8::MAX).zip(replayed.reference.histogram).filter(|&(_, count)| count > 0) {
        costs.entry(OpCode::name_by_op(opcode).to_owned()).or_default().count += count;
    }
    for (mnemonic, split) in &ours.opcodes {
        let cost = costs.entry(mnemonic.clone()).or_default();
        cost.code += split.code;
        cost.host += split.host;
    }
    for (mnemonic, split) in &baseline.opcodes {
        let cost = costs.entry(mnemonic.clone()).or_default();
        cost.baseline_code += split.code;
        cost.baseline_host += split.host;
    }
}

fn worst_transaction(replayed: &Replayed) -> Option<WorstTransaction> {
    let ratios =
        replayed.report.receipts.iter().map(|r| r.instructions as f64 / r.baseline_instructions as f64);
    let (index, ratio) = ratios.enumerate().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    Some(WorstTransaction { index, ratio: (ratio * 1000.0).round() / 1000.0 })
}

/// The geometric mean of the values that are positive and finite.
pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let logarithms: Vec<_> =
        values.into_iter().map(f64::ln).filter(|logarithm| logarithm.is_finite()).collect();
    (!logarithms.is_empty()).then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_is_geometric_and_ignores_missing_figures() {
        assert!((geometric_mean([2.0, 8.0, f64::NAN, 0.0]).unwrap() - 4.0).abs() < 1e-9);
        assert_eq!(geometric_mean([]), None);
    }
}
