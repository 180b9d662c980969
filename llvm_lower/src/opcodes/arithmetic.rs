//! ADD to EXP. A sum or product needs only as many limbs of its operands as its result has.

use evm2llvm_frontend::facts::Fact;
use evm2llvm_frontend::opcode::{ADD, ADDMOD, DIV, EXP, MOD, MUL, MULMOD, SDIV, SMOD, SUB};
use evm2llvm_runtime::U256;
use evm2llvm_runtime::abi::Helper;
use inkwell::IntPredicate;

use crate::emit::{Emitter, Int, Odds, Word};

impl<'ctx> Emitter<'ctx> {
    /// The low `bits` of the result.
    pub(super) fn arithmetic(&self, opcode: u8, args: &[Word<'ctx>], bits: u32) -> Int<'ctx> {
        let operand = |index: usize| self.fit(&args[index], bits.max(self.xlen));
        let through = |helper: Helper| {
            self.helper(helper, args, &[]);
            self.result(bits)
        };
        let is_short = args.iter().all(|arg| arg.fits(self.xlen));
        // With a bit to spare, the lowest number divided by -1 does not overflow.
        let is_short_signed = args.iter().all(|arg| arg.fact.signed_bits() < self.xlen as usize);
        match opcode {
            ADD if let Some(addend) = args[1].fact.constant().filter(|addend| addend.bit(255)) => {
                self.sum(operand(0), &self.constant(addend.wrapping_neg()), SUB)
            }
            ADD if args[0].int == args[1].int && args[0].signed == args[1].signed => {
                self.shl(operand(0), self.like(operand(0), 1))
            }
            ADD if args[0].fits(self.xlen) => self.sum(operand(1), &args[0], ADD),
            ADD | SUB => self.sum(operand(0), &args[1], opcode),
            MUL => {
                self.foresee_product(bits, args);
                self.mul(operand(0), operand(1))
            }
            DIV if is_short => self.divide_limbs(args, Self::udiv, "divu"),
            MOD if is_short => self.divide_limbs(args, Self::urem, "remu"),
            MOD if args[1].fact.constant().is_some() && args[1].fits(self.xlen) => {
                let narrow = [self.recast(&args[0], Fact::unsigned(self.xlen as usize)), args[1]];
                self.choose(
                    self.is_zero(self.low_and_rest(&args[0]).1),
                    Odds::Usual,
                    || self.resize(self.arithmetic(MOD, &narrow, bits), bits, false),
                    || through(Helper::Mod),
                )
            }
            SDIV if is_short_signed => self.resize(self.divide_limbs(args, Self::sdiv, "div"), bits, true),
            SMOD if is_short_signed => self.resize(self.divide_limbs(args, Self::srem, "rem"), bits, true),
            DIV => through(Helper::Div),
            MOD => through(Helper::Mod),
            SDIV => through(Helper::SignedDiv),
            SMOD => through(Helper::SignedMod),
            ADDMOD => through(Helper::AddMod),
            MULMOD => through(Helper::MulMod),
            EXP => {
                let bytes = self.query(Helper::Exp, args);
                self.charge(self.mul(bytes, self.limb(self.schedule.exponent_byte_gas as i64)));
                self.check_gas();
                self.result(bits)
            }
            _ => unreachable!("not arithmetic"),
        }
    }

    /// Adds or subtracts a term. One of a single limb seldom carries, and then leaves the other limbs alone.
    fn sum(&self, whole: Int<'ctx>, term: &Word<'ctx>, opcode: u8) -> Int<'ctx> {
        let apply = if opcode == ADD { Self::add } else { Self::sub };
        let (bits, limbs) = (whole.get_type().get_bit_width(), self.split(whole));
        self.foresee_sum(bits);
        if !term.fits(self.xlen) || limbs.len() < 3 || whole.is_const() {
            return apply(self, whole, self.fit(term, bits));
        }
        let (term, high) = (self.fit(term, self.xlen), self.join(&limbs[1..]));
        let low = apply(self, limbs[0], term);
        let carries = self.below(if opcode == ADD { low } else { limbs[0] }, term);
        let high = self.choose(carries, Odds::Rare, || apply(self, high, self.like(high, 1)), || high);
        self.join(&[vec![low], self.split(high)].concat())
    }

    fn divide_limbs(
        &self,
        args: &[Word<'ctx>],
        divide: fn(&Self, Int<'ctx>, Int<'ctx>) -> Int<'ctx>,
        mnemonic: &str,
    ) -> Int<'ctx> {
        let (dividend, divisor) = (self.fit(&args[0], self.xlen), self.fit(&args[1], self.xlen));
        // LLVM would avoid the one instruction that this takes, as being slow on real machines.
        if args[1].fact.constant().is_some_and(|word| word.count_ones() > 1) {
            let text = format!("{mnemonic} $0, $1, $2");
            return self.assembly(&text, "=r,r,r", 1, &[dividend, divisor]).expect("it has an output");
        }
        if !args[1].fact.contains(U256::ZERO) {
            return divide(self, dividend, divisor);
        }
        self.choose(self.is_zero(divisor), Odds::Rare, || self.limb(0), || divide(self, dividend, divisor))
    }

    /// Whether `b <= DIV(2^256 - 1, a)`.
    pub fn product_fits(&self, a: &Word<'ctx>, b: &Word<'ctx>) -> Int<'ctx> {
        if let Some(factor) = a.fact.constant() {
            let greatest = self.constant(U256::MAX.checked_div(factor).unwrap_or_default());
            return self.is_zero(self.less(&greatest, b, false));
        }
        let exactly = || self.is_nonzero(self.query(Helper::ProductFits, &[*a, *b]));
        // Split the 256 bits between the two, giving neither more than it can use.
        let own = |word: &Word<'ctx>| self.whole_limbs(word.fact.unsigned_bits());
        let a_bits = own(a).min(128.max(256 - own(b)));
        let high =
            |word: &Word<'ctx>, bits: u32| self.limbs(word, 256).split_off((bits / self.xlen) as usize);
        let excess = self.any(high(a, a_bits).into_iter().chain(high(b, 256 - a_bits)));
        let unless_zero = || {
            if !a.fact.contains(U256::ZERO) {
                return self.number(U256::ONE, 1);
            }
            let low = self.recast(a, Fact::unsigned(a_bits as usize));
            self.choose(
                self.is_zero(low.int),
                Odds::Rare,
                || self.is_zero(b.int),
                || self.number(U256::ONE, 1),
            )
        };
        if excess.is_null() {
            return unless_zero();
        }
        self.choose(self.compare(IntPredicate::NE, excess, self.limb(0)), Odds::Rare, exactly, unless_zero)
    }
}
