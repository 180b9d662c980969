//! A table from an owner and a word to a row that never moves.
//!
//! Whoever sends a transaction picks the keys, and a guest has no randomness, so they can all be made to
//! collide. A chain therefore holds only a few rows, and the rest go to a B-tree.

mod arena;

use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Ordering;
use core::iter;
use core::ops::{Index, IndexMut};
use core::ptr::NonNull;

use arena::Arena;
use evm2llvm_runtime::U256;
use evm2llvm_runtime::arithmetic::limbs::{LIMBS, Limb, limbs};
use evm2llvm_runtime::arithmetic::limbs_equal;

const LONGEST_CHAIN: usize = 4;

#[repr(C)]
pub struct Row<O, V> {
    pub key: U256,
    pub owner: O,
    /// The next in its chain, and the one that was inserted before it.
    next: Option<Id<O, V>>,
    earlier: Option<Id<O, V>>,
    place: Vacancy<O, V>,
    pub value: V,
}

/// Names a row until its table is cleared.
pub struct Id<O, V>(NonNull<Row<O, V>>);

impl<O, V> Id<O, V> {
    /// Stands in until there is a row, and must never index a table.
    pub const UNSET: Self = Self(NonNull::dangling());
}

impl<O, V> Clone for Id<O, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O, V> Copy for Id<O, V> {}

impl<O, V> PartialEq for Id<O, V> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// What a key belongs to: nothing, or a row of another table.
pub trait Owner: Copy + PartialEq {
    fn number(self) -> usize;
}

impl Owner for () {
    fn number(self) -> usize {
        0
    }
}

impl<O, V> Owner for Id<O, V> {
    fn number(self) -> usize {
        self.0.addr().get()
    }
}

#[derive(PartialEq, Eq)]
struct OverflowKey([Limb; LIMBS], usize);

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

/// The bucket of a missing key, or a spare one if the B-tree already names its row.
pub struct Vacancy<O, V>(*mut Option<Id<O, V>>);

pub struct Table<O, V> {
    rows: Arena<Row<O, V>>,
    latest: Option<Id<O, V>>,
    /// The first row of each chain. There are `2^(usize::BITS - shift)` of them, and then the spare one.
    buckets: Vec<Option<Id<O, V>>>,
    shift: u32,
    overflow: BTreeMap<OverflowKey, Id<O, V>>,
}

#[inline(always)]
fn hash(owner: impl Owner, key: &U256) -> usize {
    let sum = key.as_limbs().iter().fold(owner.number() as u64, |sum, &limb| sum.wrapping_add(limb));
    if usize::BITS == 64 {
        sum.wrapping_mul(0x9e37_79b9_7f4a_7c15) as usize
    } else {
        (sum as usize).wrapping_add((sum >> 32) as usize).wrapping_mul(0x9e37_79b9)
    }
}

impl<O: Owner, V> Table<O, V> {
    /// `rows` must be a power of two above 1. A zkVM charges for each page of buckets, so it should be modest.
    pub fn with_capacity(rows: usize) -> Self {
        const { assert!(!core::mem::needs_drop::<V>()) };
        Self {
            rows: Arena::with_capacity(rows),
            latest: None,
            buckets: vec![None; rows + 1],
            shift: usize::BITS - rows.ilog2(),
            overflow: BTreeMap::new(),
        }
    }

    #[inline(always)]
    fn bucket(&mut self, owner: O, key: &U256) -> *mut Option<Id<O, V>> {
        // SAFETY: the shift leaves an index into the buckets.
        unsafe { self.buckets.as_mut_ptr().add(hash(owner, key) >> self.shift) }
    }

    #[inline(always)]
    fn has_key(&self, id: Id<O, V>, owner: O, key: &U256) -> bool {
        limbs_equal(self[id].key.as_limbs(), key.as_limbs()) && self[id].owner == owner
    }

    /// Searches the key's chain. Gives `None` if that is full, so that the key belongs in the B-tree.
    #[inline(always)]
    fn search(&mut self, owner: O, key: &U256) -> Option<Result<Id<O, V>, Vacancy<O, V>>> {
        let bucket = self.bucket(owner, key);
        // SAFETY: it is one of the buckets.
        let mut link = unsafe { *bucket };
        for _ in 0..LONGEST_CHAIN {
            let Some(id) = link else { return Some(Err(Vacancy(bucket))) };
            if self.has_key(id, owner, key) {
                return Some(Ok(id));
            }
            link = self[id].next;
        }
        None
    }

    #[inline(always)]
    pub fn find(&mut self, owner: O, key: &U256) -> Option<Id<O, V>> {
        self.search(owner, key).map_or_else(|| self.find_in_overflow(owner, key), Result::ok)
    }

    #[cold]
    #[inline(never)]
    fn find_in_overflow(&self, owner: O, key: &U256) -> Option<Id<O, V>> {
        self.overflow.get(&OverflowKey(*limbs(key), owner.number())).copied()
    }

