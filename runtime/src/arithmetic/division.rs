//! Long division (Knuth's algorithm D), with one copy for each length of divisor so that the running
//! remainder stays in registers.

use super::limbs::{LIMBS, Limb, add, leading_zeros, significant};

const HALF: u32 = Limb::BITS / 2;
const LOW_HALF: Limb = (1 << HALF) - 1;

/// Replaces `number` with its quotient by `divisor`, or else its low `LIMBS` limbs with the remainder.
/// Both are zero for a zero divisor, as in the EVM.
#[inline(always)]
pub fn divide<const QUOTIENT: bool, const N: usize>(number: &mut [Limb; N], divisor: &[Limb; LIMBS]) {
    match significant(divisor) {
        0 => *number = [0; N],
        1 => by_limb::<QUOTIENT, N>(number, divisor[0]),
        2 => by_limbs::<QUOTIENT, N, 2>(number, divisor),
        3 => by_limbs::<QUOTIENT, N, 3>(number, divisor),
        4 => by_limbs::<QUOTIENT, N, 4>(number, divisor),
        #[cfg(target_pointer_width = "32")]
        5 => by_limbs::<QUOTIENT, N, 5>(number, divisor),
        #[cfg(target_pointer_width = "32")]
        6 => by_limbs::<QUOTIENT, N, 6>(number, divisor),
        #[cfg(target_pointer_width = "32")]
        7 => by_limbs::<QUOTIENT, N, 7>(number, divisor),
        _ => by_limbs::<QUOTIENT, N, LIMBS>(number, divisor),
    }
}

/// One half-limb digit of `(high, half) / divisor`, and the remainder.
#[inline(always)]
fn half_digit(high: Limb, half: Limb, divisor: Limb) -> (Limb, Limb) {
    let divisor_high = divisor >> HALF;
    // SAFETY: the divisor's top bit is set.
    unsafe { core::hint::assert_unchecked(divisor_high != 0) };
    let mut digit = high / divisor_high;
    let mut remainder = (high % divisor_high) << HALF | half;
    let excess = digit * (divisor & LOW_HALF);
    // The estimate is too large by at most two.
    if remainder < excess {
        digit -= 1;
        remainder = remainder.wrapping_add(divisor);
        if remainder >= divisor && remainder < excess {
            digit -= 1;
            remainder = remainder.wrapping_add(divisor);
        }
    }
    (digit, remainder.wrapping_sub(excess))
}

/// `(high, low) / divisor` and the remainder, where `high < divisor` and the divisor's top bit is set.
#[inline(always)]
fn two_by_one(high: Limb, low: Limb, divisor: Limb) -> (Limb, Limb) {
    let (upper, remainder) = half_digit(high, low >> HALF, divisor);
    let (lower, remainder) = half_digit(remainder, low & LOW_HALF, divisor);
    (upper << HALF | lower, remainder)
}

/// The bits that `limb << shift` loses.
#[inline(always)]
fn spill(limb: Limb, shift: u32) -> Limb {
    limb >> 1 >> (Limb::BITS - 1 - shift)
}

#[inline(always)]
fn by_limb<const QUOTIENT: bool, const N: usize>(number: &mut [Limb; N], divisor: Limb) {
    let top = significant(number).max(1) - 1;
    // SAFETY: the divisor has one significant limb.
    unsafe { core::hint::assert_unchecked(divisor != 0) };
    let mut remainder = number[top] % divisor;
    number[top] = if QUOTIENT { number[top] / divisor } else { 0 };
    let lower = number[..top].iter_mut().rev();
    if top == 0 {
    } else if divisor <= LOW_HALF {
        for limb in lower {
            let upper = remainder << HALF | *limb >> HALF;
            let lower = (upper % divisor) << HALF | *limb & LOW_HALF;
            *limb = if QUOTIENT { (upper / divisor) << HALF | (lower / divisor) } else { 0 };
            remainder = lower % divisor;
        }
    } else {
        let shift = leading_zeros(divisor);
        remainder <<= shift;
        for limb in lower {
            let digit;
            (digit, remainder) =
                two_by_one(remainder | spill(*limb, shift), *limb << shift, divisor << shift);
            *limb = if QUOTIENT { digit } else { 0 };
        }
        remainder >>= shift;
    }
    if !QUOTIENT {
        number[0] = remainder;
    }
}

/// Brings `low` down into `remainder`, and returns the next digit of the quotient.
#[inline(always)]
fn next_digit<const M: usize>(remainder: &mut [Limb; M], low: Limb, divisor: &[Limb; M]) -> Limb {
    let (top, divisor_top) = (remainder[M - 1], divisor[M - 1]);
    *remainder = core::array::from_fn(|index| if index == 0 { low } else { remainder[index - 1] });
    let next = remainder[M - 1];
    let (mut digit, overflowed);
    if top == 0 && next < divisor_top {
        return 0;
    } else if top < divisor_top {
        (digit, remainder[M - 1]) = two_by_one(top, next, divisor_top);
        overflowed = false;
    } else {
        digit = Limb::MAX;
        (remainder[M - 1], overflowed) = next.overflowing_add(divisor_top);
    }
    let mut owed = 0;
    for index in 0..M - 1 {
        let (product, high) = digit.carrying_mul(divisor[index], owed);
        let borrow;
        (remainder[index], borrow) = remainder[index].overflowing_sub(product);
        owed = high + Limb::from(borrow);
    }
    let borrow;
    (remainder[M - 1], borrow) = remainder[M - 1].overflowing_sub(owed);
    // The estimate is too large by at most two.
    let mut negative = borrow && !overflowed;
    while negative {
        digit -= 1;
        negative = !add(remainder, divisor);
    }
    digit
}

/// Divides by a divisor of exactly `M` limbs, two or more.
#[inline(never)]
fn by_limbs<const QUOTIENT: bool, const N: usize, const M: usize>(
    number: &mut [Limb; N],
    divisor: &[Limb; LIMBS],
) {
    let len = significant(number);
    if len < M || len == M && number[M - 1] < divisor[M - 1] {
        if QUOTIENT {
            *number = [0; N];
        }
        return;
    }
    let shift = leading_zeros(divisor[M - 1]);
    let carried = |index: usize| if index == 0 { 0 } else { spill(divisor[index - 1], shift) };
    let divisor: [Limb; M] = core::array::from_fn(|index| divisor[index] << shift | carried(index));

    // The top `M - 1` limbs are less than the divisor, so they start the remainder.
    let (lower, upper) = number[..len].split_at_mut(len + 1 - M);
    let mut remainder: [Limb; M] = core::array::from_fn(|index| {
        let own = if index < M - 1 { upper[index] << shift } else { 0 };
        own | if index == 0 { 0 } else { spill(upper[index - 1], shift) }
    });
    if QUOTIENT {
        upper[..M - 1].fill(0);
    }
    for limb in lower.iter_mut().rev() {
        // The low `shift` bits of the remainder are zero, as they are in the divisor.
        remainder[0] |= spill(*limb, shift);
        let digit = next_digit(&mut remainder, *limb << shift, &divisor);
        if QUOTIENT {
            *limb = digit;
        }
    }
    if !QUOTIENT {
        let limb = |index: usize| remainder.get(index).copied().unwrap_or(0);
        for (index, out) in number[..LIMBS].iter_mut().enumerate() {
            *out = limb(index) >> shift | limb(index + 1) << 1 << (Limb::BITS - 1 - shift);
        }
    }
}
