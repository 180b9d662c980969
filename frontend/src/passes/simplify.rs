//! Folds what the facts decide, applies [identities](super::algebra), and reuses pure values that were
//! worked out on every path to here. No effect moves, and none goes unless it is proven to do nothing.

use evm2llvm_runtime::U256;
use rustc_hash::FxHashMap;

use super::Context;
use super::algebra::{Algebra, Rewrite};
use super::tidy::Aliases;
use crate::facts::{Expression, Fact, Facts};
use crate::ir::{Block, Bound, Condition, Function, GUARD_LIMIT, Inst, Op, Switch, Value, Values};
use crate::opcode::{ADD, CODECOPY, EXP, Effect, ISZERO, MSTORE, MUL, SHL};

/// The most identities applied to one instruction.
const MAX_REWRITES: usize = 6;
/// Longer work than this checks the gas before it starts.
const MAX_UNCHECKED_LEN: u64 = 1024;
/// A value of this many bits is narrow enough not to be worth a guard.
const NARROW_BITS: usize = 48;

pub fn run(function: &mut Function, context: &Context<'_>) {
    let facts = Facts::new(function);
    let blocks = facts.order.blocks.clone();
    let mut pass = Simplifier {
        function,
        context,
        facts,
        aliases: Aliases::default(),
        known: FxHashMap::default(),
        position: 0,
    };
    for block in blocks {
        if pass.facts.is_reached(block) {
            pass.block(block);
        } else {
            let data = &mut pass.function.blocks[block];
            data.insts = vec![Inst::new(data.pc, Op::Unreachable, &[])];
        }
    }
}

struct Simplifier<'a> {
    function: &'a mut Function,
    context: &'a Context<'a>,
    facts: Facts,
    aliases: Aliases,
    /// Pure opcodes, each with its value and the position at which that goes out of scope.
    known: FxHashMap<(u8, Values), (Value, u32)>,
    position: u32,
}

