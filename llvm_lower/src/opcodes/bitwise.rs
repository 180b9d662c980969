//! Logic, shifts and the opcodes that pick bits out.

use evm2llvm_frontend::opcode::{AND, BYTE, CLZ, NOT, OR, SAR, SHL, SHR, SIGNEXTEND, XOR};
use evm2llvm_runtime::abi::Helper;

use crate::emit::{Emitter, Int, Odds, Word, field};

impl<'ctx> Emitter<'ctx> {
    /// The low `bits` of the result, or all of it that is not zero.
    pub(super) fn bitwise(&self, opcode: u8, args: &[Word<'ctx>], bits: u32) -> Int<'ctx> {
        let operand = |index: usize| self.fit(&args[index], bits);
        match opcode {
            AND => self.and(operand(0), operand(1)),
            OR => self.or(operand(0), operand(1)),
            XOR => self.xor(operand(0), operand(1)),
            NOT => self.xor(operand(0), self.int_type(bits).const_all_ones()),
            SHL if bits == 256 && args[1].fits(self.xlen) && args[0].fact.constant().is_none() => {
                self.shift_limb_left(&args[0], self.fit(&args[1], self.xlen))
            }
            SHL => self.shift(&args[0], self.fit(&args[1], bits.max(self.xlen)), Self::shl),
            SHR => self.shift_right(&args[0], &args[1], bits),
            SAR => {
                let value = self.fit(&args[1], self.whole_limbs(args[1].fact.signed_bits()));
                let last = value.get_type().get_bit_width() - 1;
                self.resize(
                    self.ashr(value, self.resize(self.at_most(&args[0], last), last + 1, false)),
                    bits,
                    true,
                )
            }
            SIGNEXTEND => self.sign_extend(&args[0], &args[1], bits),
            BYTE => self.byte(&args[0], &args[1]),
            CLZ => self.query(Helper::LeadingZeros, args),
            _ => unreachable!("not bitwise"),
        }
    }

    /// The lesser of a word and a limit, as a register.
    fn at_most(&self, word: &Word<'ctx>, limit: u32) -> Int<'ctx> {
        let (value, limit_limb) = (self.saturate(word), self.limb(limit.into()));
        if word.fact.is_below(u64::from(limit) + 1) {
            value
        } else {
            self.select(self.below(value, limit_limb), value, limit_limb)
        }
    }

    /// What `within` makes of a word that is below `limit`, given as a register; otherwise zero.
    fn zero_unless_below(
        &self,
        word: &Word<'ctx>,
        limit: u32,
        bits: u32,
        within: impl FnOnce(Int<'ctx>) -> Int<'ctx>,
    ) -> Int<'ctx> {
        let value = self.saturate(word);
        if word.fact.is_below(limit.into()) {
            return within(value);
        }
        self.choose(
            self.below(value, self.limb(limit.into())),
            Odds::Usual,
            || within(value),
            || self.int_type(bits).const_zero(),
        )
    }

    fn shift(
        &self,
        count: &Word<'ctx>,
        value: Int<'ctx>,
        shift: fn(&Self, Int<'ctx>, Int<'ctx>) -> Int<'ctx>,
    ) -> Int<'ctx> {
        let bits = value.get_type().get_bit_width();
        self.zero_unless_below(count, bits, bits, |count| shift(self, value, self.resize(count, bits, false)))
    }

    /// Shifts within two limbs, and lets memory move those to their place.
    fn shift_limb_left(&self, count: &Word<'ctx>, value: Int<'ctx>) -> Int<'ctx> {
        self.zero_unless_below(count, 256, 256, |count| {
            let last_bit = self.limb(i64::from(self.xlen) - 1);
            let within = self.and(count, last_bit);
            let high = self.lshr(self.lshr(value, self.limb(1)), self.xor(within, last_bit));
            let scratch = self.frame(field!(operands));
            self.store(scratch, self.int_type(256).const_zero());
            let place = self.advance(scratch, self.lshr(self.xor(count, within), self.limb(3)));
            self.store(place, self.join(&[self.shl(value, within), high]));
            self.load(scratch, 256)
        })
    }

    fn shift_right(&self, count: &Word<'ctx>, value: &Word<'ctx>, bits: u32) -> Int<'ctx> {
        let Some(table) =
            value.fact.constant().filter(|_| !value.fits(self.xlen) && count.fact.trailing_zeros() >= 4)
        else {
            return self.shift(
                count,
                self.fit(value, self.whole_limbs(value.fact.unsigned_bits())),
                Self::lshr,
            );
        };
        // Fields of a constant are picked out as from an array, of which LLVM loads only what is used.
        let alignment = 1 << (count.fact.trailing_zeros() - 3).min(3);
        let table = self.constant_bytes("fields", &[table.to_le_bytes(), [0; 32]].concat(), alignment);
        let start = self.lshr(self.at_most(count, 256), self.limb(3));
        self.load_aligned(self.advance(table, start), bits.max(self.xlen), alignment)
    }

    fn sign_extend(&self, index: &Word<'ctx>, value: &Word<'ctx>, bits: u32) -> Int<'ctx> {
        if let Some(index) = index.fact.constant() {
            return self.resize(self.fit(value, 8 * index.saturating_to::<u32>().min(31) + 8), bits, true);
        }
        // Extends within the limb that holds the sign, and then over the limbs above, by way of memory.
        let (scratch, limb_bytes) = (self.frame(field!(operands)), i64::from(self.limb_bytes()));
        let index = self.at_most(index, 31);
        self.store(scratch, self.fit(value, 256));
        let place = self.advance(scratch, self.and(index, self.limb(-limb_bytes)));
        let unused =
            self.shl(self.and(self.xor(index, self.limb(-1)), self.limb(limb_bytes - 1)), self.limb(3));
        let limb = self.ashr(self.shl(self.load(place, self.xlen), unused), unused);
        self.store(place, self.resize(limb, 256, true));
        self.load_bits(scratch, bits)
    }

    fn byte(&self, index: &Word<'ctx>, value: &Word<'ctx>) -> Int<'ctx> {
        if let Some(index) = index.fact.constant().and_then(|index| 31u8.checked_sub(index.saturating_to())) {
            let whole = self.fit(value, 256);
            return self.resize(self.lshr(whole, self.like(whole, 8 * i64::from(index))), 8, false);
        }
        self.zero_unless_below(index, 32, self.xlen, |index| {
            let bytes = value
                .fact
                .constant()
                .map(|word| self.constant_bytes("bytes", word.as_le_slice(), 1))
                .unwrap_or_else(|| {
                    self.store(self.frame(field!(operands)), self.fit(value, 256));
                    self.frame(field!(operands))
                });
            self.load_byte(self.advance(bytes, self.sub(self.limb(31), index)))
        })
    }
}
