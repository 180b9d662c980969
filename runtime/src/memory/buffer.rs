//! The allocations that hold bytes.

use alloc::boxed::Box;
use core::mem::MaybeUninit;
use core::ptr;

use super::Data;
use crate::{Slot, bytes};

/// Bytes below a buffer's capacity that may be read, so that a load near the end needs no special case.
const PADDING: usize = 40;

/// An allocation that is aligned at both ends.
#[repr(C)]
pub struct Buffer {
    top: Slot<*mut u8>,
    capacity: Slot<usize>,
}

impl Buffer {
    pub fn with_capacity(capacity: usize) -> Self {
        let limbs = Box::<[u64]>::new_uninit_slice((capacity + PADDING).div_ceil(8));
        let size = size_of_val(&*limbs);
        let top = Box::into_raw(limbs).cast::<u8>().wrapping_add(size);
        Self { top: Slot(top), capacity: Slot(size - PADDING) }
    }

    /// Makes room for `capacity` bytes. If that takes a new allocation, returns the old one.
    #[inline]
    pub(super) fn reserve(&mut self, capacity: usize) -> Option<Self> {
        (capacity > self.capacity.0).then(|| self.replace(capacity))
    }

    #[cold]
    fn replace(&mut self, capacity: usize) -> Self {
        core::mem::replace(self, Self::with_capacity(capacity.max(self.capacity.0.saturating_mul(2))))
    }

    #[inline]
    pub(super) fn top(&self) -> *mut u8 {
        self.top.0
    }

    #[inline]
    pub(super) fn bottom(&self) -> *mut u8 {
        self.top.0.wrapping_sub(self.capacity.0)
    }

    /// Stores `source` back to front, from byte `skew` of the buffer on, in place of what it held.
    #[inline]
    pub fn fill(&mut self, source: &[u8], skew: usize) -> Data {
        self.reserve(source.len() + skew);
        // SAFETY: the room was just reserved.
        unsafe {
            let top = self.top.0.sub(skew);
            bytes::reverse(top.sub(source.len()), source.as_ptr_range().end, source.len());
            Data { origin: Slot(top), len: Slot(source.len()), is_forward: false }
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let size = self.capacity.0 + PADDING;
        let limbs = self.top.0.wrapping_sub(size).cast::<MaybeUninit<u64>>();
        // SAFETY: these are the start and length of the box that `with_capacity` leaked.
        drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(limbs, size / 8)) });
    }
}
