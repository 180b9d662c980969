//! EVM words as integers of no more limbs than their facts need.

use evm2llvm_frontend::facts::Fact;
use evm2llvm_runtime::U256;

use super::{Emitter, Int, Pointer};

/// How a word is held: as its low `bits`, which extend to the rest with zeros or with their sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Width {
    pub bits: u32,
    pub signed: bool,
}

/// A word whose integer has the [`Width`] of its fact.
#[derive(Clone, Copy, Debug)]
pub struct Word<'ctx> {
    pub int: Int<'ctx>,
    pub signed: bool,
    pub fact: Fact,
}

impl Word<'_> {
    pub fn bits(&self) -> u32 {
        self.int.get_type().get_bit_width()
    }

    /// Whether it is certainly below `2^bits`.
    pub fn fits(&self, bits: u32) -> bool {
        self.fact.unsigned_bits() <= bits as usize
    }
}

impl<'ctx> Emitter<'ctx> {
    /// Rounds a number of bits up to whole registers.
    pub fn whole_limbs(&self, bits: usize) -> u32 {
        (bits.max(1) as u32).next_multiple_of(self.xlen)
    }

    pub fn width(&self, fact: &Fact) -> Width {
        let (unsigned, signed) =
            (self.whole_limbs(fact.unsigned_bits()), self.whole_limbs(fact.signed_bits()));
        match () {
            () if fact.is_boolean() => Width { bits: 1, signed: false },
            () if signed < unsigned => Width { bits: signed, signed: true },
            () => Width { bits: unsigned, signed: false },
        }
    }

    /// The word of which `int` is the low bits, or all the bits that are not zero.
    pub fn word(&self, int: Int<'ctx>, fact: Fact) -> Word<'ctx> {
        let Width { bits, signed } = self.width(&fact);
        let int =
            fact.constant().map_or_else(|| self.resize(int, bits, false), |word| self.number(word, bits));
        Word { int, signed, fact }
    }

    pub fn constant(&self, word: U256) -> Word<'ctx> {
        self.word(self.limb(0), Fact::exactly(word))
    }

    /// The same word, under another fact that holds of it.
    pub fn recast(&self, word: &Word<'ctx>, fact: Fact) -> Word<'ctx> {
        self.word(self.fit(word, self.width(&fact).bits), fact)
    }

    /// The low `bits` of a word.
    pub fn fit(&self, word: &Word<'ctx>, bits: u32) -> Int<'ctx> {
        word.fact
            .constant()
            .map_or_else(|| self.resize(word.int, bits, word.signed), |constant| self.number(constant, bits))
    }

    /// The low `bits` of the word at an aligned place.
    pub fn load_bits(&self, pointer: Pointer<'ctx>, bits: u32) -> Int<'ctx> {
        self.resize(self.load(pointer, bits.max(self.xlen)), bits, false)
    }

    pub fn load_word(&self, pointer: Pointer<'ctx>, fact: Fact) -> Word<'ctx> {
        self.word(self.load_bits(pointer, self.width(&fact).bits), fact)
    }

    /// An integer's registers, least significant first.
    pub fn split(&self, int: Int<'ctx>) -> Vec<Int<'ctx>> {
        let limb = |shift: u32| {
            self.resize(
                if shift == 0 { int } else { self.lshr(int, self.like(int, shift.into())) },
                self.xlen,
                false,
            )
        };
        (0..int.get_type().get_bit_width()).step_by(self.xlen as usize).map(limb).collect()
    }

    /// The low `bits` of a word as registers. Those that its fact shows to be zero are constants.
    pub fn limbs(&self, word: &Word<'ctx>, bits: u32) -> Vec<Int<'ctx>> {
        let own = self.split(if word.signed { self.fit(word, bits) } else { word.int });
        let is_zero = |index: u32| ((word.fact.bits() >> (index * self.xlen)) << (256 - self.xlen)).is_zero();
        (0..bits / self.xlen)
            .map(|index| if is_zero(index) { self.limb(0) } else { own[index as usize] })
            .collect()
    }

    /// The integer of these registers, least significant first.
    pub fn join(&self, limbs: &[Int<'ctx>]) -> Int<'ctx> {
        let bits = self.xlen * limbs.len() as u32;
        let wide = limbs.iter().rev().map(|&limb| self.resize(limb, bits, false));
        wide.reduce(|high, low| self.or(self.shl(high, self.like(high, self.xlen.into())), low))
            .expect("there is a limb")
    }

    /// The OR of some registers.
    pub fn any(&self, limbs: impl IntoIterator<Item = Int<'ctx>>) -> Int<'ctx> {
        limbs
            .into_iter()
            .filter(|limb| !limb.is_null())
            .reduce(|all, limb| self.or(all, limb))
            .unwrap_or(self.limb(0))
    }

    /// A word's lowest register, and another that is zero just when the lowest is the whole word.
    pub fn low_and_rest(&self, word: &Word<'ctx>) -> (Int<'ctx>, Int<'ctx>) {
        let limbs = self.limbs(
            word,
            self.whole_limbs(word.bits() as usize + usize::from(word.signed && word.bits() == self.xlen)),
        );
        (limbs[0], self.any(limbs[1..].iter().copied()))
    }

    /// A word as one register, or the greatest that one holds if it does not fit.
    pub fn saturate(&self, word: &Word<'ctx>) -> Int<'ctx> {
        let (low, rest) = self.low_and_rest(word);
        if rest.is_null() { low } else { self.or(low, self.resize(self.is_nonzero(rest), self.xlen, true)) }
    }
}
