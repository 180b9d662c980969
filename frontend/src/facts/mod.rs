//! Ranges and known bits, through branches and loops.
//!
//! A value has one fact where it is defined, and better ones after a branch, a guard, or a use as an offset
//! that did not halt. The analysis starts from "unreached" and widens until nothing changes.

mod assume;
mod fact;
#[cfg(test)]
mod tests;
mod transfer;

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use evm2llvm_runtime::U256;
use evm2llvm_runtime::abi::MEMORY_LIMIT;
pub use fact::Fact;
use smallvec::SmallVec;
pub use transfer::result_of;

use crate::ir::{Block, Condition, Function, GUARD_LIMIT, Inst, Op, Order, Value};
use crate::opcode::{self, ADD, Effect, MLOAD, MSTORE, MSTORE8};

/// After this many rounds, a parameter that still changes could be anything.
const PATIENT_ROUNDS: usize = 14;
/// After this many, every parameter could.
const MAX_ROUNDS: usize = 30;
const MAX_REFINEMENTS: usize = 48;

/// A pure opcode with one or two operands. With one, it is given twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Expression(pub u8, pub Value, pub Value);

impl Expression {
    pub fn of(inst: &Inst) -> Option<Self> {
        match (&inst.op, &inst.args[..]) {
            (&Op::Evm(opcode), &([first] | [first, _])) if opcode::row(opcode).effect == Effect::Pure => {
                Some(Self(opcode, first, *inst.args.last()?))
            }
            _ => None,
        }
    }
}

/// The facts of one function, valid for as long as its values mean the same and stay in their places.
pub struct Facts {
    pub order: Order,
    defined: SecondaryMap<Value, Option<Fact>>,
    refined: SecondaryMap<Value, Vec<(Range<u32>, Fact)>>,
    expressions: SecondaryMap<Value, Option<Expression>>,
    is_reached: SecondaryMap<Block, bool>,
}

impl Facts {
    pub fn new(function: &Function) -> Self {
        let facts = Self {
            order: Order::new(function),
            defined: SecondaryMap::new(),
            refined: SecondaryMap::new(),
            expressions: SecondaryMap::new(),
            is_reached: SecondaryMap::new(),
        };
        let mut analysis = Analysis { function, facts, round: 0, changed: true };
        analysis.facts.is_reached[Function::ENTRY] = true;
        for (index, &param) in function.blocks[Function::ENTRY].params.iter().enumerate() {
            let known = function.entry_facts.as_ref().filter(|_| !function.is_recursive);
            analysis.facts.defined[param] = Some(known.map_or(Fact::ANY, |entry| entry.params[index]));
        }
        while std::mem::take(&mut analysis.changed) {
            analysis.run_round();
        }
        analysis.facts
    }

    /// What holds of a value wherever it is used.
    pub fn of(&self, function: &Function, value: Value) -> Fact {
        function.as_constant(value).map_or_else(|| self.defined[value].unwrap_or_default(), Fact::exactly)
    }

    /// What holds of a value just before the instruction at `position`.
    pub fn at(&self, function: &Function, value: Value, position: u32) -> Fact {
        let latest = self.refined[value].iter().rfind(|(scope, _)| scope.contains(&position));
        latest.map_or_else(|| self.of(function, value), |&(_, fact)| fact)
    }

    pub fn expression(&self, value: Value) -> Option<Expression> {
        self.expressions[value]
    }

    /// Tells of an instruction that was rewritten to give the same value another way.
    pub fn rewrite(&mut self, inst: &Inst) {
        self.expressions[inst.results[0]] = Expression::of(inst);
    }

    pub fn is_reached(&self, block: Block) -> bool {
        self.is_reached[block]
    }

    /// A value as another plus a constant, or as a constant alone.
    pub fn split(&self, function: &Function, value: Value) -> (Option<Value>, U256) {
        match (function.as_constant(value), self.expression(value)) {
            (Some(word), _) => (None, word),
            (_, Some(Expression(ADD, base, offset))) if let Some(offset) = function.as_constant(offset) => {
                (Some(base), offset)
            }
            _ => (Some(value), U256::ZERO),
        }
    }
}

struct Analysis<'a> {
    function: &'a Function,
    facts: Facts,
    round: usize,
    /// Something changed in a block that this round has passed.
    changed: bool,
}

