//! Switches on the index into a table of targets, rather than on the target that it picks.
//!
//! If a switch's value follows from one index with few possible values, each is tried here. The way from the
//! index may lead through a word that CODECOPY has just filled. The copy stays, since memory must be exact.

use evm2llvm_runtime::U256;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use crate::evaluate::{evaluate, low_mask};
use crate::facts::{Expression, Facts};
use crate::ir::{Block, BlockData, Function, Inst, Op, Switch, Value};
use crate::opcode::{self, AND, CODECOPY, MLOAD, MSTORE, SHL, SHR};

/// The most steps from an index to a target.
const MAX_STEPS: usize = 12;
/// An index may have this many values for each case, and for a few more.
const VALUES_PER_CASE: usize = 4;
/// How many instructions are searched for what a word held before a copy.
const MAX_SEARCHED: usize = 4000;

/// A word in which the `unknown` bits mean nothing.
#[derive(Clone, Copy)]
struct Partial {
    word: U256,
    unknown: U256,
}

/// A function of one word.
enum Step {
    /// An opcode whose other operand, if it has one, is constant. The word goes where there is `None`.
    Operate(u8, [Option<U256>; 2]),
    /// `len` bytes of the code, from the word on, shifted left and put into `around`.
    Fetch { len: usize, shift: usize, around: Partial },
}

pub fn run(function: &mut Function, context: &Context<'_>) {
    let has_switch = |data: &BlockData| matches!(data.insts.last(), Some(Inst { op: Op::Switch(_), .. }));
    if !function.blocks.values().any(has_switch) {
        return;
    }
    let facts = Facts::new(function);
    let tables: Vec<_> = (facts.order.blocks.iter())
        .filter_map(|&block| Some((block, Finder { function, facts: &facts, context, block }.table()?)))
        .collect();
    for (block, (index, mut switch)) in tables {
        let pc = function.blocks[block].terminator().pc;
        // Several indices may lead to one target, and a case needs a block of its own.
        for (_, target) in &mut switch.cases {
            let own = function.add_block(pc);
            function.blocks[own].insts.push(Inst::new(pc, Op::Jump(*target), &[]));
            *target = own;
        }
        *function.blocks[block].terminator_mut() = Inst::new(pc, Op::Switch(Box::new(switch)), &[index]);
    }
}

struct Finder<'a> {
    function: &'a Function,
    facts: &'a Facts,
    context: &'a Context<'a>,
    block: Block,
}

