//! Items that never move, so that an item's name is its address.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

/// Hands out places for items, and never drops one.
pub struct Arena<T> {
    /// Each is twice as long as the one before. They are kept to the end, so an old name is never dangling.
    segments: Vec<NonNull<[MaybeUninit<T>]>>,
    /// The index of the segment in use, and what is left of it.
    current: usize,
    next: NonNull<T>,
    end: NonNull<T>,
}

impl<T> Arena<T> {
    pub fn with_capacity(items: usize) -> Self {
        let mut arena =
            Self { segments: Vec::new(), current: 0, next: NonNull::dangling(), end: NonNull::dangling() };
        arena.add_segment(items);
        arena.enter(0);
        arena
    }

    fn add_segment(&mut self, items: usize) {
        self.segments.push(NonNull::from(Box::leak(Box::new_uninit_slice(items))));
    }

    #[inline(always)]
    fn enter(&mut self, index: usize) {
        let segment = self.segments[index];
        (self.current, self.next) = (index, segment.cast());
        // SAFETY: that is the segment's end.
        self.end = unsafe { self.next.add(segment.len()) };
    }

    /// The place for the next item.
    #[inline(always)]
    pub fn next(&self) -> NonNull<T> {
        self.next
    }

    /// Takes that place. If this returns true, [`refill`](Self::refill) must come next.
    #[inline(always)]
    #[must_use]
    pub fn advance(&mut self) -> bool {
        // SAFETY: a segment in use always has a place left.
        self.next = unsafe { self.next.add(1) };
        self.next == self.end
    }

    /// Goes on from a full segment, and returns the number of items so far.
    pub fn refill(&mut self) -> usize {
        if self.current + 1 == self.segments.len() {
            self.add_segment(2 * self.segments[self.current].len());
        }
        self.enter(self.current + 1);
        self.segments[..self.current].iter().map(|segment| segment.len()).sum()
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.enter(0);
    }
}

impl<T> Drop for Arena<T> {
    fn drop(&mut self) {
        // SAFETY: each was leaked from a box.
        self.segments.iter().for_each(|segment| drop(unsafe { Box::from_raw(segment.as_ptr()) }));
    }
}