    /// Finds a key, or else keeps a place for it, which must be the next to be [filled](Self::insert).
    #[inline(always)]
    pub fn claim(&mut self, owner: O, key: &U256) -> Result<Id<O, V>, Vacancy<O, V>> {
        self.search(owner, key).unwrap_or_else(|| self.claim_in_overflow(owner, key, Id(self.rows.next())))
    }

    #[cold]
    #[inline(never)]
    fn claim_in_overflow(&mut self, owner: O, key: &U256, new: Id<O, V>) -> Result<Id<O, V>, Vacancy<O, V>> {
        let id = *self.overflow.entry(OverflowKey(*limbs(key), owner.number())).or_insert(new);
        let spare = self.buckets.as_mut_ptr().wrapping_add(self.buckets.len() - 1);
        if id == new { Err(Vacancy(spare)) } else { Ok(id) }
    }

    #[inline(always)]
    pub fn find_or_insert(&mut self, owner: O, key: &U256, value: impl FnOnce() -> V) -> Id<O, V> {
        self.claim(owner, key).unwrap_or_else(|vacancy| self.insert(vacancy, owner, key, value))
    }

    /// As [`find`](Self::find), if the key is the latest in its chain.
    #[inline(always)]
    pub fn find_first(&mut self, owner: O, key: &U256) -> Option<Id<O, V>> {
        // SAFETY: it is one of the buckets.
        unsafe { *self.bucket(owner, key) }.filter(|&id| self.has_key(id, owner, key))
    }

    #[inline(always)]
    pub fn insert(
        &mut self,
        vacancy: Vacancy<O, V>,
        owner: O,
        key: &U256,
        value: impl FnOnce() -> V,
    ) -> Id<O, V> {
        let id = Id(self.rows.next());
        let row = id.0.as_ptr();
        // SAFETY: the place is free, and every field is written. One by one, or LLVM builds the row on the stack.
        unsafe {
            ((*row).key, (*row).owner, (*row).earlier) = (*key, owner, self.latest.replace(id));
            ((*row).next, (*row).place) = ((*vacancy.0).replace(id), vacancy);
            (&raw mut (*row).value).write(value());
        }
        if self.rows.advance() {
            self.grow();
        }
        id
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        // Rows that collide on purpose would do so again.
        if self.rows.refill() - self.overflow.len() < self.buckets.len() - 1 {
            return;
        }
        self.shift -= 3;
        self.buckets = vec![None; ((self.buckets.len() - 1) << 3) + 1];
        self.overflow.clear();
        for id in self.ids() {
            let (key, owner) = (self[id].key, self[id].owner);
            if let Err(vacancy) =
                self.search(owner, &key).unwrap_or_else(|| self.claim_in_overflow(owner, &key, id))
            {
                // SAFETY: it is one of the new buckets.
                (self[id].next, self[id].place) = (unsafe { (*vacancy.0).replace(id) }, vacancy);
            }
        }
    }

    /// The rows so far, latest first.
    #[inline(always)]
    pub fn ids(&self) -> impl Iterator<Item = Id<O, V>> + use<O, V> {
        // SAFETY: as for indexing.
        iter::successors(self.latest, |id| unsafe { id.0.as_ref().earlier })
    }

    /// Takes time for the rows, not for the buckets.
    #[inline(always)]
    pub fn clear(&mut self) {
        if self.latest.is_some() {
            // SAFETY: a row's place is always one of the present buckets.
            self.ids().for_each(|id| unsafe { *self[id].place.0 = None });
            self.latest = None;
            self.rows.clear();
            if !self.overflow.is_empty() {
                self.overflow.clear();
            }
        }
    }
}

impl<O, V> Index<Id<O, V>> for Table<O, V> {
    type Output = Row<O, V>;

    #[inline(always)]
    fn index(&self, id: Id<O, V>) -> &Row<O, V> {
        // SAFETY: an id comes from a row that was filled, and the engine has one table of each type.
        unsafe { id.0.as_ref() }
    }
}

impl<O, V> IndexMut<Id<O, V>> for Table<O, V> {
    #[inline(always)]
    fn index_mut(&mut self, mut id: Id<O, V>) -> &mut Row<O, V> {
        // SAFETY: as for `index`.
        unsafe { id.0.as_mut() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_every_row_though_half_of_the_keys_collide() {
        let key =
            |n: u64| U256::from_limbs([n, if n.is_multiple_of(2) { n.wrapping_neg() } else { 0 }, 0, 0]);
        let mut owners = Table::with_capacity(2);
        let [owner, other] = [0, 1].map(|n| owners.find_or_insert((), &key(n), || ()));
        let mut table = Table::with_capacity(2);
        for _ in 0..2 {
            for n in 0..20_000 {
                let ids = [n, n / 2].map(|own| table.find_or_insert(owner, &key(own), || n));
                assert_eq!(ids.map(|id| table[id].value), [n, n / 2]);
            }
            for n in 0..20_000 {
                assert_eq!(table.find(owner, &key(n)).map(|id| table[id].value), Some(n));
                assert!(table.find(other, &key(n)).is_none());
            }
            assert_eq!(table.ids().count(), 20_000);
            assert!(table.overflow.len() > 9_000);
            table.clear();
        }
    }
}
