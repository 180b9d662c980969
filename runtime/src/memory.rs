//! EVM memory, calldata and return data, all stored back to front.
//!
//! Byte `i` lies at `top - 1 - i`. The big-endian word at offset `o` is then the little-endian number at
//! `top - o - 32`, so loads and stores swap no bytes, and neither do copies between frames.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem::MaybeUninit;
use core::ptr;

use crate::abi::INITIAL_MEMORY;
use crate::{Slot, bytes};

/// A view of bytes stored back to front. The 40 bytes after its last are readable, though meaningless.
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

    /// Replaces the contents of `out` with the bytes in their usual order.
    ///
    /// # Safety
    /// The viewed buffer must not have moved or been dropped.
    #[inline]
    pub unsafe fn read_into(self, out: &mut Vec<u8>) {
        out.clear();
        out.reserve(self.len());
        // SAFETY: the view is live, and the copy fills the bytes just reserved.
        unsafe {
            bytes::reverse(out.as_mut_ptr(), self.top.0, self.len());
            out.set_len(self.len());
        }
    }

    /// The bytes in their usual order.
    ///
    /// # Safety
    /// As for [`read_into`](Self::read_into).
    #[inline]
    pub unsafe fn to_vec(self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.len());
        // SAFETY: the caller's promise.
        unsafe { self.read_into(&mut out) };
        out
    }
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

    /// Makes room for `capacity` bytes, and keeps the first `used`.
    #[inline]
    fn reserve(&mut self, capacity: usize, used: usize) {
        if capacity > self.capacity.0 {
            self.relocate(capacity, used);
        }
    }

    #[cold]
    fn relocate(&mut self, capacity: usize, used: usize) {
        let larger = Self::with_capacity(capacity.max(self.capacity.0.saturating_mul(2)));
        // SAFETY: both buffers hold `used` bytes.
        unsafe { bytes::copy(larger.top.0.sub(used), self.top.0.sub(used), used) };
        *self = larger;
    }

    /// An aligned place for `len` bytes in their usual order, in place of what the buffer held.
    #[inline]
    pub(crate) fn bottom(&mut self, len: usize) -> *mut u8 {
        self.reserve(len, 0);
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

/// A frame's memory. Generated code grows it, and charges for that, by moving `size` towards `ready`.
#[repr(C)]
pub struct Memory {
    pub buffer: Buffer,
    /// What MSIZE gives.
    pub size: Slot<usize>,
    /// The offsets below this hold a whole word: `size - 31`, or 0.
    pub word_limit: Slot<usize>,
    /// The bytes from `size` up to here are zero.
    pub ready: Slot<usize>,
}

impl Default for Memory {
    fn default() -> Self {
        // All of it counts as used, so that the first reset zeroes it.
        let buffer = Buffer::with_capacity(4 * INITIAL_MEMORY);
        let mut memory = Self { buffer, size: Slot(INITIAL_MEMORY), word_limit: Slot(0), ready: Slot(0) };
        memory.reset();
        memory
    }
}

impl Memory {
    #[inline]
    pub(crate) fn reset(&mut self) {
        // SAFETY: the buffer always holds `INITIAL_MEMORY` bytes, and sizes are whole words.
        unsafe { bytes::zero_words_below(self.buffer.top.0, self.size.0.min(INITIAL_MEMORY)) };
        self.size.0 = 0;
        self.word_limit.0 = 0;
        self.ready.0 = INITIAL_MEMORY;
    }

    /// Makes `size` bytes ready, and an eighth more so that steady growth seldom comes here.
    pub(crate) fn reserve(&mut self, size: usize) {
        let (old, new) = (self.ready.0, size + size / 256 * 32 + 512);
        self.buffer.reserve(new, old);
        // SAFETY: the buffer now holds `new` bytes, and both bounds are whole words.
        unsafe { bytes::zero_words_below(self.buffer.top.0.sub(old), new - old) };
        self.ready.0 = new;
    }

    /// The address just above the byte at `offset`.
    #[inline]
    fn above(&self, offset: usize) -> *mut u8 {
        self.buffer.top.0.wrapping_sub(offset)
    }

    /// A view of a range that has been paid for.
    #[inline]
    pub fn view(&self, offset: usize, len: usize) -> Data {
        Data { top: Slot(self.above(offset)), len: Slot(len) }
    }

    /// Copies `source`, which may be a view of this memory, to `offset`.
    ///
    /// # Safety
    /// `source` must be live, and the range written must lie within the memory's size.
    #[inline]
    pub unsafe fn write(&mut self, offset: usize, source: Data) {
        let len = source.len();
        if len != 0 {
            // SAFETY: the caller's promise.
            unsafe { bytes::copy(self.above(offset + len), source.top.0.sub(len), len) };
        }
    }

    /// Copies `len` bytes from `source_offset` of `source`, which goes on in zeros, to `offset`.
    ///
    /// # Safety
    /// The range written must lie within the memory's size.
    #[inline]
    pub unsafe fn write_padded(&mut self, offset: usize, source: &[u8], source_offset: usize, len: usize) {
        let rest = source.get(source_offset..).unwrap_or_default();
        let present = &rest[..len.min(rest.len())];
        // SAFETY: the caller's promise.
        unsafe {
            bytes::reverse_below(self.above(offset), present);
            self.zero(offset.wrapping_add(present.len()), len - present.len());
        }
    }

    /// # Safety
    /// The range must lie within the memory's size.
    #[inline]
    pub(crate) unsafe fn zero(&mut self, offset: usize, len: usize) {
        if len != 0 {
            // SAFETY: the caller's promise.
            unsafe { bytes::zero_below(self.above(offset), len) };
        }
    }
}
