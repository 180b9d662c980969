//! What is known of one word.

use evm2llvm_runtime::U256;

use crate::evaluate::{SIGN, low_mask};

/// The word lies in `low..=high`, counted upwards modulo 2^256, and has no bit outside `bits`.
///
/// Since the range may wrap, it describes small signed numbers as well as small unsigned ones, and adding
/// a constant loses nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact {
    low: U256,
    high: U256,
    bits: U256,
}

impl Default for Fact {
    fn default() -> Self {
        Self::ANY
    }
}

/// The bounds, as powers of two, to which a growing range jumps.
const WIDENING_STEPS: [usize; 9] = [8, 28, 31, 32, 63, 64, 128, 160, 192];

impl Fact {
    pub const ANY: Self = Self { low: U256::ZERO, high: U256::MAX, bits: U256::MAX };
    pub const BOOLEAN: Self = Self { low: U256::ZERO, high: U256::ONE, bits: U256::ONE };

    pub const fn exactly(word: U256) -> Self {
        Self { low: word, high: word, bits: word }
    }

    pub fn between(low: U256, high: U256) -> Self {
        Self { low, high, bits: U256::MAX }.tightened()
    }

    pub fn unsigned(bits: usize) -> Self {
        Self::between(U256::ZERO, low_mask(bits))
    }

    pub fn signed(bits: usize) -> Self {
        Self::between(!low_mask(bits - 1), low_mask(bits - 1))
    }

    /// The same, knowing too that no bit outside `bits` is set.
    pub fn masked(self, bits: U256) -> Self {
        Self { bits: self.bits & bits, ..self }.tightened()
    }

    /// Lets the range and the bits each improve the other.
    fn tightened(mut self) -> Self {
        if self.low > self.high && self.low > self.bits {
            self.low = U256::ZERO;
        } else if self.low > self.high && self.high.wrapping_add(U256::ONE) == self.low {
            (self.low, self.high) = (U256::ZERO, U256::MAX);
        }
        if self.low <= self.high {
            self.bits &= low_mask(self.high.bit_len());
            self.high = self.high.min(self.bits).max(self.low);
            if self.low == self.high {
                self.bits = self.low;
            }
        }
        self
    }

    pub fn constant(&self) -> Option<U256> {
        (self.low == self.high).then_some(self.low)
    }

    /// The range's first word, and how far it goes on from there.
    pub fn range(&self) -> (U256, U256) {
        (self.low, self.high.wrapping_sub(self.low))
    }

    fn span(&self) -> U256 {
        self.range().1
    }

    /// The bits that may be set.
    pub fn bits(&self) -> U256 {
        self.bits
    }

    pub fn min(&self) -> U256 {
        if self.low <= self.high { self.low } else { U256::ZERO }
    }

    pub fn max(&self) -> U256 {
        if self.low <= self.high { self.high } else { self.bits }
    }

    pub fn is_below(&self, limit: u64) -> bool {
        self.max() < U256::from(limit)
    }

    pub fn is_boolean(&self) -> bool {
        self.is_below(2)
    }

    pub fn contains(&self, word: U256) -> bool {
        word.wrapping_sub(self.low) <= self.span() && (word & !self.bits).is_zero()
    }

    /// How many low bits are certainly zero.
    pub fn trailing_zeros(&self) -> usize {
        self.bits.trailing_zeros()
    }

    /// The range of the word with its top bit turned over, in which signed order is unsigned order.
    pub fn biased(&self) -> Self {
        Self::between(self.low ^ SIGN, self.high ^ SIGN)
    }

    /// The fewest bits from which the word can be extended by zeros.
    pub fn unsigned_bits(&self) -> usize {
        self.max().bit_len()
    }

    /// The fewest bits from which the word can be extended by its sign.
    pub fn signed_bits(&self) -> usize {
        let magnitude = |word: U256| if word.bit(255) { (!word).bit_len() } else { word.bit_len() };
        if self.low ^ SIGN <= self.high ^ SIGN {
            magnitude(self.low).max(magnitude(self.high)) + 1
        } else {
            256
        }
    }

    fn narrower(self, other: Self) -> Self {
        if other.span() < self.span() { other } else { self }
    }

    /// What is known of a word of which one fact or the other holds.
    pub fn join(&self, other: &Self) -> Self {
        let hull = |a: &Self, b: &Self| Self::between(a.min().min(b.min()), a.max().max(b.max()));
        let mut range = hull(self, other);
        if range.high.bit(255) {
            range = range.narrower(hull(&self.biased(), &other.biased()).biased());
        }
        range.masked(self.bits | other.bits)
    }

    /// What is known of a word of which both facts hold. If there is no such word, either will do.
    pub fn meet(&self, other: &Self) -> Self {
        // Counted from the start of the other range, which then does not wrap.
        let (low, high, limit) =
            (self.low.wrapping_sub(other.low), self.high.wrapping_sub(other.low), other.span());
        let piece =
            |low: U256, high: U256| Self::between(low.wrapping_add(other.low), high.wrapping_add(other.low));
        let range = match (low <= high, low <= limit) {
            (true, true) => piece(low, high.min(limit)),
            (true, false) => *self,
            (false, true) => self.narrower(*other),
            (false, false) => piece(U256::ZERO, high.min(limit)),
        };
        range.masked(self.bits & other.bits)
    }

    /// The same without `word`, where that is at an end of the range.
    pub fn without(&self, word: U256) -> Self {
        match *self {
            _ if self.low == self.high => *self,
            Self { low, .. } if low == word => Self { low: low.wrapping_add(U256::ONE), ..*self }.tightened(),
            Self { high, .. } if high == word => {
                Self { high: high.wrapping_sub(U256::ONE), ..*self }.tightened()
            }
            _ => *self,
        }
    }

    /// A fact that covers `next`, which covers this one, and that can grow only a few more times.
    pub fn widened(&self, next: &Self) -> Self {
        let step = |bits: usize| WIDENING_STEPS.into_iter().find(|&step| step >= bits).unwrap_or(256);
        let range = if next.signed_bits() < next.unsigned_bits() {
            Self::signed(step(next.signed_bits()))
        } else {
            let low = if next.min() == self.min() { next.min() } else { U256::ZERO };
            Self::between(
                low,
                if next.max() == self.max() { next.max() } else { low_mask(step(next.unsigned_bits())) },
            )
        };
        range.masked(U256::MAX << next.trailing_zeros())
    }

    pub fn add(&self, other: &Self) -> Self {
        let range = match self.span().checked_add(other.span()) {
            Some(_) => Self::between(self.low.wrapping_add(other.low), self.high.wrapping_add(other.high)),
            None => Self::ANY,
        };
        range.masked(U256::MAX << self.trailing_zeros().min(other.trailing_zeros()))
    }

    pub fn negated(&self) -> Self {
        Self::between(self.high.wrapping_neg(), self.low.wrapping_neg())
            .masked(U256::MAX << self.trailing_zeros())
    }
}
