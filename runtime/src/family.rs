//! Recognising a member of a family, whose object serves all code that differs only in some bytes.

use core::slice;

use crate::{Entry, Slot};

/// What the members of a family have in common. The ranges follow it, each a start and an end, and then
/// the bytes of one member up to the end of the last.
#[repr(C, align(8))]
pub struct Pattern {
    pub ranges: u32,
}

/// One row of the table of families, which is sorted by length.
#[repr(C)]
pub struct Family {
    /// The length of every member.
    pub len: Slot<usize>,
    pub pattern: Slot<*const Pattern>,
    pub entry: Slot<Entry>,
}

impl Pattern {
    pub fn encode(ranges: &[core::ops::Range<u32>], member: &[u8]) -> alloc::vec::Vec<u8> {
        let numbers = [ranges.len() as u32, 0]
            .into_iter()
            .chain(ranges.iter().flat_map(|range| [range.start, range.end]));
        let bytes = &member[..ranges.last().map_or(0, |last| last.end as usize)];
        numbers.flat_map(u32::to_le_bytes).chain(bytes.iter().copied()).collect()
    }
}

impl Family {
    /// Compares every byte that may not vary.
    pub fn includes(&self, code: &[u8]) -> bool {
        // SAFETY: the compiler laid the pattern out with `encode`.
        unsafe {
            let ranges = slice::from_raw_parts(
                self.pattern.0.add(1).cast::<[u32; 2]>(),
                (*self.pattern.0).ranges as usize,
            );
            let member = ranges.as_ptr_range().end.cast::<u8>();
            code.len() == self.len.0
                && ranges.iter().map(|range| range.map(|pc| pc as usize)).all(|[start, end]| {
                    same_bytes(slice::from_raw_parts(member.add(start), end - start), &code[start..end])
                })
        }
    }
}

/// `==`, a limb at a time whatever the alignment.
fn same_bytes(left: &[u8], right: &[u8]) -> bool {
    const LIMB: usize = size_of::<usize>();
    // SAFETY: any bytes are a valid `usize`.
    let ((head, own, _), (skipped, other, _)) =
        unsafe { (left.align_to::<usize>(), right.align_to::<usize>()) };
    if own.len() < 3 {
        return left == right;
    }
    // Each of `own` is the end of one of `other` and the start of the next.
    let (own, start) =
        if head.len() < skipped.len() { (&own[1..], head.len() + LIMB) } else { (own, head.len()) };
    let (shift, count) = (8 * (start - skipped.len()) as u32, own.len().min(other.len() - 1) & !3);
    let (own, mut low) = (own[..count].as_chunks::<4>().0, other[0]);
    let is_same = if shift == 0 {
        own.iter()
            .zip(other.as_chunks::<4>().0)
            .all(|(own, other)| (0..4).all(|index| own[index] == other[index]))
    } else {
        own.iter().zip(other[1..].as_chunks::<4>().0).all(|(own, other)| {
            (0..4).all(|index| {
                own[index]
                    == core::mem::replace(&mut low, other[index]) >> shift
                        | other[index] << (usize::BITS - shift)
            })
        })
    };
    let end = start + count * LIMB;
    is_same && left[..start] == right[..start] && left[end..] == right[end..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_byte_makes_a_difference_at_any_alignment() {
        let bytes: [u8; 130] = core::array::from_fn(|index| (index * 7) as u8);
        for (own, other, len) in
            (0..8).flat_map(|own| (0..8).flat_map(move |other| (0..120).map(move |len| (own, other, len))))
        {
            let mut copy = [0; 130];
            copy[other..][..len].copy_from_slice(&bytes[own..][..len]);
            assert!(same_bytes(&bytes[own..][..len], &copy[other..][..len]));
            for index in 0..len {
                copy[other + index] ^= 0x10;
                assert!(!same_bytes(&bytes[own..][..len], &copy[other..][..len]));
                copy[other + index] ^= 0x10;
            }
        }
    }
}
