//! Views of bytes that are stored in either order.

use alloc::vec::Vec;
use core::{ptr, slice};

use crate::{Slot, bytes};

/// A view of bytes. Where they lie back to front in a [`Buffer`](crate::Buffer), the 40 bytes after the last
/// are readable, though meaningless.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Data {
    /// The address of the first byte if they are forward, and otherwise the address just above it.
    pub origin: Slot<*const u8>,
    pub len: Slot<usize>,
    pub is_forward: bool,
}

impl Data {
    pub const EMPTY: Self = Self { origin: Slot(ptr::null()), len: Slot(0), is_forward: false };

    /// A view of `stored`, which is back to front unless `is_forward`.
    #[inline]
    pub fn new(stored: &[u8], is_forward: bool) -> Self {
        let range = stored.as_ptr_range();
        Self {
            origin: Slot(if is_forward { range.start } else { range.end }),
            len: Slot(stored.len()),
            is_forward,
        }
    }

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
        self.range(offset, len.min(self.len().saturating_sub(offset)))
    }

    /// As [`window`](Self::window), for a range that lies within the view.
    #[inline(always)]
    pub fn range(self, offset: usize, len: usize) -> Self {
        let step = if self.is_forward { offset } else { offset.wrapping_neg() };
        Self { origin: Slot(self.origin.0.wrapping_add(step)), len: Slot(len), ..self }
    }

    /// The lowest address of the bytes.
    #[inline(always)]
    pub(super) fn bottom(self) -> *mut u8 {
        if self.is_forward { self.origin.0 } else { self.origin.0.wrapping_sub(self.len()) }.cast_mut()
    }
}

// These are unsafe for one reason: the viewed bytes must not move or be dropped while they are used.
#[expect(clippy::missing_safety_doc)]
impl Data {
    /// The bytes in the order in which they are stored.
    #[inline]
    pub unsafe fn as_stored<'a>(self) -> &'a [u8] {
        // SAFETY: the caller's promise. An empty view may point anywhere.
        if self.is_empty() { &[] } else { unsafe { slice::from_raw_parts(self.bottom(), self.len()) } }
    }

    /// Writes the bytes to `out`, which must have room for them, in their usual order.
    #[inline(always)]
    pub unsafe fn read(self, out: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_forward {
                bytes::copy(out, self.origin.0, self.len());
            } else {
                bytes::reverse(out, self.origin.0, self.len());
            }
        }
    }

    /// The bytes in their usual order.
    #[inline]
    pub unsafe fn to_vec(self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.len());
        // SAFETY: the caller's promise, and `read` writes every byte.
        unsafe {
            self.read(out.as_mut_ptr());
            out.set_len(self.len());
        }
        out
    }
}
