//! Identities of the pure opcodes. Each holds for all words, or for all that the facts allow.

use evm2llvm_runtime::U256;

use crate::facts::{Expression, Fact, Facts};
use crate::ir::{Function, Op, Value};
use crate::opcode::*;

/// Another way to get an expression's value.
pub enum Rewrite {
    Same(Value),
    Constant(U256),
    Unary(u8, Value),
    Binary(Op, Value, Value),
}

pub struct Algebra<'a> {
    pub function: &'a mut Function,
    pub facts: &'a Facts,
    pub position: u32,
}

impl Algebra<'_> {
    fn fact(&self, value: Value) -> Fact {
        self.facts.at(self.function, value, self.position)
    }

    fn constant(&self, value: Value) -> Option<U256> {
        self.function.as_constant(value)
    }

    /// The operands of `value`, if it is the result of `opcode`.
    fn operands(&self, opcode: u8, value: Value) -> Option<(Value, Value)> {
        self.facts
            .expression(value)
            .filter(|expression| expression.0 == opcode)
            .map(|Expression(_, a, b)| (a, b))
    }

    /// The other operand of a commutative `opcode` that gives `value` from `known`.
    fn other_operand(&self, opcode: u8, value: Value, known: Value) -> Option<Value> {
        let (a, b) = self.operands(opcode, value)?;
        [(a, b), (b, a)].into_iter().find_map(|(one, other)| (one == known).then_some(other))
    }

    fn with_constant(&mut self, opcode: u8, value: Value, word: U256) -> Rewrite {
        let word = self.function.constant(word);
        let (a, b) = if matches!(opcode, SHL | SHR) { (word, value) } else { (value, word) };
        Rewrite::Binary(Op::Evm(opcode), a, b)
    }

    pub fn rewrite(&mut self, Expression(opcode, a, b): Expression) -> Option<Rewrite> {
        let is_commutative = matches!(opcode, ADD | MUL | EQ | AND | OR | XOR);
        let rank = |value: Value| (self.constant(value).is_some(), value);
        let (right, is_zero) = (self.constant(b), |value: Value| self.constant(value) == Some(U256::ZERO));
        let power = right.filter(|word| word.is_power_of_two()).map(|word| U256::from(word.trailing_zeros()));
        let is_natural = |value: Value| self.fact(value).unsigned_bits() < 256;
        let binary = |opcode: u8, a: Value, b: Value| Rewrite::Binary(Op::Evm(opcode), a, b);
        Some(match opcode {
            _ if is_commutative && rank(a) > rank(b) => binary(opcode, b, a),
            GT => binary(LT, b, a),
            SGT => binary(SLT, b, a),
            SLT if is_natural(a) && is_natural(b) => binary(LT, a, b),
            SDIV if is_natural(a) && is_natural(b) => binary(DIV, a, b),
            SMOD if is_natural(a) && is_natural(b) => binary(MOD, a, b),
            SAR if is_natural(b) => binary(SHR, a, b),
            ADD | OR | XOR if is_zero(b) => Rewrite::Same(a),
            SHL | SHR | SAR if is_zero(a) => Rewrite::Same(b),
            AND | OR if a == b => Rewrite::Same(a),
            XOR | SLT if a == b => Rewrite::Constant(U256::ZERO),
            EQ if is_zero(b) => Rewrite::Unary(ISZERO, a),
            EQ if right == Some(U256::ONE) && self.fact(a).is_boolean() => Rewrite::Same(a),
            AND if right.is_some_and(|mask| (self.fact(a).bits() & !mask).is_zero()) => Rewrite::Same(a),
            SIGNEXTEND
                if self.fact(b).signed_bits()
                    <= 8 * self.fact(a).min().saturating_to::<usize>().min(31) + 8 =>
            {
                Rewrite::Same(b)
            }
            MUL if let Some(power) = power => self.with_constant(SHL, a, power),
            DIV if let Some(power) = power => self.with_constant(SHR, a, power),
            MOD if power.is_some() => self.with_constant(AND, a, right? - U256::ONE),
            AND => {
                let (inner, mask) = self.operands(AND, a)?;
                self.with_constant(AND, inner, self.constant(mask)? & right?)
            }
            ADD => return self.sum(a, b),
            SUB => return self.difference(a, b),
            ISZERO => return self.zero_test(a),
            EQ => return self.equality(a, b).or_else(|| self.equality(b, a)),
            LT => return self.less(a, b),
            _ => return None,
        })
    }

    fn sum(&mut self, a: Value, b: Value) -> Option<Rewrite> {
        if let (Some(addend), (Some(base), offset)) = (self.constant(b), self.facts.split(self.function, a))
            && base != a
        {
            return Some(self.with_constant(ADD, base, offset.wrapping_add(addend)));
        }
        let undoes = |difference: Value, term: Value| {
            self.operands(SUB, difference).filter(|&(_, taken)| taken == term)
        };
        undoes(a, b).or_else(|| undoes(b, a)).map(|(whole, _)| Rewrite::Same(whole))
    }

    fn difference(&mut self, a: Value, b: Value) -> Option<Rewrite> {
        let [(left, left_offset), (right, right_offset)] =
            [a, b].map(|value| self.facts.split(self.function, value));
        if left == right {
            return Some(Rewrite::Constant(left_offset.wrapping_sub(right_offset)));
        }
        if right.is_none() {
            return Some(self.with_constant(ADD, a, right_offset.wrapping_neg()));
        }
        let rest = self.other_operand(ADD, left?, b)?;
        Some(self.with_constant(ADD, rest, left_offset))
    }

    fn zero_test(&self, value: Value) -> Option<Rewrite> {
        match self.facts.expression(value)? {
            Expression(ISZERO, inner, _) if self.fact(inner).is_boolean() => Some(Rewrite::Same(inner)),
            Expression(SUB | XOR, a, b) => Some(Rewrite::Binary(Op::Evm(EQ), a, b)),
            _ => None,
        }
    }

    fn equality(&self, a: Value, b: Value) -> Option<Rewrite> {
        let [(left, left_offset), (right, right_offset)] =
            [a, b].map(|value| self.facts.split(self.function, value));
        if left == right {
            return Some(Rewrite::Constant(U256::from(left_offset == right_offset)));
        }
        // `a` is `(divisor * b) / divisor`.
        let (product, divisor) = self.operands(DIV, a)?;
        (self.other_operand(MUL, product, divisor)? == b).then_some(Rewrite::Binary(
            Op::ProductFits(true),
            divisor,
            b,
        ))
    }

    fn less(&self, a: Value, b: Value) -> Option<Rewrite> {
        let [(left, left_offset), (right, right_offset)] =
            [a, b].map(|value| self.facts.split(self.function, value));
        let cannot_wrap = |value: Value, addend: U256| self.fact(value).max().checked_add(addend).is_some();
        if a == b
            || self.other_operand(ADD, a, b).is_some_and(|addend| cannot_wrap(b, self.fact(addend).max()))
        {
            return Some(Rewrite::Constant(U256::ZERO));
        }
        if left == right && cannot_wrap(left?, left_offset.max(right_offset)) {
            return Some(Rewrite::Constant(U256::from(left_offset < right_offset)));
        }
        // A difference is above what it was taken from just when it wrapped.
        if let Some((_, taken)) = self.operands(SUB, b).filter(|&(whole, _)| whole == a) {
            return Some(Rewrite::Binary(Op::Evm(LT), a, taken));
        }
        let (dividend, divisor) = self.operands(DIV, a)?;
        (self.constant(dividend)? == U256::MAX).then_some(Rewrite::Binary(Op::ProductFits(false), divisor, b))
    }
}
