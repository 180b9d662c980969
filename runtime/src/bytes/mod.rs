//! Copying, zeroing and reversing bytes on a machine with no byte swap and no misaligned access.
//!
//! The accesses are volatile only to keep LLVM from turning these loops back into calls to `memcpy` or
//! its longer byte swap.

mod copy;
mod zero;

use core::ptr;

pub(crate) use copy::copy;
pub(crate) use zero::{zero, zero_runs_below, zero_words};

use crate::U256;

pub(crate) const LIMB: usize = size_of::<usize>();

/// Stores the bytes of `limb` at `out`, most significant first. `out` must be even.
#[inline(always)]
unsafe fn store_swapped(out: *mut u8, limb: usize) {
    const EVEN_BYTES: usize = usize::MAX / 0xffff * 0xff;
    let pairs = (limb & EVEN_BYTES) << 8 | (limb >> 8) & EVEN_BYTES;
    for index in 0..LIMB / 2 {
        // SAFETY: `out` has room for a limb.
        unsafe {
            out.cast::<u16>().add(index).write_volatile((pairs >> ((LIMB - 2 - 2 * index) * 8)) as u16)
        };
    }
}

/// As [`store_swapped`] for an `out` that is aligned for `T`, and quick for the zeros that fill most of a usual word.
#[inline(always)]
unsafe fn store_sparse<T: Default>(out: *mut u8, limb: usize) {
    // SAFETY: `out` is aligned and has room for a limb.
    unsafe {
        if limb == 0 {
            (0..LIMB / size_of::<T>())
                .for_each(|index| out.cast::<T>().add(index).write_volatile(T::default()));
        } else {
            store_swapped(out, limb);
        }
    }
}

/// Writes the 32 bytes below `top` to `out`, the highest first.
///
/// # Safety
/// Both must be aligned for `usize` and valid for 32 bytes, and they must not overlap.
#[inline(always)]
pub unsafe fn reverse_word(out: *mut u8, top: *const u8) {
    // SAFETY: the caller's promise.
    unsafe { reverse_word_by::<usize>(out, top) }
}

/// As [`reverse_word`], for an `out` that is aligned only for `T`.
#[inline(always)]
unsafe fn reverse_word_by<T: Default>(out: *mut u8, top: *const u8) {
    for index in 0..32 / LIMB {
        // SAFETY: the caller's promise.
        unsafe { store_sparse::<T>(out.add(index * LIMB), top.cast::<usize>().sub(index + 1).read()) };
    }
}

/// Turns the bytes of `word` round: the number's big-endian bytes, or the number that such bytes spell.
#[inline(always)]
pub fn swap_word(out: &mut U256, word: &U256) {
    // SAFETY: both are distinct, aligned and 32 bytes long.
    unsafe { reverse_word(ptr::from_mut(out).cast(), ptr::from_ref(word).add(1).cast()) };
}

/// As [`swap_word`], for a word that is unlikely to hold zero limbs.
#[inline(always)]
pub(crate) fn swap_hash(out: &mut U256, hash: &U256) {
    let (out, limbs) = (ptr::from_mut(out).cast::<u8>(), ptr::from_ref(hash).cast::<usize>());
    for index in 0..32 / LIMB {
        // SAFETY: both are aligned and 32 bytes long.
        unsafe { store_swapped(out.add(32 - (index + 1) * LIMB), limbs.add(index).read()) };
    }
}

/// As [`reverse`], for so many aligned limbs.
#[inline(always)]
pub(crate) unsafe fn reverse_limbs(mut out: *mut u8, mut top: *const u8, limbs: usize) {
    // LLVM would not unroll more than four.
    let mut step = |count: usize| {
        // SAFETY: both ranges are valid and aligned, and the steps add up to `limbs`.
        unsafe {
            for index in 0..count {
                store_sparse::<usize>(out.add(index * LIMB), top.cast::<usize>().sub(index + 1).read());
            }
            (out, top) = (out.add(count * LIMB), top.sub(count * LIMB));
        }
    };
    for _ in 0..limbs / 16 {
        _ = [step(4), step(4), step(4), step(4)];
    }
    if limbs & 8 != 0 {
        _ = [step(4), step(4)];
    }
    let mut step_if_set = |count: usize| (limbs & count != 0).then(|| step(count));
    _ = [step_if_set(4), step_if_set(2), step_if_set(1)];
}

