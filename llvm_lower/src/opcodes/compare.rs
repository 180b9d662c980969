//! Comparisons. With no carry flag, a wide one is quickest as branches from the top limb down.

use evm2llvm_frontend::opcode::{EQ, GT, ISZERO, LT, SGT, SLT};
use evm2llvm_runtime::U256;
use inkwell::IntPredicate;

use crate::emit::{Emitter, Int, Label, Odds, Word};

impl<'ctx> Emitter<'ctx> {
    pub(super) fn comparison(&self, opcode: u8, args: &[Word<'ctx>]) -> Int<'ctx> {
        match opcode {
            ISZERO => self.is_zero(args[0].int),
            EQ => {
                let bits = self.common_width(&args[0], &args[1]).0;
                self.compare(IntPredicate::EQ, self.fit(&args[0], bits), self.fit(&args[1], bits))
            }
            LT | SLT => self.less(&args[0], &args[1], opcode == SLT),
            GT | SGT => self.less(&args[1], &args[0], opcode == SGT),
            _ => unreachable!("not a comparison"),
        }
    }

    /// The fewest bits in which both words extend the same way, and whether that is by their sign.
    fn common_width(&self, a: &Word<'ctx>, b: &Word<'ctx>) -> (u32, bool) {
        let unsigned = self.whole_limbs(a.fact.unsigned_bits().max(b.fact.unsigned_bits()));
        let signed = self.whole_limbs(a.fact.signed_bits().max(b.fact.signed_bits()));
        (unsigned.min(signed), signed < unsigned || unsigned == 256)
    }

    /// The registers of both words, top first, and the predicate that orders the top ones.
    fn limb_pairs(
        &self,
        a: &Word<'ctx>,
        b: &Word<'ctx>,
        signed: bool,
    ) -> (Vec<(Int<'ctx>, Int<'ctx>)>, IntPredicate) {
        // As a 32-bit number, a constant with its top bit set is quicker to load.
        let is_selector = |word: &Word<'ctx>| word.fact.constant().is_some_and(|word| word.bit_len() == 32);
        if a.fits(32) && b.fits(32) && (is_selector(a) || is_selector(b)) {
            return (vec![(self.fit(a, 32), self.fit(b, 32))], IntPredicate::ULT);
        }
        let (bits, has_sign) = self.common_width(a, b);
        let pairs = self.limbs(a, bits).into_iter().zip(self.limbs(b, bits)).rev().collect();
        (pairs, if signed && has_sign { IntPredicate::SLT } else { IntPredicate::ULT })
    }

    pub(super) fn less(&self, a: &Word<'ctx>, b: &Word<'ctx>, signed: bool) -> Int<'ctx> {
        let (mut pairs, top) = self.limb_pairs(a, b, signed);
        // Against zero limbs, an unsigned comparison of the high part is one test.
        let mut verdict = None;
        while let Some((left, right)) = pairs.pop() {
            let predicate = if pairs.is_empty() { top } else { IntPredicate::ULT };
            let own = self.compare(predicate, left, right);
            let Some(lower) = verdict.replace(own) else { continue };
            if top == IntPredicate::ULT && pairs.iter().all(|pair| pair.1.is_null()) && right.is_null() {
                return self
                    .and(lower, self.is_zero(self.any(pairs.iter().map(|pair| pair.0).chain([left]))));
            }
            if top == IntPredicate::ULT && pairs.iter().all(|pair| pair.0.is_null()) && left.is_null() {
                return self
                    .or(lower, self.is_nonzero(self.any(pairs.iter().map(|pair| pair.1).chain([right]))));
            }
            verdict = Some(self.select(self.compare(IntPredicate::EQ, left, right), lower, own));
        }
        verdict.expect("there is a limb")
    }

    /// Goes to the first side if `a < b`.
    pub fn branch_if_less(
        &self,
        a: &Word<'ctx>,
        b: &Word<'ctx>,
        signed: bool,
        odds: Odds,
        sides: [Label<'ctx>; 2],
    ) {
        let (pairs, mut predicate) = self.limb_pairs(a, b, signed);
        let (&(left_low, right_low), mut high) = pairs.split_last().expect("there is a limb");
        let unless = |odds: Odds, side: usize| match (odds, side) {
            (Odds::Rare, 0) | (Odds::Usual, 1) => Odds::Rare,
            _ => Odds::Even,
        };
        while let Some(&(left, right)) = high.first() {
            let run = |is_zero: fn(&(Int<'ctx>, Int<'ctx>)) -> bool| {
                high.iter().take_while(|pair| is_zero(pair)).count()
            };
            let (left_zeros, right_zeros) = (run(|pair| pair.0.is_null()), run(|pair| pair.1.is_null()));
            let mut done = 1;
            if predicate == IntPredicate::ULT && left_zeros + right_zeros > 0 {
                done = left_zeros.max(right_zeros);
                let side = usize::from(right_zeros > left_zeros);
                let others = high[..done].iter().map(|pair| if side == 0 { pair.1 } else { pair.0 });
                self.leave_if(self.is_nonzero(self.any(others)), unless(odds, side), sides[side]);
            } else {
                let decide =
                    self.aside("", || self.branch(self.compare(predicate, left, right), odds, sides));
                self.leave_if(self.compare(IntPredicate::NE, left, right), Odds::Even, decide);
            }
            (high, predicate) = (&high[done..], IntPredicate::ULT);
        }
        self.branch(self.compare(predicate, left_low, right_low), odds, sides);
    }

    /// Goes to the first side if the words are equal.
    pub fn branch_if_equal(&self, a: &Word<'ctx>, b: &Word<'ctx>, odds: Odds, sides: [Label<'ctx>; 2]) {
        let (pairs, _) = self.limb_pairs(a, b, false);
        let (zeros, mut others): (Vec<_>, Vec<_>) =
            pairs.into_iter().rev().partition(|pair| pair.0.is_null() || pair.1.is_null());
        others.extend((!zeros.is_empty()).then(|| {
            let any = self.any(zeros.iter().flat_map(|pair| [pair.0, pair.1]));
            (any, self.like(any, 0))
        }));
        let (left, right) = others.pop().expect("there is a limb");
        for (left, right) in others {
            self.leave_if(
                self.compare(IntPredicate::NE, left, right),
                if odds == Odds::Usual { Odds::Rare } else { Odds::Even },
                sides[1],
            );
        }
        self.branch(self.compare(IntPredicate::EQ, left, right), odds, sides);
    }

    /// Goes to the first side unless the word is zero.
    pub fn branch_if_nonzero(&self, word: &Word<'ctx>, odds: Odds, sides: [Label<'ctx>; 2]) {
        // The low limb usually settles it.
        if odds != Odds::Rare && word.bits() > 2 * self.xlen && word.fact.trailing_zeros() == 0 {
            let limbs = self.split(word.int);
            self.leave_if(self.is_nonzero(limbs[0]), Odds::Usual, sides[0]);
            return self.branch(self.is_nonzero(self.any(limbs[1..].iter().copied())), Odds::Rare, sides);
        }
        let is_set = if word.bits() == 1 {
            word.int
        } else {
            self.compare(IntPredicate::NE, word.int, self.number(U256::ZERO, word.bits()))
        };
        self.branch(is_set, odds, sides);
    }
}
