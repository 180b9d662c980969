//! A table from an owner and a word to a row that keeps its index.
//!
//! Whoever sends a transaction picks the keys, and a guest has no randomness, so they can all be made to
//! collide. A chain therefore holds only a few rows, and the rest go to a B-tree.

use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Ordering;
use core::ops::{Index, IndexMut};

use evm2llvm_runtime::U256;
use evm2llvm_runtime::arithmetic::limbs::{LIMBS, Limb, limbs};
use evm2llvm_runtime::arithmetic::limbs_equal;

use crate::moves::push_with;

const LONGEST_CHAIN: usize = 4;
const END: u32 = u32::MAX;

#[repr(C)]
pub struct Row<V> {
    pub key: U256,
    pub owner: u32,
    next: u32,
    place: Vacancy,
    pub value: V,
}

#[derive(PartialEq, Eq)]
struct OverflowKey([Limb; LIMBS], u32);

impl Ord for OverflowKey {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        for (own, theirs) in self.0.iter().zip(&other.0) {
            if own != theirs {
                return if own < theirs { Ordering::Less } else { Ordering::Greater };
            }
        }
        self.1.cmp(&other.1)
    }
}

impl PartialOrd for OverflowKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The bucket of a missing key, or `END` if the B-tree already names its row.
#[derive(Clone, Copy)]
pub struct Vacancy(u32);

pub struct Table<V> {
    rows: Vec<Row<V>>,
    /// The first row of each chain. There are `2^(usize::BITS - shift)` of them.
    buckets: Vec<u32>,
    shift: u32,
    overflow: BTreeMap<OverflowKey, u32>,
}

#[inline(always)]
fn hash(owner: u32, key: &U256) -> usize {
    let sum = key.as_limbs().iter().fold(u64::from(owner) << 20, |sum, &limb| sum.wrapping_add(limb));
    if usize::BITS == 64 {
        sum.wrapping_mul(0x9e37_79b9_7f4a_7c15) as usize
    } else {
        (sum as usize).wrapping_add((sum >> 32) as usize).wrapping_mul(0x9e37_79b9)
    }
}

impl<V> Table<V> {
    /// `rows` must be a power of two above 1. A zkVM charges for each page of buckets, so it should be modest.
    pub fn with_capacity(rows: usize) -> Self {
        Self {
            rows: Vec::with_capacity(rows),
            buckets: vec![END; rows],
            shift: usize::BITS - rows.ilog2(),
            overflow: BTreeMap::new(),
        }
    }

    /// Searches the key's chain. Gives `None` if that is full, so that the key belongs in the B-tree.
    #[inline(always)]
    fn search(&self, owner: u32, key: &U256) -> Option<Result<u32, Vacancy>> {
        let bucket = hash(owner, key) >> self.shift;
        // SAFETY: the shift leaves an index into the buckets.
        let mut index = unsafe { *self.buckets.get_unchecked(bucket) };
        for _ in 0..LONGEST_CHAIN {
            if index == END {
                return Some(Err(Vacancy(bucket as u32)));
            }
            // SAFETY: chains hold only indices of rows.
            let row = unsafe { self.rows.get_unchecked(index as usize) };
            if limbs_equal(row.key.as_limbs(), key.as_limbs()) && row.owner == owner {
                return Some(Ok(index));
            }
            index = row.next;
        }
        None
    }

    #[inline(always)]
    pub fn find(&self, owner: u32, key: &U256) -> Option<u32> {
        self.search(owner, key).map_or_else(|| self.find_in_overflow(owner, key), Result::ok)
    }

    #[cold]
    #[inline(never)]
    fn find_in_overflow(&self, owner: u32, key: &U256) -> Option<u32> {
        self.overflow.get(&OverflowKey(*limbs(key), owner)).copied()
    }

    /// Finds a key, or else keeps a place for it, which must be the next to be [filled](Self::insert).
    #[inline(always)]
    pub fn claim(&mut self, owner: u32, key: &U256) -> Result<u32, Vacancy> {
        self.search(owner, key).unwrap_or_else(|| self.claim_in_overflow(owner, key, self.rows.len() as u32))
    }

