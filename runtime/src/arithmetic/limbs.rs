//! Numbers as arrays of machine words, least significant first.

use crate::U256;

pub type Limb = usize;

pub const LIMBS: usize = 32 / size_of::<Limb>();

const _: () = assert!(cfg!(target_endian = "little"));

#[inline(always)]
pub fn limbs(word: &U256) -> &[Limb; LIMBS] {
    // SAFETY: on a little-endian machine both are the same 32 bytes, and `u64` is aligned no less.
    unsafe { &*core::ptr::from_ref(word).cast() }
}

#[inline(always)]
pub fn limbs_mut(word: &mut U256) -> &mut [Limb; LIMBS] {
    // SAFETY: as for `limbs`, and every bit pattern is a `U256`.
    unsafe { &mut *core::ptr::from_mut(word).cast() }
}

/// The number of limbs up to the highest that is not zero.
#[inline(always)]
pub fn significant<const N: usize>(number: &[Limb; N]) -> usize {
    number.iter().rposition(|&limb| limb != 0).map_or(0, |index| index + 1)
}

/// The leading zero bits of a limb that is not zero, in half the instructions of LLVM's sequence.
#[inline(always)]
pub fn leading_zeros(mut limb: Limb) -> u32 {
    static OF_BYTE: [u8; 256] = {
        let mut table = [0; 256];
        let mut byte = 0;
        while byte < 256 {
            table[byte] = (byte as u8).leading_zeros() as u8;
            byte += 1;
        }
        table
    };
    let mut zeros = Limb::BITS - 8;
    for step in [32, 16, 8] {
        if let Some(high @ 1..) = limb.checked_shr(step) {
            limb = high;
            zeros -= step;
        }
    }
    zeros + u32::from(OF_BYTE[limb & 0xff])
}

/// Returns the carry.
#[inline(always)]
pub fn add<const N: usize>(sum: &mut [Limb; N], addend: &[Limb; N]) -> bool {
    let mut carry = false;
    for index in 0..N {
        (sum[index], carry) = sum[index].carrying_add(addend[index], carry);
    }
    carry
}

/// Returns the borrow.
#[inline(always)]
pub fn subtract<const N: usize>(difference: &mut [Limb; N], subtrahend: &[Limb; N]) -> bool {
    let mut borrow = false;
    for index in 0..N {
        (difference[index], borrow) = difference[index].borrowing_sub(subtrahend[index], borrow);
    }
    borrow
}

/// The low `N` limbs of the product. Zero limbs of `left` cost next to nothing.
#[inline(always)]
pub fn multiply<const N: usize>(left: &[Limb; LIMBS], right: &[Limb; LIMBS]) -> [Limb; N] {
    let mut product = [0; N];
    for (row, &factor) in left.iter().enumerate() {
        if row > 0 && factor == 0 {
            continue;
        }
        let mut carry = 0;
        for column in 0..LIMBS.min(N - row) {
            (product[row + column], carry) =
                factor.carrying_mul_add(right[column], product[row + column], carry);
        }
        if let Some(top) = product.get_mut(row + LIMBS) {
            *top = carry;
        }
    }
    product
}

/// The low half of the square, with each cross product made once and doubled.
#[inline(always)]
pub fn square(number: &[Limb; LIMBS]) -> [Limb; LIMBS] {
    let mut cross: [Limb; LIMBS] = [0; LIMBS];
    let mut diagonal = [0; LIMBS];
    for row in 0..LIMBS / 2 {
        let mut carry = 0;
        for column in row + 1..LIMBS - row {
            (cross[row + column], carry) =
                number[row].carrying_mul_add(number[column], cross[row + column], carry);
        }
        (diagonal[2 * row], diagonal[2 * row + 1]) = number[row].carrying_mul(number[row], 0);
    }
    let below = |index: usize| if index == 0 { 0 } else { cross[index - 1] >> (Limb::BITS - 1) };
    add(&mut diagonal, &core::array::from_fn(|index| cross[index] << 1 | below(index)));
    diagonal
}
