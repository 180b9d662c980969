//! The arithmetic that a guest can take over.
//!
//! A Cargo feature sends each operation to a symbol that the guest must then define. Without it the
//! portable routine is called directly, so the choice costs nothing when a guest runs. Words are four
//! little-endian 64-bit limbs, aligned to 8, and the result replaces the first.
//!
//! | Feature | Symbol | Used by |
//! |---|---|---|
//! | `guest-mul-mod` | `evm2llvm_mul_mod(words[3])` | MULMOD |
//! | `guest-division` | `evm2llvm_divide(word, divisor)`, `evm2llvm_remainder(word, divisor)` | DIV, MOD, SDIV, SMOD |
//! | `guest-multiply` | `evm2llvm_multiply(word, factor)`, which wraps | EXP |
//!
//! A modulus or divisor is never zero, and operands never overlap. MUL is always in line.

use crate::U256;
use crate::arithmetic::{self, is_zero};

unsafe extern "C" {
    safe fn evm2llvm_mul_mod(left_right_modulus: &mut [U256; 3]);
    safe fn evm2llvm_divide(dividend: &mut U256, divisor: &U256);
    safe fn evm2llvm_remainder(dividend: &mut U256, divisor: &U256);
    safe fn evm2llvm_multiply(left: &mut U256, right: &U256);
}

const ON_RISCV: bool = cfg!(any(target_arch = "riscv32", target_arch = "riscv64"));
const GUEST_MUL_MOD: bool = ON_RISCV && cfg!(feature = "guest-mul-mod");
const GUEST_DIVISION: bool = ON_RISCV && cfg!(feature = "guest-division");
const GUEST_MULTIPLY: bool = ON_RISCV && cfg!(feature = "guest-multiply");

/// The EVM's MULMOD of the three words, left in the first.
#[inline(always)]
pub fn mul_mod(words: &mut [U256; 3]) {
    if !GUEST_MUL_MOD {
        let [left, right, modulus] = words;
        arithmetic::mul_mod(left, right, modulus);
    } else if is_zero(&words[2]) {
        // Accelerators disagree on this case: SP1's takes the modulus to be 2^256.
        words[0] = U256::ZERO;
    } else {
        evm2llvm_mul_mod(words);
    }
}

macro_rules! division {
    ($unsigned:ident, $signed:ident, $symbol:ident, takes_sign_of_divisor: $takes_sign_of_divisor:literal) => {
        #[inline(always)]
        pub(crate) fn $unsigned(dividend: &mut U256, divisor: &U256) {
            if GUEST_DIVISION {
                unsigned_division(dividend, divisor, |dividend, divisor| $symbol(dividend, divisor));
            } else {
                arithmetic::$unsigned(dividend, divisor);
            }
        }

        #[inline(always)]
        pub(crate) fn $signed(dividend: &mut U256, divisor: &mut U256) {
            if GUEST_DIVISION {
                signed_division(dividend, divisor, $takes_sign_of_divisor, $unsigned);
            } else {
                arithmetic::$signed(dividend, divisor);
            }
        }
    };
}

division!(div, signed_div, evm2llvm_divide, takes_sign_of_divisor: true);
division!(rem, signed_rem, evm2llvm_remainder, takes_sign_of_divisor: false);

/// Returns the number of bytes in `exponent`.
#[inline(always)]
pub(crate) fn exp(base: &mut U256, exponent: &U256) -> usize {
    // The portable routine has short cuts for the usual powers, which are small.
    if GUEST_MULTIPLY && exponent.bit_len() > 8 && base.bit(0) {
        power(base, exponent, |left, right| evm2llvm_multiply(left, right));
        exponent.byte_len()
    } else {
        arithmetic::exp(base, exponent)
    }
}

#[inline(always)]
fn unsigned_division(dividend: &mut U256, divisor: &U256, divide: impl Fn(&mut U256, &U256)) {
    if is_zero(divisor) { *dividend = U256::ZERO } else { divide(dividend, divisor) }
}

#[inline(always)]
fn signed_division(
    dividend: &mut U256,
    divisor: &U256,
    takes_sign_of_divisor: bool,
    divide: impl Fn(&mut U256, &U256),
) {
    let negated_if = |negate: bool, word: &U256| if negate { word.wrapping_neg() } else { *word };
    let is_negative = dividend.bit(255) != (takes_sign_of_divisor && divisor.bit(255));
    let mut magnitude = negated_if(dividend.bit(255), dividend);
    divide(&mut magnitude, &negated_if(divisor.bit(255), divisor));
    *dividend = negated_if(is_negative, &magnitude);
}

/// `exponent` must not be zero.
#[inline(always)]
fn power(base: &mut U256, exponent: &U256, multiply: impl Fn(&mut U256, &U256)) {
    let factor = *base;
    for bit in (0..exponent.bit_len() - 1).rev() {
        multiply(base, &{ *base });
        if exponent.bit(bit) {
            multiply(base, &factor);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operations_built_on_accelerators_match_the_portable_ones() {
        let divide = |word: &mut U256, by: &U256| unsigned_division(word, by, |word, by| *word /= by);
        let remainder = |word: &mut U256, by: &U256| unsigned_division(word, by, |word, by| *word %= by);
        let magnitudes = [U256::ZERO, U256::ONE, U256::from(7), U256::MAX / U256::from(5), U256::ONE << 255];
        let words = magnitudes.map(|word: U256| [word, word.wrapping_neg()]).concat();
        for (&left, &right) in words.iter().flat_map(|left| words.iter().map(move |right| (left, right))) {
            let (mut ours, mut portable) = ([left; 3], [left; 3]);
            signed_division(&mut ours[0], &right, true, divide);
            arithmetic::signed_div(&mut portable[0], &mut { right });
            signed_division(&mut ours[1], &right, false, remainder);
            arithmetic::signed_rem(&mut portable[1], &mut { right });
            power(&mut ours[2], &right.max(U256::ONE), |word, by| *word *= by);
            arithmetic::exp(&mut portable[2], &right.max(U256::ONE));
            assert_eq!(ours, portable, "{left} and {right}");
        }
    }
}
