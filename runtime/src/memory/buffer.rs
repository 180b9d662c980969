//! Bytes stored back to front: views of them, and the allocations that hold them.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem::MaybeUninit;
use core::{ptr, slice};

use crate::{Slot, bytes};

/// A view of bytes stored back to front. In a [`Buffer`], the 40 bytes after its last are readable, though
/// meaningless.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Data {
    pub top: Slot<*const u8>,
    pub len: Slot<usize>,
}

impl Data {
    pub const EMPTY: Self = Self { top: Slot(ptr::null()), len: Slot(0) };

    #[inline]
    pub fn len(self) -> usize {
        self.len.0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len.0 == 0
    }

    /// The part of the view that lies in `len` bytes from `offset`.
    #[inline]
    pub fn window(self, offset: usize, len: usize) -> Self {
        let len = len.min(self.len.0.saturating_sub(offset));
        Self { top: Slot(self.top.0.wrapping_sub(offset)), len: Slot(len) }
    }

    /// A view of bytes that are already back to front.
    #[inline]
    pub fn of_reversed(bytes: &[u8]) -> Self {
        Self { top: Slot(bytes.as_ptr_range().end), len: Slot(bytes.len()) }
    }

    /// The bytes as they are stored, last first.
    ///
    /// # Safety
    /// The viewed buffer must not move or be dropped while the result lasts.
    #[inline]
    pub unsafe fn as_reversed<'a>(self) -> &'a [u8] {
        // SAFETY: the caller's promise. An empty view may point anywhere.
        if self.is_empty() {
            &[]
        } else {
            unsafe { slice::from_raw_parts(self.top.0.sub(self.len()), self.len()) }
        }
    }

    /// The bytes in their usual order.
    ///
    /// # Safety
    /// The viewed buffer must not have moved or been dropped.
    #[inline]
    pub unsafe fn to_vec(self) -> Vec<u8> {
        // SAFETY: the caller's promise, and the reversal writes every byte.
        unsafe { vec_from(self.len(), |out| bytes::reverse(out, self.top.0, self.len())) }
    }
}

/// # Safety
/// `fill` must write `len` bytes.
#[inline(always)]
pub(super) unsafe fn vec_from(len: usize, fill: impl FnOnce(*mut u8)) -> Vec<u8> {
    let mut out = Vec::with_capacity(len);
    fill(out.as_mut_ptr());
    // SAFETY: the caller's promise.
    unsafe { out.set_len(len) };
    out
}

/// Bytes below a buffer's capacity that may be read, so that a load near the end needs no special case.
const PADDING: usize = 40;

/// An aligned allocation that grows downwards.
#[repr(C)]
pub struct Buffer {
    pub top: Slot<*mut u8>,
    capacity: Slot<usize>,
}

impl Buffer {
    pub fn with_capacity(capacity: usize) -> Self {
        let limbs = Box::<[u64]>::new_uninit_slice((capacity + PADDING).div_ceil(8));
        let size = size_of_val(&*limbs);
        let top = Box::into_raw(limbs).cast::<u8>().wrapping_add(size);
        Self { top: Slot(top), capacity: Slot(size - PADDING) }
    }

    /// Makes room for `capacity` bytes, and keeps the `used` bytes below the top.
    #[inline]
    pub(super) fn reserve(&mut self, capacity: usize, used: usize) {
        if capacity > self.capacity.0 {
            self.relocate(capacity, used, |buffer| buffer.top.0.wrapping_sub(used));
        }
    }

    /// As [`reserve`](Self::reserve), for bytes in their usual order.
    pub(super) fn reserve_from_bottom(&mut self, capacity: usize, used: usize) {
        if capacity > self.capacity.0 {
            self.relocate(capacity, used, Self::bottom);
        }
    }

    #[cold]
    fn relocate(&mut self, capacity: usize, used: usize, start: impl Fn(&Self) -> *mut u8) {
        let larger = Self::with_capacity(capacity.max(self.capacity.0.saturating_mul(2)));
        // SAFETY: both buffers hold `used` bytes from there.
        unsafe { bytes::copy(start(&larger), start(self), used) };
        *self = larger;
    }

    /// The aligned place from which it can hold bytes in their usual order.
    #[inline]
    pub(super) fn bottom(&self) -> *mut u8 {
        self.top.0.wrapping_sub(self.capacity.0)
    }

    /// Stores `source` from byte `skew` of the buffer on, in place of what it held.
    #[inline]
    pub fn fill(&mut self, source: &[u8], skew: usize) -> Data {
        self.reserve(source.len() + skew, 0);
        // SAFETY: the room was just reserved.
        unsafe {
            let top = self.top.0.sub(skew);
            bytes::reverse_below(top, source);
            Data { top: Slot(top), len: Slot(source.len()) }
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
