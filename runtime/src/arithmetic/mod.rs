//! The EVM's costly arithmetic, by operand width. Each function leaves its result in its first operand.
//!
//! ruint's own routines are tuned for a CPU on which dividing is slow and a carry is free. A zkVM is the
//! other way round, so these work on the machine's limbs, and serve ruint's type.

mod division;
pub mod limbs;
#[cfg(test)]
mod tests;

use crate::U256;
use division::divide;
use limbs::{LIMBS, Limb, add, limbs, limbs_mut, multiply, significant, subtract};

/// `==` without the call to `memcmp` that it becomes on RISC-V.
#[inline(always)]
pub fn limbs_equal(left: &[u64; 4], right: &[u64; 4]) -> bool {
    left[0] == right[0] && left[1] == right[1] && left[2] == right[2] && left[3] == right[3]
}

/// `is_zero` without the call to `memcmp` that it becomes on RISC-V.
#[inline(always)]
pub fn is_zero(word: &U256) -> bool {
    limbs(word).iter().fold(0, |all, limb| all | limb) == 0
}

#[inline]
pub fn div(dividend: &mut U256, divisor: &U256) {
    divide::<true, LIMBS>(limbs_mut(dividend), limbs(divisor));
}

#[inline]
pub fn rem(dividend: &mut U256, divisor: &U256) {
    divide::<false, LIMBS>(limbs_mut(dividend), limbs(divisor));
}

fn negate(word: &mut U256) {
    let mut negated = [0; LIMBS];
    subtract(&mut negated, limbs(word));
    *limbs_mut(word) = negated;
}

/// Makes `word` its magnitude, and returns whether it was negative.
#[inline(always)]
fn take_sign(word: &mut U256) -> bool {
    let negative = word.bit(255);
    if negative {
        negate(word);
    }
    negative
}

/// Leaves `divisor` as its magnitude.
#[inline]
pub fn signed_div(dividend: &mut U256, divisor: &mut U256) {
    let negative = take_sign(dividend) != take_sign(divisor);
    div(dividend, divisor);
    if negative {
        negate(dividend);
    }
}

/// Leaves `divisor` as its magnitude.
#[inline]
pub fn signed_rem(dividend: &mut U256, divisor: &mut U256) {
    let negative = take_sign(dividend);
    take_sign(divisor);
    rem(dividend, divisor);
    if negative {
        negate(dividend);
    }
}

#[inline(always)]
fn reduce_into<const N: usize>(result: &mut U256, mut number: [Limb; N], modulus: &U256) {
    divide::<false, N>(&mut number, limbs(modulus));
    *limbs_mut(result) = core::array::from_fn(|index| number[index]);
}

#[inline]
pub fn add_mod(left: &mut U256, right: &U256, modulus: &U256) {
    let mut sum = *limbs(left);
    let carry = add(&mut sum, limbs(right));
    // Operands are mostly reduced already, so that the sum is less than twice the modulus.
    let (top, modulus_top) = (sum[LIMBS - 1], limbs(modulus)[LIMBS - 1]);
    if !carry && top < modulus_top {
        *limbs_mut(left) = sum;
        return;
    }
    let mut reduced = sum;
    if subtract(&mut reduced, limbs(modulus)) == carry && reduced[LIMBS - 1] < modulus_top {
        *limbs_mut(left) = reduced;
        return;
    }
    let whole: [Limb; LIMBS + 1] =
        core::array::from_fn(|index| sum.get(index).copied().unwrap_or(carry.into()));
    reduce_into(left, whole, modulus);
}

#[inline]
pub fn mul_mod(left: &mut U256, right: &U256, modulus: &U256) {
    let product: [Limb; 2 * LIMBS] = multiply(limbs(left), limbs(right));
    if limbs(modulus).iter().fold(Limb::MAX, |all, limb| all & limb) != Limb::MAX {
        return reduce_into(left, product, modulus);
    }
    // Full-precision multiplication finds its high half by reducing modulo 2^256 - 1, where 2^256 is 1.
    let mut sum: [Limb; LIMBS] = core::array::from_fn(|index| product[index]);
    if add(&mut sum, &core::array::from_fn(|index| product[LIMBS + index])) {
        add(&mut sum, limbs(&U256::ONE));
    }
    *limbs_mut(left) = if sum.iter().all(|&limb| limb == Limb::MAX) { [0; LIMBS] } else { sum };
}

/// Whether the product of two words fits a word.
#[inline]
pub fn product_fits(left: &U256, right: &U256) -> bool {
    let (left, right) = (limbs(left), limbs(right));
    let product_limbs = significant(left) + significant(right);
    product_limbs <= LIMBS || product_limbs == LIMBS + 1 && multiply::<{ LIMBS + 1 }>(left, right)[LIMBS] == 0
}

pub fn leading_zeros(word: &U256) -> usize {
    let word = limbs(word);
    match significant(word) {
        0 => 256,
        len => (LIMBS - len) * Limb::BITS as usize + limbs::leading_zeros(word[len - 1]) as usize,
    }
}

/// Returns the number of bytes in `exponent`.
#[inline]
pub fn exp(base: &mut U256, exponent: &U256) -> usize {
    let bits = 256 - leading_zeros(exponent);
    let factor = *limbs(base);
    let low = factor[0];
    let is_small = significant(&factor) <= 1;
    if bits == 0 {
        *base = U256::ONE;
    } else if low.is_multiple_of(2) && bits > 8 {
        *base = U256::ZERO;
    } else if is_small && low.is_power_of_two() {
        let shift = (Limb::BITS - 1 - limbs::leading_zeros(low)) as usize * (limbs(exponent)[0] & 0xff);
        *base = U256::ZERO;
        if let Some(limb) = limbs_mut(base).get_mut(shift / Limb::BITS as usize) {
            *limb = 1 << (shift % Limb::BITS as usize);
        }
    } else if let Some(power) =
        (is_small && bits <= 6).then(|| low.checked_pow(limbs(exponent)[0] as u32)).flatten()
    {
        *base = U256::from(power);
    } else {
        *limbs_mut(base) =
            if bits <= 4 { power::<1>(factor, exponent, bits) } else { power::<2>(factor, exponent, bits) };
    }
    bits.div_ceil(8)
}

/// Takes the exponent, which has `bits` bits and is not zero, in digits of one or two bits.
#[inline(always)]
fn power<const WIDTH: usize>(base: [Limb; LIMBS], exponent: &U256, bits: usize) -> [Limb; LIMBS] {
    const BITS: usize = Limb::BITS as usize;
    let digit = |index: usize| {
        limbs(exponent)[index * WIDTH / BITS % LIMBS] >> (index * WIDTH % BITS) & ((1 << WIDTH) - 1)
    };
    let mut powers = [base; 4];
    for index in 2..1 << WIDTH {
        powers[index] = multiply(&powers[index - 1], &base);
    }
    let top = (bits - 1) / WIDTH;
    let mut power = powers[digit(top)];
    for index in (0..top).rev() {
        (0..WIDTH).for_each(|_| power = limbs::square(&power));
        if digit(index) != 0 {
            power = multiply(&power, &powers[digit(index)]);
        }
    }
    power
}