impl Analysis<'_> {
    fn at(&self, value: Value, position: u32) -> Fact {
        self.facts.at(self.function, value, position)
    }

    fn run_round(&mut self) {
        self.round += 1;
        self.facts.refined.values_mut().for_each(Vec::clear);
        for index in 0..self.facts.order.blocks.len() {
            let block = self.facts.order.blocks[index];
            if self.round == MAX_ROUNDS && block != Function::ENTRY {
                self.facts.is_reached[block] = true;
                self.function.blocks[block]
                    .params
                    .iter()
                    .for_each(|&param| self.facts.defined[param] = Some(Fact::ANY));
            }
            if self.facts.is_reached[block] {
                for (position, inst) in
                    (self.facts.order.start[block]..).zip(&self.function.blocks[block].insts)
                {
                    self.instruction(block, position, inst);
                }
            }
        }
    }

    fn instruction(&mut self, block: Block, position: u32, inst: &Inst) {
        let after = position + 1..self.facts.order.end[block];
        let in_memory = Fact::between(U256::ZERO, U256::from(MEMORY_LIMIT));
        let mut result = Fact::ANY;
        match &inst.op {
            &Op::Evm(opcode) | &Op::InBounds(opcode) => {
                let operands: SmallVec<[Fact; 3]> =
                    inst.args.iter().map(|&arg| self.at(arg, position)).collect();
                result = result_of(opcode, &operands);
                if matches!(opcode, MLOAD | MSTORE | MSTORE8) {
                    self.refine(inst.args[0], in_memory, &after);
                }
            }
            Op::Expand => {
                if !self.at(inst.args[1], position).contains(U256::ZERO) {
                    self.refine(inst.args[0], in_memory, &after);
                }
                self.refine(inst.args[1], in_memory, &after);
            }
            &Op::Immediate(len) => result = Fact::unsigned(8 * usize::from(len)),
            Op::ProductFits(_) => result = Fact::BOOLEAN,
            Op::Guard(Condition::Small(slots)) => {
                // A trial is to show whether a loop's values would stay small by themselves.
                for bound in slots.iter().filter(|bound| !(bound.is_in_loop && self.function.is_trial)) {
                    let fact = Fact::between(U256::from(bound.least), U256::from(GUARD_LIMIT - 1));
                    self.refine(inst.args[bound.slot], fact, &after);
                }
            }
            &Op::Jump(target) => self.jump(block, position, target, &inst.args),
            &Op::Branch([taken, other]) => {
                let condition = self.at(inst.args[0], position);
                for (target, is_taken) in [(taken, true), (other, false)] {
                    let is_possible =
                        if is_taken { !condition.max().is_zero() } else { condition.contains(U256::ZERO) };
                    self.facts.is_reached[target] |= is_possible;
                    self.assume(inst.args[0], is_taken, &self.scope(target), 0);
                }
            }
            Op::Switch(switch) => {
                let value = self.at(inst.args[0], position);
                switch
                    .cases
                    .iter()
                    .for_each(|&(word, target)| self.facts.is_reached[target] |= value.contains(word));
                let covered = switch.cases.iter().filter(|case| value.contains(case.0)).count();
                self.facts.is_reached[switch.default] |= U256::from(covered) <= value.range().1;
            }
            _ => {}
        }
        for &value in &inst.results {
            self.facts.defined[value] = Some(result);
            self.facts.expressions[value] = Expression::of(inst);
        }
    }

    fn scope(&self, block: Block) -> Range<u32> {
        self.facts.order.start[block]..self.facts.order.end[block]
    }

    fn jump(&mut self, block: Block, position: u32, target: Block, args: &[Value]) {
        let is_back = self.facts.order.is_back_edge(block, target);
        let mut changed = !std::mem::replace(&mut self.facts.is_reached[target], true);
        // All are read before any is changed, since an argument may be another parameter.
        let incoming: SmallVec<[Fact; 4]> = args.iter().map(|&arg| self.at(arg, position)).collect();
        for ((&param, &arg), mut fact) in self.function.blocks[target].params.iter().zip(args).zip(incoming) {
            if let Some(old) = self.facts.defined[param] {
                if self.counts_turns(param, arg, target) {
                    fact = fact.meet(&self.counter_bound(target, param));
                }
                fact = old.join(&fact);
                if fact == old {
                    continue;
                } else if self.round > PATIENT_ROUNDS {
                    fact = Fact::ANY;
                } else if is_back {
                    fact = old.widened(&fact);
                }
            }
            changed |= self.facts.defined[param].replace(fact) != Some(fact);
        }
        self.changed |= changed && is_back;
    }

    /// Whether every way back to `header` adds to `param` at most 8, as this one does with `arg`.
    fn counts_turns(&self, param: Value, arg: Value, header: Block) -> bool {
        let is_step = |arg: Value| match self.facts.split(self.function, arg) {
            (Some(base), step) => base == param && step <= U256::from(8),
            (None, _) => false,
        };
        is_step(arg) && self.arguments(header, param).all(|(is_back, arg)| !is_back || is_step(arg))
    }

    /// A turn of a loop costs at least 9 gas, is checked, and gas starts below 2^63. The bound is a round
    /// one, and so does not creep up with the first value's.
    fn counter_bound(&self, header: Block, param: Value) -> Fact {
        let starts_small =
            |(is_back, arg): (bool, Value)| is_back || self.facts.of(self.function, arg).unsigned_bits() < 63;
        if self.arguments(header, param).all(starts_small) { Fact::unsigned(64) } else { Fact::ANY }
    }

    /// What each jump to `block` passes for `param`, and whether it comes from within the block's loop.
    fn arguments(&self, block: Block, param: Value) -> impl Iterator<Item = (bool, Value)> {
        let index =
            self.function.blocks[block].params.iter().position(|&other| other == param).expect("it is one");
        let order = &self.facts.order;
        let argument = move |&from: &Block| {
            (order.dominates(block, from), self.function.blocks[from].terminator().args[index])
        };
        order.predecessors[block].iter().map(argument)
    }
}