impl Simplifier<'_> {
    fn fact(&self, value: Value) -> Fact {
        self.facts.at(self.function, value, self.position)
    }

    fn block(&mut self, block: Block) {
        let mut kept = Vec::new();
        for (position, mut inst) in
            (self.facts.order.start[block]..).zip(std::mem::take(&mut self.function.blocks[block].insts))
        {
            self.position = position;
            for arg in &mut inst.args {
                *arg = self
                    .fact(*arg)
                    .constant()
                    .map_or(self.aliases.resolve(*arg), |word| self.function.constant(word));
            }
            if inst.op == Op::Evm(EXP) {
                kept.extend(self.power(&mut inst));
            }
            if inst.op.effect() != Effect::Pure {
                let is_needed = self.effect(&mut inst);
                kept.extend(is_needed.then_some(inst));
                continue;
            }
            let original = self.context.checked.then(|| inst.clone());
            let Some(same) = self.pure(&mut inst, self.facts.order.end[block]) else {
                kept.push(inst);
                continue;
            };
            self.aliases.set(inst.results[0], same);
            kept.extend(original.into_iter().flat_map(|original| super::assert_same(original, same)));
        }
        self.function.blocks[block].insts = kept;
    }

    /// Makes EXP pure where its exponent is known, and returns the charge for that.
    fn power(&mut self, inst: &mut Inst) -> Option<Inst> {
        let (base, exponent) = (inst.args[0], self.function.as_constant(inst.args[1])?);
        let [one, zero] = [U256::ONE, U256::ZERO].map(|word| self.function.constant(word));
        let (opcode, args) = match self.facts.of(self.function, inst.results[0]).constant() {
            Some(power) => (ADD, [self.function.constant(power), zero]),
            None if exponent.is_zero() => (ADD, [one, zero]),
            None if exponent == U256::ONE => (ADD, [base, zero]),
            None if exponent == U256::from(2) => (MUL, [base, base]),
            None => return None,
        };
        (inst.op, inst.args) = (Op::Evm(opcode), Values::from_slice(&args));
        let gas = exponent.byte_len() as u64 * self.context.code.schedule.exponent_byte_gas;
        Some(Inst::new(inst.pc, Op::Charge(gas), &[]))
    }

    /// Rewrites a pure instruction, or returns a value that it is the same as.
    fn pure(&mut self, inst: &mut Inst, scope_end: u32) -> Option<Value> {
        if let Some(word) = self.facts.of(self.function, inst.results[0]).constant() {
            return Some(self.function.constant(word));
        }
        for _ in 0..MAX_REWRITES {
            let mut algebra =
                Algebra { function: self.function, facts: &self.facts, position: self.position };
            match Expression::of(inst).and_then(|expression| algebra.rewrite(expression)) {
                None => break,
                Some(Rewrite::Same(value)) => return Some(value),
                Some(Rewrite::Constant(word)) => return Some(self.function.constant(word)),
                Some(Rewrite::Unary(opcode, value)) => {
                    (inst.op, inst.args) = (Op::Evm(opcode), Values::from_slice(&[value]))
                }
                Some(Rewrite::Binary(op, a, b)) => (inst.op, inst.args) = (op, Values::from_slice(&[a, b])),
            }
        }
        self.facts.rewrite(inst);
        let known = self.known.entry((inst.op.opcode()?, inst.args.clone())).or_insert((inst.results[0], 0));
        if self.position < known.1 {
            return Some(known.0);
        }
        *known = (inst.results[0], scope_end);
        None
    }

    /// Rewrites any other instruction, and returns whether it is still needed.
    fn effect(&mut self, inst: &mut Inst) -> bool {
        let constant = |index: usize| self.function.as_constant(inst.args[index]);
        match inst.op {
            Op::Expand => return constant(1) != Some(U256::ZERO),
            Op::ChargeWords(gas)
                if let Some(len) = constant(0).filter(|&len| len <= U256::from(MAX_UNCHECKED_LEN)) =>
            {
                *inst = Inst::new(inst.pc, Op::Charge(len.to::<u64>().div_ceil(32) * u64::from(gas)), &[]);
            }
            Op::Evm(CODECOPY)
                if constant(2) == Some(U256::from(32))
                    && let Some(start) = constant(1)
                    && self.context.code.is_fixed(start.saturating_to(), 32) =>
            {
                let word = self.function.constant(self.context.code.number(start.saturating_to(), 32));
                *inst = Inst::new(inst.pc, Op::Evm(MSTORE), &[inst.args[0], word]);
            }
            Op::Guard(Condition::Small(ref mut bounds)) => {
                bounds.retain(|bound| !self.is_met(bound, inst.args[bound.slot]))
            }
            Op::Guard(Condition::Allowance { slot, extent }) => {
                return !self.fact(inst.args[slot]).is_below(extent.least_len() as u64);
            }
            Op::Branch(sides) => self.branch(inst, sides),
            Op::Switch(ref mut switch) => {
                self.switch(switch, &mut inst.args[0]);
                if switch.cases.is_empty() {
                    *inst = Inst::new(inst.pc, Op::Jump(switch.default), &[]);
                }
            }
            _ => {}
        }
        true
    }

    /// Whether a bound holds for certain or, in a trial, is not worth having.
    fn is_met(&self, bound: &Bound, value: Value) -> bool {
        let fact = self.fact(value);
        if !self.function.is_trial {
            return fact.is_below(GUARD_LIMIT) && fact.min() >= U256::from(bound.least);
        }
        let is_decided = fact.constant().is_some() || fact.min() >= U256::from(GUARD_LIMIT);
        is_decided || (fact.signed_bits() <= NARROW_BITS && fact.min() >= U256::from(bound.least))
    }

    fn branch(&mut self, inst: &mut Inst, mut sides: [Block; 2]) {
        if let Some(only) =
            sides.iter().position(|&side| !self.facts.is_reached(side)).map(|never| sides[1 - never])
        {
            *inst = Inst::new(inst.pc, Op::Jump(only), &[]);
            return;
        }
        while let Some(Expression(ISZERO, inner, _)) = self.facts.expression(inst.args[0]) {
            inst.args[0] = inner;
            sides.reverse();
        }
        inst.op = Op::Branch(sides);
        if let Some(condition) = self.function.as_constant(inst.args[0]) {
            *inst = Inst::new(inst.pc, Op::Jump(sides[usize::from(condition.is_zero())]), &[]);
        }
    }

    /// Drops impossible cases, and switches on an index rather than on the address made from it.
    fn switch(&mut self, switch: &mut Switch, value: &mut Value) {
        switch.cases.retain(|case| self.facts.is_reached(case.1));
        if let Some(word) = self.function.as_constant(*value) {
            switch.default =
                switch.cases.drain(..).find(|case| case.0 == word).map_or(switch.default, |case| case.1);
        }
        while let Some(Expression(opcode, a, b)) = self.facts.expression(*value) {
            let (index, offset, stride) =
                match (opcode, self.function.as_constant(a), self.function.as_constant(b)) {
                    (ADD, _, Some(offset)) => (a, offset, U256::ONE),
                    (MUL, _, Some(stride)) => (a, U256::ZERO, stride),
                    (SHL, Some(count), _) => {
                        (b, U256::ZERO, U256::ONE << count.saturating_to::<usize>().min(256))
                    }
                    _ => return,
                };
            // No two indices may give one address.
            let is_one_to_one =
                stride.bit(0) || (!stride.is_zero() && self.fact(index).max().checked_mul(stride).is_some());
            if !is_one_to_one
                || switch.cases.iter().any(|case| case.0 < offset || !(case.0 % stride).is_zero())
            {
                return;
            }
            switch.cases.iter_mut().for_each(|case| case.0 = (case.0 - offset) / stride);
            *value = index;
        }
    }
}