    #[cold]
    #[inline(never)]
    fn claim_in_overflow(&mut self, owner: u32, key: &U256, new: u32) -> Result<u32, Vacancy> {
        let index = *self.overflow.entry(OverflowKey(*limbs(key), owner)).or_insert(new);
        if index == new { Err(Vacancy(END)) } else { Ok(index) }
    }

    #[inline(always)]
    pub fn find_or_insert(&mut self, owner: u32, key: &U256, value: impl FnOnce() -> V) -> u32 {
        self.claim(owner, key).unwrap_or_else(|vacancy| self.insert(vacancy, owner, key, value))
    }

    /// As [`find`](Self::find), if the key is the latest in its chain.
    #[inline(always)]
    pub fn find_first(&self, owner: u32, key: &U256) -> Option<u32> {
        // SAFETY: the shift leaves an index into the buckets.
        let index = unsafe { *self.buckets.get_unchecked(hash(owner, key) >> self.shift) };
        let row = self.rows.get(index as usize)?;
        (limbs_equal(row.key.as_limbs(), key.as_limbs()) && row.owner == owner).then_some(index)
    }

    #[inline(always)]
    pub fn insert(&mut self, vacancy: Vacancy, owner: u32, key: &U256, value: impl FnOnce() -> V) -> u32 {
        let index = self.rows.len() as u32;
        let next = self.link(vacancy, index);
        // SAFETY: every field is written. One by one, or LLVM builds the row on the stack.
        unsafe {
            push_with(&mut self.rows, |row| {
                ((*row).key, (*row).owner, (*row).next, (*row).place) = (*key, owner, next, vacancy);
                (&raw mut (*row).value).write(value());
            })
        };
        if index as usize >= self.buckets.len() + self.overflow.len() {
            self.grow();
        }
        index
    }

    /// Makes row `index` findable, and returns the row that follows it in its chain.
    #[inline(always)]
    fn link(&mut self, vacancy: Vacancy, index: u32) -> u32 {
        self.buckets.get_mut(vacancy.0 as usize).map_or(END, |first| core::mem::replace(first, index))
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        self.shift -= 3;
        self.buckets = vec![END; self.buckets.len() << 3];
        self.overflow.clear();
        for index in 0..self.rows.len() {
            let Row { key, owner, .. } = self.rows[index];
            let place = self.search(owner, &key);
            if let Err(vacancy) = place.unwrap_or_else(|| self.claim_in_overflow(owner, &key, index as u32)) {
                (self.rows[index].next, self.rows[index].place) = (self.link(vacancy, index as u32), vacancy);
            }
        }
    }

    #[inline]
    pub fn rows(&self) -> &[Row<V>] {
        &self.rows
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.rows.iter_mut().map(|row| &mut row.value)
    }

    /// Takes time for the rows, not for the buckets.
    #[inline]
    pub fn clear(&mut self) {
        for row in &self.rows {
            self.buckets.get_mut(row.place.0 as usize).into_iter().for_each(|first| *first = END);
        }
        self.rows.clear();
        if !self.overflow.is_empty() {
            self.overflow.clear();
        }
    }
}

impl<V> Index<u32> for Table<V> {
    type Output = Row<V>;

    #[inline(always)]
    fn index(&self, index: u32) -> &Row<V> {
        &self.rows[index as usize]
    }
}

impl<V> IndexMut<u32> for Table<V> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut Row<V> {
        &mut self.rows[index as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_every_row_though_half_of_the_keys_collide() {
        let key =
            |n: u64| U256::from_limbs([n, if n.is_multiple_of(2) { n.wrapping_neg() } else { 0 }, 0, 0]);
        let mut table = Table::with_capacity(2);
        for _ in 0..2 {
            for n in 0..20_000 {
                assert_eq!(table.find_or_insert(7, &key(n), || n), n as u32);
                assert_eq!(table.find_or_insert(7, &key(n / 2), || n), n as u32 / 2);
            }
            for n in 0..20_000 {
                assert_eq!(table.find(7, &key(n)), Some(n as u32));
                assert!(table.find(8, &key(n)).is_none());
            }
            assert!(table.overflow.len() > 9_000);
            table.clear();
        }
    }
}
