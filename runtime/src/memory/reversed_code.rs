//! Code back to front, for a contract that is copied again and again.

use super::{Buffer, Data, Memory, worth_reversing_after};
use crate::Slot;
use crate::abi::SHORT_READ;

/// Copies one contract's code to memory, by reversing it or, once that has cost enough, from a reversed copy.
#[repr(C)]
pub struct ReversedCode {
    /// The bytes of long copies so far. Once they are enough, `buffer` holds the code.
    copied: Slot<usize>,
    buffer: Buffer,
}

impl Default for ReversedCode {
    fn default() -> Self {
        Self { copied: Slot(0), buffer: Buffer::with_capacity(0) }
    }
}

impl ReversedCode {
    /// Makes it ready for other code.
    #[inline]
    pub(crate) fn reset(&mut self) {
        self.copied.0 = 0;
    }

    /// As [`Memory::write_bytes`], with `code` the same on every call.
    ///
    /// # Safety
    /// The range written must lie within the memory's size.
    #[inline(always)]
    pub unsafe fn copy(&mut self, memory: &mut Memory, offset: usize, code: &[u8], from: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match (len > SHORT_READ).then(|| self.find(code, len)).flatten() {
                Some(reversed) => memory.write_padded(offset, reversed, from, len),
                None => memory.write_bytes(offset, code, from, len),
            }
        }
    }

    /// Counts a long copy, and returns the reversed code if that is now worth having.
    #[inline(never)]
    fn find(&mut self, code: &[u8], len: usize) -> Option<Data> {
        let enough = worth_reversing_after(code.len());
        if self.copied.0 >= enough {
            return Some(Data { top: Slot(self.buffer.top.0), len: Slot(code.len()) });
        }
        self.copied.0 += len.min(code.len());
        (self.copied.0 >= enough).then(|| self.buffer.fill(code, 0))
    }
}