/// Writes the `len` bytes below `top` to `out`, the highest first.
///
/// # Safety
/// Unless `len` is zero, both ranges must be valid, and they must not overlap.
pub unsafe fn reverse(mut out: *mut u8, mut top: *const u8, len: usize) {
    let end = out.wrapping_add(len);
    // SAFETY: each step moves both pointers by what it copied, and stops at `end`.
    unsafe {
        if (out.addr() | top.addr()).is_multiple_of(LIMB) {
            reverse_limbs(out, top, len / LIMB);
            if len.is_multiple_of(LIMB) {
                return;
            }
            (out, top) = (out.add(len / LIMB * LIMB), top.sub(len / LIMB * LIMB));
        } else if len >= 32 && (out.addr() | top.addr()).is_multiple_of(4) {
            // As after a selector.
            if !top.addr().is_multiple_of(LIMB) {
                (0..4).for_each(|index| out.add(index).write_volatile(top.sub(index + 1).read_volatile()));
                (out, top) = (out.add(4), top.sub(4));
            }
            let words_end = out.wrapping_add((end.addr() - out.addr()) & !31);
            while out != words_end {
                reverse_word_by::<u32>(out, top);
                (out, top) = (out.add(32), top.sub(32));
            }
        }
        let left = end.addr() - out.addr();
        let mut run = |len: usize| {
            (0..len).for_each(|index| out.add(index).write_volatile(top.sub(index + 1).read_volatile()));
            (out, top) = (out.add(len), top.sub(len));
            out
        };
        let chunks_end = end.wrapping_sub(left % 16);
        if left >= 16 {
            while run(16) != chunks_end {}
        }
        if !left.is_multiple_of(16) {
            for len in [8, 4, 2, 1] {
                if left & len != 0 {
                    run(len);
                }
            }
        }
    }
}

/// Reverses the `len` bytes at an aligned `low`, quickly where they are zero. Those further than `used`
/// from both ends must be. Both numbers must be multiples of 32.
pub(crate) unsafe fn reverse_in_place(low: *mut u8, len: usize, used: usize) {
    let (mut low, mut high) = (low.cast::<usize>(), low.wrapping_add(len).cast::<usize>());
    // LLVM would not unroll more than four.
    let mut step = |count: usize| {
        // SAFETY: the range is valid and aligned, and the two ends stop before they cross.
        unsafe {
            for index in 0..count {
                let (below, above) = (low.add(index), high.sub(index + 1));
                let limbs = (below.read_volatile(), above.read_volatile());
                if limbs != (0, 0) {
                    store_sparse::<usize>(above.cast(), limbs.0);
                    store_sparse::<usize>(below.cast(), limbs.1);
                }
            }
            (low, high) = (low.add(count), high.sub(count));
        }
    };
    let pairs = used.min(len / 2) / LIMB;
    for _ in 0..pairs / 32 {
        _ = [step(4), step(4), step(4), step(4), step(4), step(4), step(4), step(4)];
    }
    (0..pairs % 32 / 2).for_each(|_| step(2));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(align(8))]
    struct Aligned([u8; 160]);

    fn pattern() -> Aligned {
        Aligned(core::array::from_fn(|index| if (24..48).contains(&index) { 0 } else { index as u8 + 1 }))
    }

    fn ranges() -> impl Iterator<Item = (usize, usize, usize)> {
        (0..17).flat_map(|to| (0..17).flat_map(move |from| (0..100).map(move |len| (to, from, len))))
    }

    #[test]
    fn reverses_in_place_among_runs_of_zeros() {
        for (len, place) in (0..200usize).step_by(4).flat_map(|len| (0..len).map(move |place| (len, place))) {
            let mut limbs = [0u64; 200];
            limbs[place] = 0x0102_0304_0506_0708;
            unsafe {
                reverse_in_place(
                    limbs.as_mut_ptr().cast(),
                    8 * len,
                    32 * (place.min(len - 1 - place) / 4 + 1),
                )
            };
            assert_eq!(core::mem::take(&mut limbs[len - 1 - place]), 0x0807_0605_0403_0201);
            assert_eq!(limbs, [0; 200]);
        }
    }

    #[test]
    fn reverses_at_every_alignment() {
        let source = pattern();
        for (to, from, len) in ranges() {
            let (mut out, mut expected) = (Aligned([9; 160]), [9; 160]);
            expected[to..to + len].copy_from_slice(&source.0[from..from + len]);
            expected[to..to + len].reverse();
            unsafe { reverse(out.0.as_mut_ptr().add(to), source.0.as_ptr().add(from + len), len) };
            assert_eq!(out.0, expected);
        }
    }
}
