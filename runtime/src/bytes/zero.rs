//! `memset` for zeros, with no start to speak of for whole words.

use super::LIMB;

/// Zeroes the `len` bytes below an aligned `top`, which must be a multiple of `RUN`.
#[inline(always)]
pub(crate) unsafe fn zero_runs_below<const RUN: usize>(mut top: *mut u8, len: usize) {
    let bottom = top.wrapping_sub(len);
    while top != bottom {
        // SAFETY: the range is valid and aligned.
        unsafe {
            (1..=RUN / LIMB).for_each(|index| top.cast::<usize>().sub(index).write_volatile(0));
            top = top.sub(RUN);
        }
    }
}

/// Zeroes the `len` bytes at an aligned `bottom`, which must be a multiple of 32.
#[inline(always)]
pub(crate) unsafe fn zero_words(bottom: *mut u8, len: usize) {
    // LLVM unrolls no more.
    const LONG_RUN: usize = 64 * LIMB;
    let rest = len % LONG_RUN;
    // SAFETY: the range is valid and aligned.
    unsafe {
        zero_runs_below::<LONG_RUN>(bottom.add(len), len - rest);
        zero_runs_below::<32>(bottom.add(rest), rest);
    }
}

/// Zeroes the `len` bytes at `bottom`, which must be valid.
pub(crate) unsafe fn zero(bottom: *mut u8, len: usize) {
    // SAFETY: the caller's promise, and the alignment just found.
    unsafe {
        if bottom.addr().is_multiple_of(LIMB) && len.is_multiple_of(32) {
            zero_words(bottom, len);
        } else if len < 256 {
            bottom.write_bytes(0, len);
        } else {
            let head = bottom.addr().wrapping_neg() % LIMB;
            let words = (len - head) & !31;
            bottom.write_bytes(0, head);
            zero_words(bottom.add(head), words);
            bottom.add(head + words).write_bytes(0, len - head - words);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeroes_just_its_range_at_every_alignment() {
        #[repr(align(8))]
        struct Aligned([u8; 1200]);

        for (start, len) in (0..9).flat_map(|start| (0..1190).map(move |len| (start, len))) {
            let (mut actual, mut expected) = (Aligned([9; 1200]), [9; 1200]);
            expected[start..start + len].fill(0);
            unsafe { zero(actual.0.as_mut_ptr().add(start), len) };
            assert!(actual.0 == expected, "{len} bytes from {start}");
        }
    }
}
