//! Chooses what to compile from a profile: whatever is expected to save the most for each byte.
//!
//! A contract comes in steps. First its hot paths; then the rest of it, for paths that the profile has not
//! seen; and, if only one member is known, the means to recognise others of its family. Sizes start as
//! estimates, which compiling replaces, until the choice fits.

use std::collections::BTreeMap;

use alloy_primitives::Bytes;
use evm2llvm_lower::{Guide, family};
use object::{Object, ObjectSection, SectionKind};

use super::{Family, Profile};
use crate::{Contract, Error, Options, Toolchain, compile::Unit, files};

const ROUNDS: usize = 4;
/// Forecasts count no more of one contract in its busiest block, so that they describe a usual block.
const OUTLIER_OPCODES: u64 = 50_000;
/// Code that has never run this many opcodes in a block has shown no long loop.
const BRIEF_OPCODES: u64 = 10_000;
/// Guards test for fewer bits than this.
const GUARD_BITS: u16 = 27;
/// A load is taken to be small after this many small results, well short of the guard's limit.
const LEAST_SMALL_LOADS: u64 = 200;
const SMALL_BITS: u16 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Variant {
    is_whole: bool,
    is_family: bool,
}

/// One contract that was chosen.
#[derive(Clone, Debug)]
pub struct Chosen {
    pub contract: Contract,
    /// All of it was compiled, and not only the paths that were seen.
    pub is_whole: bool,
    pub blocks: u64,
    pub opcodes_per_block: u64,
    /// Its code and read-only data, before linking shortens calls.
    pub text_bytes: u64,
}

/// What to expect of a budget, on blocks that were not profiled.
#[derive(Clone, Copy, Debug)]
pub struct Forecast {
    pub budget: u64,
    pub contracts: usize,
    pub compiled_percent: f64,
}

#[derive(Clone, Debug)]
pub struct Selection {
    pub required: Vec<Contract>,
    /// The most used first.
    pub chosen: Vec<Chosen>,
    pub forecasts: Vec<Forecast>,
}

impl Selection {
    pub fn contracts(&self) -> Vec<Contract> {
        let mut contracts: Vec<Contract> = self.chosen.iter().map(|chosen| chosen.contract.clone()).collect();
        for members in contracts.iter_mut().filter_map(|contract| contract.members.as_mut()) {
            members.retain(|member| self.required.iter().all(|contract| contract.hash != *member));
        }
        contracts.extend(self.required.iter().cloned());
        contracts.sort_by_key(|contract| contract.hash);
        contracts
    }
}

impl Family {
    fn steps(&self) -> Vec<Variant> {
        let is_family = self.members.len() > 1 || self.code.len() < 256;
        let mut steps = vec![
            Variant { is_whole: false, is_family },
            Variant { is_whole: true, is_family },
            Variant { is_whole: true, is_family: true },
        ];
        steps.dedup();
        steps
    }

    /// The opcodes that a variant is expected to run compiled.
    fn gain(&self, variant: Variant) -> f64 {
        let unseen_paths = if variant.is_whole { 0.0 } else { 0.1 + 0.3 / self.blocks.max(1) as f64 };
        let unseen_members = if variant.is_family { 0.0 } else { 0.02 };
        self.expected_opcodes() as f64 * (1.0 - unseen_paths - unseen_members)
    }

    fn estimated_size(&self, variant: Variant) -> u64 {
        let text = if variant.is_whole { 4 * self.code.len() } else { 100 * self.hot.len() };
        (200 + text + if variant.is_family { self.code.len() } else { 0 }) as u64
    }

    fn unit(&self, variant: Variant) -> Unit {
        let loads = |wanted: &dyn Fn(u64, u16) -> bool| {
            self.loads
                .iter()
                .filter(|(_, load)| wanted(load.count, load.most_bits))
                .map(|(&pc, _)| pc)
                .collect()
        };
        let guide = Guide {
            shape: variant.is_family.then(|| family::shape(&self.code, &self.varying)),
            seen: Some(self.hot.clone()),
            is_partial: !variant.is_whole,
            small_loads: loads(&|count, bits| {
                count >= LEAST_SMALL_LOADS && (1..=SMALL_BITS).contains(&bits) && self.blocks > 2
            }),
            wide_loads: loads(&|_, bits| bits > GUARD_BITS),
            is_brief: self.peak_opcodes < BRIEF_OPCODES,
        };
        Unit {
            code: self.code.clone(),
            guide,
            members: if variant.is_family { self.members.iter().copied().collect() } else { Vec::new() },
        }
    }
}

struct Planner<'a> {
    families: Vec<&'a Family>,
    /// By index in `families`.
    compiled: BTreeMap<(usize, Variant), (Contract, u64)>,
}

