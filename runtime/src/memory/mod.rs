//! EVM memory, calldata and return data, all stored back to front.
//!
//! Byte `i` lies at `top - 1 - i`. The big-endian word at offset `o` is then the little-endian number at
//! `top - o - 32`, so loads and stores swap no bytes, and neither do copies between frames.

mod buffer;
mod mirror;
mod reversed_code;

use alloc::vec::Vec;

pub use buffer::{Buffer, Data};
pub use mirror::{Mirror, MirrorState};
pub use reversed_code::ReversedCode;

use crate::abi::{INITIAL_MEMORY, SHORT_READ};
use crate::{Slot, bytes};

/// How many bytes may be reversed piece by piece before it is worth reversing `len` of them for good.
#[inline(always)]
fn worth_reversing_after(len: usize) -> usize {
    2 * len + (8 << 10)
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
    pub mirror: Mirror,
}

impl Default for Memory {
    fn default() -> Self {
        // All of it counts as used, so that the first reset zeroes it.
        let buffer = Buffer::with_capacity(4 * INITIAL_MEMORY);
        let (size, mirror) = (Slot(INITIAL_MEMORY), Mirror::default());
        let mut memory = Self { buffer, size, word_limit: Slot(0), ready: Slot(0), mirror };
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
        self.mirror.state = MirrorState::default();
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

    /// Where a view of this memory starts.
    #[inline]
    pub fn offset_of(&self, view: Data) -> usize {
        self.buffer.top.0.addr().wrapping_sub(view.top.0.addr())
    }

    #[inline(always)]
    fn whole(&self) -> Data {
        self.view(0, self.size.0)
    }
}

// These are unsafe for one reason: a range that is not empty must lie within the memory's size, and a source
// must be live.
#[expect(clippy::missing_safety_doc)]
impl Memory {
    /// The bytes of a range in their usual order.
    #[inline(always)]
    pub unsafe fn read(&mut self, offset: usize, len: usize) -> &[u8] {
        // SAFETY: the caller's promise.
        unsafe { self.mirror.read(self.whole(), offset, len) }
    }

    /// As [`read`](Self::read), with no second copy.
    #[inline(always)]
    pub unsafe fn read_to_vec(&mut self, offset: usize, len: usize) -> Vec<u8> {
        // SAFETY: the caller's promise.
        unsafe {
            match (len > SHORT_READ).then(|| self.mirror.find(self.whole(), offset, len)).flatten() {
                Some(start) => buffer::vec_from(len, |out| bytes::copy(out, start, len)),
                None => self.view(offset, len).to_vec(),
            }
        }
    }

    /// Copies `source`, which may be a view of this memory, to `offset`.
    #[inline(always)]
    pub unsafe fn write(&mut self, offset: usize, source: Data) {
        let len = source.len();
        if len != 0 {
            // SAFETY: the caller's promise.
            unsafe { self.change(offset, len, |top| bytes::copy(top.sub(len), source.top.0.sub(len), len)) };
        }
    }

    /// Copies `len` bytes from `from` in `source`, which goes on in zeros, to `offset`.
    #[inline(always)]
    pub unsafe fn write_padded(&mut self, offset: usize, source: Data, from: usize, len: usize) {
        let present = source.window(from, len);
        // SAFETY: the caller's promise.
        unsafe {
            self.write(offset, present);
            self.zero(offset.wrapping_add(present.len()), len - present.len());
        }
    }

    /// As [`write_padded`](Self::write_padded), from bytes in their usual order.
    #[inline(always)]
    pub unsafe fn write_bytes(&mut self, offset: usize, source: &[u8], from: usize, len: usize) {
        let rest = source.get(from..).unwrap_or_default();
        let present = &rest[..len.min(rest.len())];
        // SAFETY: the caller's promise.
        unsafe {
            if !present.is_empty() {
                self.change(offset, present.len(), |top| bytes::reverse_below(top, present));
            }
            self.zero(offset.wrapping_add(present.len()), len - present.len());
        }
    }

    #[inline(always)]
    unsafe fn zero(&mut self, offset: usize, len: usize) {
        if len != 0 {
            // SAFETY: the caller's promise.
            unsafe { self.change(offset, len, |top| bytes::zero_below(top, len)) };
        }
    }

    /// Lets `store` fill a range, given the address above it, and keeps the mirror in step.
    #[inline(always)]
    unsafe fn change(&mut self, offset: usize, len: usize, store: impl FnOnce(*mut u8)) {
        // Tested first, so that the usual store is a tail call.
        if self.mirror.state.is_on {
            // SAFETY: the caller's promise.
            unsafe { self.change_mirrored(offset, len, store) }
        } else {
            store(self.above(offset))
        }
    }

    #[cold]
    #[inline(never)]
    unsafe fn change_mirrored(&mut self, offset: usize, len: usize, store: impl FnOnce(*mut u8)) {
        store(self.above(offset));
        // SAFETY: the caller's promise.
        unsafe { self.reflect(offset, len) };
    }

    /// Tells the mirror, which must be on, that a range has changed.
    pub(crate) unsafe fn reflect(&mut self, offset: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.mirror.reflect(self.whole(), offset..offset + len) };
    }
}
