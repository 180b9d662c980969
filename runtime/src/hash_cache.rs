//! The hashes of recent pairs of words.
//!
//! A mapping's slot is the hash of two words, and a transaction asks for the same ones again and again. Even
//! with an accelerator, a zkVM charges as much for a hash as for a thousand instructions or more.

use alloc::boxed::Box;
use core::mem::MaybeUninit;

use crate::U256;
use crate::arithmetic::limbs::{Limb, limbs};
use crate::arithmetic::limbs_equal;

const ENTRIES: usize = 512;
const BUCKETS: usize = 1024;
const EMPTY: u16 = u16::MAX;

#[repr(C)]
struct Entry {
    pair: [U256; 2],
    hash: U256,
}

/// Any number of frames may share one.
#[repr(C)]
pub struct HashCache {
    /// The entry to fill next. They are used in turn, since a zkVM charges for the first touch of memory.
    next: usize,
    /// The entry last filled for each bucket, which may since have been filled for another.
    buckets: [u16; BUCKETS],
    entries: [MaybeUninit<Entry>; ENTRIES],
}

impl HashCache {
    pub fn new() -> Box<Self> {
        let mut cache = Box::<Self>::new_uninit();
        // SAFETY: the entries need no value, and the rest gets one.
        unsafe {
            (&raw mut (*cache.as_mut_ptr()).next).write(0);
            (&raw mut (*cache.as_mut_ptr()).buckets).write([EMPTY; BUCKETS]);
            cache.assume_init()
        }
    }

    /// Writes the hash of `pair` to `out`, which `compute` does if it is not known.
    #[inline(always)]
    pub(crate) fn hash(&mut self, pair: &[U256; 2], out: &mut U256, compute: impl FnOnce(&mut U256)) {
        let mixed = limbs(&pair[0])[0].wrapping_mul(1021).wrapping_add(limbs(&pair[1])[0]);
        let bucket = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15_u64 as Limb) >> (Limb::BITS - BUCKETS.ilog2());
        let bucket = &mut self.buckets[bucket];
        // SAFETY: a bucket names only an entry that has been filled.
        let known = self.entries.get(usize::from(*bucket)).map(|entry| unsafe { entry.assume_init_ref() });
        let is_same = |entry: &&Entry| {
            (0..2).all(|index| limbs_equal(entry.pair[index].as_limbs(), pair[index].as_limbs()))
        };
        if let Some(entry) = known.filter(is_same) {
            *out = entry.hash;
            return;
        }
        let index = self.next % ENTRIES;
        (*bucket, self.next) = (index as u16, index + 1);
        // Word by word, or LLVM calls `memcpy`.
        let entry = self.entries[index].as_mut_ptr();
        // SAFETY: the entry is valid for writing.
        unsafe {
            (*entry).pair[0] = pair[0];
            compute(out);
            (*entry).pair[1] = pair[1];
            (*entry).hash = *out;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_is_hashed_once_while_recent_and_never_taken_for_another() {
        let mut cache = HashCache::new();
        // All the pairs of one `low` share a bucket.
        for (low, high) in (0..3 * ENTRIES).flat_map(|low| (0..8).map(move |high| (low, high))) {
            let mut pair = [U256::from(low); 2];
            pair[high / 4] |= U256::ONE << (63 + 64 * (high % 4));
            let (expected, mut out) = (U256::from(8 * low + high), U256::MAX);
            cache.hash(&pair, &mut out, |out| *out = expected);
            assert_eq!(out, expected);
            out = U256::MAX;
            cache.hash(&pair, &mut out, |_| panic!("it was just hashed"));
            assert_eq!(out, expected);
        }
    }
}