impl Planner<'_> {
    fn size(&self, index: usize, variant: Variant) -> u64 {
        self.compiled
            .get(&(index, variant))
            .map_or_else(|| self.families[index].estimated_size(variant), |known| known.1)
    }

    /// Takes steps in order of gain per byte, while they fit.
    fn choose(&self, budget: u64, only_compiled: bool) -> BTreeMap<usize, Variant> {
        let mut steps = Vec::new();
        for (index, family) in self.families.iter().enumerate() {
            let (mut gain, mut size, mut worth) = (0.0, 0, f64::INFINITY);
            for variant in family
                .steps()
                .into_iter()
                .filter(|&variant| !only_compiled || self.compiled.contains_key(&(index, variant)))
            {
                worth = worth.min(
                    (family.gain(variant) - gain)
                        / self.size(index, variant).saturating_sub(size).max(1) as f64,
                );
                (gain, size) = (family.gain(variant), self.size(index, variant));
                steps.push((worth, index, variant));
            }
        }
        steps.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut chosen, mut used) = (BTreeMap::new(), 0);
        for (_, index, variant) in steps {
            let with_it =
                used - chosen.get(&index).map_or(0, |&old| self.size(index, old)) + self.size(index, variant);
            if with_it <= budget {
                used = with_it;
                chosen.insert(index, variant);
            }
        }
        chosen
    }
}

fn text_bytes(contract: &Contract) -> Result<u64, Error> {
    let bytes = files::read(&contract.object)?;
    let file =
        object::File::parse(&*bytes).map_err(|error| Error::input(&contract.object, error.to_string()))?;
    let is_loaded = |kind: SectionKind| {
        matches!(
            kind,
            SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString | SectionKind::Data
        )
    };
    Ok(file
        .sections()
        .filter(|section| is_loaded(section.kind()))
        .map(|section| section.size() + section.align())
        .sum())
}

impl Toolchain {
    /// Compiles the part of `profile` that saves the most within `budget` bytes, a hard limit on the
    /// contracts' code and read-only data. The code in `required` is compiled whole, and is paid for first.
    pub fn select(
        &self,
        profile: &Profile,
        required: &[Bytes],
        budget: Option<u64>,
        options: &Options,
    ) -> Result<Selection, Error> {
        let families = profile.families.values().filter(|family| !required.contains(&family.code)).collect();
        let mut planner = Planner { families, compiled: BTreeMap::new() };
        let required = self.compile(required, options)?;
        let spent = required.iter().map(text_bytes).sum::<Result<u64, Error>>()?;
        let limit = budget
            .unwrap_or(u64::MAX)
            .checked_sub(spent)
            .ok_or_else(|| Error::option("--size-budget", format!("the inputs alone need {spent} bytes")))?;
        for _ in 0..ROUNDS {
            let missing: Vec<_> = planner
                .choose(limit, false)
                .into_iter()
                .filter(|key| !planner.compiled.contains_key(key))
                .collect();
            let units: Vec<Unit> =
                missing.iter().map(|&(index, variant)| planner.families[index].unit(variant)).collect();
            for (key, contract) in missing.into_iter().zip(self.compile_units(&units, options)?) {
                let size = text_bytes(&contract)?;
                planner.compiled.insert(key, (contract, size));
            }
        }

        let describe = |key @ (index, variant): (usize, Variant)| {
            let (family, (contract, text_bytes)) = (planner.families[index], planner.compiled[&key].clone());
            Chosen {
                contract,
                is_whole: variant.is_whole,
                blocks: family.blocks,
                opcodes_per_block: family.opcodes / profile.blocks.max(1),
                text_bytes,
            }
        };
        let mut chosen: Vec<Chosen> = planner.choose(limit, true).into_iter().map(describe).collect();
        chosen.sort_by_key(|chosen| std::cmp::Reverse(chosen.opcodes_per_block));
        let excess = |family: &Family| family.peak_opcodes.saturating_sub(OUTLIER_OPCODES);
        let usual_opcodes = profile.families.values().map(excess).fold(profile.opcodes, u64::saturating_sub);
        let forecast = |budget: u64| {
            let choice = planner.choose(budget, false);
            let gain: f64 =
                choice.iter().map(|(&index, &variant)| planner.families[index].gain(variant)).sum();
            Forecast {
                budget,
                contracts: choice.len(),
                compiled_percent: 100.0 * gain / usual_opcodes.max(1) as f64,
            }
        };
        let middle = budget.unwrap_or(4 << 20);
        let forecasts = [middle / 4, middle / 2, middle, middle.saturating_mul(2), middle.saturating_mul(4)]
            .map(forecast)
            .to_vec();
        Ok(Selection { required, chosen, forecasts })
    }
}