impl Finder<'_> {
    /// The index with the fewest values, and the switch on it.
    fn table(&self) -> Option<(Value, Switch)> {
        let insts = &self.function.blocks[self.block].insts;
        let Inst { op: Op::Switch(switch), args, .. } = insts.last()? else { return None };
        let position = self.facts.order.start[self.block] + insts.len() as u32 - 1;
        let range = |value: Value| self.facts.at(self.function, value, position).range();
        let (mut values, mut steps) = (vec![args[0]], Vec::new());
        while let Some((step, input)) = self.step(values[steps.len()]).filter(|_| steps.len() < MAX_STEPS) {
            steps.push(step);
            values.push(input);
        }
        let depth = (0..values.len()).min_by_key(|&depth| range(values[depth]).1)?;
        let (first, span) = range(values[depth]);
        if depth == 0 || span >= U256::from(VALUES_PER_CASE * (switch.cases.len() + 4)) {
            return None;
        }

        let targets: FxHashMap<U256, Block> = switch.cases.iter().copied().collect();
        let mut cases = Vec::new();
        for index in (0..=span.to::<u64>()).map(|offset| first.wrapping_add(U256::from(offset))) {
            let start = Partial { word: index, unknown: U256::ZERO };
            let end = steps[..depth].iter().try_rfold(start, |word, step| self.apply(step, word))?;
            cases.extend(targets.get(&end.known()?).map(|&target| (index, target)));
        }
        Some((values[depth], Switch { cases, default: switch.default }))
    }

    /// How a value is made from one other.
    fn step(&self, value: Value) -> Option<(Step, Value)> {
        let Some(Expression(opcode, a, b)) = self.facts.expression(value) else { return self.fetch(value) };
        let constants = [a, b].map(|operand| self.function.as_constant(operand));
        let input = match constants {
            [Some(_), None] => b,
            [None, other] if other.is_some() || a == b => a,
            _ => return None,
        };
        Some((Step::Operate(opcode, constants), input))
    }

    /// The step from an offset in the code to `loaded`, if this block copies from there and then loads it.
    fn fetch(&self, loaded: Value) -> Option<(Step, Value)> {
        let insts = &self.function.blocks[self.block].insts;
        let load = insts.iter().rposition(|inst| inst.op == Op::Evm(MLOAD) && inst.results[0] == loaded)?;
        let start = self.small(insts[load].args[0])?;
        let copy = (0..load).rfind(|&index| self.written(self.block, index).is_some())?;
        let Inst { op: Op::Evm(CODECOPY), args, .. } = &insts[copy] else { return None };
        let (offset, len) = (self.small(args[0])?.checked_sub(start)?, self.small(args[2])?);
        let shift = 8 * 32usize.checked_sub(offset + len)?;
        let rest = !(low_mask(8 * len) << shift);
        let around = match self.word_before(copy, start, rest) {
            Some(word) => Partial { word, unknown: U256::ZERO },
            None => Partial { word: U256::ZERO, unknown: rest },
        };
        Some((Step::Fetch { len, shift, around }, args[1]))
    }

    fn small(&self, value: Value) -> Option<usize> {
        Some(u16::try_from(self.function.as_constant(value)?).ok()?.into())
    }

    /// Bounds on the range of memory that an instruction may write.
    fn written(&self, block: Block, index: usize) -> Option<(U256, U256)> {
        let inst = &self.function.blocks[block].insts[index];
        if let Op::Call { .. } = inst.op {
            return Some((U256::ZERO, U256::MAX));
        }
        let position = self.facts.order.start[block] + index as u32;
        let fact = |operand: usize| self.facts.at(self.function, inst.args[operand], position);
        let (offset, len) = opcode::written(inst.op.opcode()?, |len| fact(len).max().saturating_to())?;
        Some((fact(offset).min(), fact(offset).max().saturating_add(U256::from(len))))
    }

    /// The bits in `mask` of the word at `start`, if they are the same on every way to this instruction.
    fn word_before(&self, index: usize, start: usize, mask: U256) -> Option<U256> {
        let (mut pending, mut seen) = (vec![(self.block, index)], FxHashSet::default());
        let (mut words, mut searched) = (Vec::new(), 0);
        let bits_below = |end: U256| {
            let bytes = end.saturating_sub(U256::from(start)).min(U256::from(32)).to::<usize>();
            low_mask(256 - 8 * bytes)
        };
        while let Some((block, end)) = pending.pop() {
            searched += end + 1;
            let insts = &self.function.blocks[block].insts;
            let overlaps = |(low, high)| !(bits_below(low) & !bits_below(high) & mask).is_zero();
            match (0..end).rev().find(|&index| self.written(block, index).is_some_and(overlaps)) {
                _ if searched > MAX_SEARCHED => return None,
                Some(index) => {
                    let Inst { op: Op::Evm(MSTORE), args, .. } = &insts[index] else { return None };
                    let is_whole = self.small(args[0]) == Some(start);
                    words.push(self.function.as_constant(args[1]).filter(|_| is_whole)? & mask);
                }
                None if block == Function::ENTRY => words.push(self.context.is_root.then_some(U256::ZERO)?),
                None => {
                    let new = self.facts.order.predecessors[block].iter().filter(|&&from| seen.insert(from));
                    pending.extend(new.map(|&from| (from, self.function.blocks[from].insts.len())));
                }
            }
        }
        words.first().copied().filter(|first| words.iter().all(|word| word == first))
    }

    fn apply(&self, step: &Step, input: Partial) -> Option<Partial> {
        match *step {
            Step::Operate(opcode, constants) => {
                let of = |word: U256| evaluate(opcode, &constants.map(|constant| constant.unwrap_or(word)));
                let unknown = match (opcode, constants) {
                    (AND, _) | (SHL | SHR, [Some(_), _]) => of(input.unknown)?,
                    _ => input.known().map(|_| U256::ZERO)?,
                };
                Some(Partial { word: of(input.word)?, unknown })
            }
            Step::Fetch { len, shift, around } => {
                let (code, start) = (self.context.code, input.known()?.saturating_to());
                let word = around.word | code.number(start, len) << shift;
                code.is_fixed(start, len).then_some(Partial { word, ..around })
            }
        }
    }
}

impl Partial {
    fn known(self) -> Option<U256> {
        self.unknown.is_zero().then_some(self.word)
    }
}
