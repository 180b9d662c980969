//! What a branch or a check teaches about the values that it was worked out from.

use std::ops::Range;

use evm2llvm_runtime::U256;

use super::{Analysis, Expression, Fact, MAX_REFINEMENTS};
use crate::evaluate::low_mask;
use crate::ir::Value;
use crate::opcode::{ADD, AND, EQ, GT, ISZERO, LT, OR, SGT, SHR, SLT, SUB, XOR};

/// How many expressions deep to look.
const MAX_DEPTH: usize = 5;

impl Analysis<'_> {
    /// Records that `fact` holds of `value` at the positions in `scope`.
    pub(super) fn refine(&mut self, value: Value, fact: Fact, scope: &Range<u32>) {
        self.refine_at_depth(value, fact, scope, 0);
    }

    fn refine_at_depth(&mut self, value: Value, fact: Fact, scope: &Range<u32>, depth: usize) {
        let old = self.at(value, scope.start);
        let new = old.meet(&fact);
        let is_full = self.facts.refined[value].len() == MAX_REFINEMENTS;
        if new == old || old.constant().is_some() || depth == MAX_DEPTH || is_full {
            return;
        }
        self.facts.refined[value].push((scope.clone(), new));
        if let Some(Expression(ADD, left, right)) = self.facts.expression(value) {
            for (one, other) in [(left, right), (right, left)] {
                let rest = new.add(&self.at(other, scope.start).negated());
                // A slightly better bound on an operand that is already narrow is not worth its place.
                if rest.signed_bits() < self.at(one, scope.start).signed_bits() {
                    self.refine_at_depth(one, rest, scope, depth + 1);
                }
            }
        }
    }

    /// Records what follows in `scope` from `value` being nonzero, or else zero.
    pub(super) fn assume(&mut self, value: Value, is_nonzero: bool, scope: &Range<u32>, depth: usize) {
        let own = if is_nonzero {
            self.at(value, scope.start).without(U256::ZERO)
        } else {
            Fact::exactly(U256::ZERO)
        };
        self.refine(value, own, scope);
        let Some(Expression(opcode, a, b)) = self.facts.expression(value).filter(|_| depth < MAX_DEPTH)
        else {
            return;
        };
        match (opcode, is_nonzero) {
            (ISZERO, _) => self.assume(a, !is_nonzero, scope, depth + 1),
            (OR, false) | (AND, true) => {
                [a, b].into_iter().for_each(|side| self.assume(side, is_nonzero, scope, depth + 1))
            }
            (EQ, true) | (SUB | XOR, false) => {
                self.refine(a, self.at(b, scope.start), scope);
                self.refine(b, self.at(a, scope.start), scope);
            }
            (LT | SLT, true) | (GT | SGT, false) => {
                self.order(a, b, is_nonzero, matches!(opcode, SLT | SGT), scope)
            }
            (LT | SLT, false) | (GT | SGT, true) => {
                self.order(b, a, is_nonzero, matches!(opcode, SLT | SGT), scope)
            }
            (SHR, false) if let Some(count) = self.function.as_constant(a) => {
                self.refine(
                    b,
                    Fact::between(U256::ZERO, low_mask(count.saturating_to::<usize>().min(256))),
                    scope,
                );
            }
            _ => {}
        }
    }

    /// Records that `lower` is below `upper`, or unless `is_strict` equal to it.
    fn order(&mut self, lower: Value, upper: Value, is_strict: bool, is_signed: bool, scope: &Range<u32>) {
        let view = |fact: Fact| if is_signed { fact.biased() } else { fact };
        let gap = U256::from(is_strict);
        let (least, most) =
            (view(self.at(lower, scope.start)).min(), view(self.at(upper, scope.start)).max());
        self.refine(lower, view(Fact::between(U256::ZERO, most.saturating_sub(gap))), scope);
        self.refine(upper, view(Fact::between(least.saturating_add(gap), U256::MAX)), scope);
    }
}
