//! Cuts a large function into parts, since several of LLVM's passes take more than linear time, and a large
//! native frame makes every spill dearer.
//!
//! A part is all that a block reaches, where that block is in no loop and few values are live. Control
//! never comes back from it. A small tail that several parts reach is lowered in each.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::SecondaryMap;
use evm2llvm_frontend::facts::Facts;
use evm2llvm_frontend::ir::{Block, Function, Inst, Op, Value};
use evm2llvm_frontend::opcode::Effect;

/// A function up to this weight stays whole.
const WHOLE_WEIGHT: u64 = 1500;
/// No smaller part is worth its call.
const LEAST_WEIGHT: u64 = 100;
/// A part beyond this weight is cut again where it can be.
const GREATEST_WEIGHT: u64 = 4000;
const MAX_INPUTS: usize = 6;
/// How many blocks the search may visit, for each block of the function.
const VISITS_PER_BLOCK: usize = 30;

pub struct Parts {
    /// The blocks that start parts, each with the values that it needs.
    pub inputs: BTreeMap<Block, Vec<Value>>,
}

/// The blocks that `start` reaches, itself first, without entering those for which `stop` holds.
pub fn reach(function: &Function, start: Block, stop: impl Fn(Block) -> bool) -> Vec<Block> {
    let (mut blocks, mut seen, mut done) = (vec![start], BTreeSet::from([start]), 0);
    while let Some(&block) = blocks.get(done) {
        let successors = function.blocks[block].terminator().op.successors();
        blocks.extend(successors.into_iter().filter(|&next| !stop(next) && seen.insert(next)));
        done += 1;
    }
    blocks
}

impl Parts {
    pub fn new(function: &Function, facts: &Facts, repeated: &BTreeMap<Value, u8>) -> Self {
        let order = &facts.order;
        let weight = |block: Block| function.blocks[block].insts.iter().map(Inst::weight).sum::<u64>();
        let mut dominated: SecondaryMap<Block, u64> = SecondaryMap::new();
        for &block in order.blocks.iter().rev() {
            dominated[block] += weight(block);
            order.dominator[block].into_iter().for_each(|above| dominated[above] += dominated[block]);
        }
        let mut parts = Self {
            inputs: BTreeMap::from([(Function::ENTRY, function.blocks[Function::ENTRY].params.clone())]),
        };
        if function.outputs.is_some() || dominated[Function::ENTRY] <= WHOLE_WEIGHT {
            return parts;
        }

        let mut visits = VISITS_PER_BLOCK * order.blocks.len();
        // The weight of the part that each block is in, or `None` while still in the dispatcher.
        let mut enclosing: SecondaryMap<Block, Option<u64>> = SecondaryMap::new();
        for &block in &order.blocks[1..] {
            let (outer, own) = (order.dominator[block].and_then(|above| enclosing[above]), dominated[block]);
            if outer.is_none() && only_dispatches(function, block) {
                continue;
            }
            enclosing[block] = Some(outer.unwrap_or(own));
            let is_wanted = own >= LEAST_WEIGHT
                && outer.is_none_or(|outer| {
                    outer - own > GREATEST_WEIGHT / 2 && outer > GREATEST_WEIGHT && own > GREATEST_WEIGHT / 8
                });
            if !is_wanted
                || order.predecessors[block].len() > 1
                || !function.blocks[block].params.is_empty()
                || visits == 0
            {
                continue;
            }
            let blocks = reach(function, block, |_| false);
            visits = visits.saturating_sub(blocks.len());
            let shared = blocks.iter().map(|&block| weight(block)).sum::<u64>() - own;
            if shared <= LEAST_WEIGHT + own / 4 && !blocks.contains(&order.predecessors[block][0]) {
                let inputs = live_in(function, &blocks, repeated);
                if inputs.len() <= MAX_INPUTS {
                    parts.inputs.insert(block, inputs);
                    enclosing[block] = Some(own);
                }
            }
        }
        parts
    }
}

/// Whether a block does no more than pick a way on, as in a contract's dispatcher.
fn only_dispatches(function: &Function, block: Block) -> bool {
    let insts = &function.blocks[block].insts;
    let picks = matches!(function.blocks[block].terminator().op, Op::Switch(_)) || insts.len() <= 4;
    picks && insts.iter().all(|inst| inst.op.effect() != Effect::Host)
}

fn live_in(function: &Function, blocks: &[Block], repeated: &BTreeMap<Value, u8>) -> Vec<Value> {
    let (mut used, mut defined) = (BTreeSet::new(), BTreeSet::new());
    for data in blocks.iter().map(|&block| &function.blocks[block]) {
        defined.extend(data.params.iter().chain(data.insts.iter().flat_map(|inst| &inst.results)));
        used.extend(data.insts.iter().flat_map(|inst| &inst.args));
    }
    let is_held = |value: &Value| function.as_constant(*value).is_none() && !repeated.contains_key(value);
    used.difference(&defined).copied().filter(is_held).collect()
}
