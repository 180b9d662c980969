//! Memory in its usual order, for hashes, logs, precompiles and init code.
//!
//! These reads usually reverse their bytes. A frame that goes on reading the same ones would pay for that
//! without bound, so once it has reversed its memory twice over, it gets a mirror: a copy in the usual order,
//! through which every store is written. Only the interpreter does that for MSTORE, so compiled loops that
//! read exit when a mirror is wanted, and a return to compiled code turns it off.

use core::ops::Range;
use core::slice;

use super::{Buffer, Data, worth_reversing_after};
use crate::abi::SHORT_READ;
use crate::{Slot, bytes};

/// What is cleared when a frame starts.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct MirrorState {
    /// The bytes of long reads, less those that were written through.
    credit: u32,
    /// The interpreter is running the frame, and will report its stores.
    pub is_watched: bool,
    /// The mirror equals memory. It must be watched.
    pub is_on: bool,
    /// Compiled code should leave the frame to the interpreter.
    pub is_wanted: bool,
    /// It has been on since `credit` last started from nothing.
    was_on: bool,
}

#[repr(C)]
pub struct Mirror {
    pub state: MirrorState,
    /// From its bottom: room for a short read, and then the mirror, or while that is off a long read.
    buffer: Buffer,
    /// How much of memory the mirror holds. The rest is zero.
    len: Slot<usize>,
}

impl Default for Mirror {
    fn default() -> Self {
        Self { state: MirrorState::default(), buffer: Buffer::with_capacity(8 * SHORT_READ), len: Slot(0) }
    }
}

// These are unsafe for one reason: `memory` must be a live view of the whole of the same frame's memory,
// and the range must lie within it unless it is empty.
impl Mirror {
    /// The bytes of a range in their usual order.
    #[inline(always)]
    pub(super) unsafe fn read(&mut self, memory: Data, offset: usize, len: usize) -> &[u8] {
        // SAFETY: the caller's promise, and the buffer always has room for a short read.
        unsafe {
            if len > SHORT_READ {
                return self.read_long(memory, offset, len);
            }
            bytes::reverse(self.buffer.bottom(), memory.top.0.wrapping_sub(offset), len);
            slice::from_raw_parts(self.buffer.bottom(), len)
        }
    }

    #[inline(never)]
    unsafe fn read_long(&mut self, memory: Data, offset: usize, len: usize) -> &[u8] {
        // SAFETY: the caller's promise, and the room that is reserved.
        unsafe {
            if let Some(start) = self.find(memory, offset, len) {
                return slice::from_raw_parts(start, len);
            }
            self.buffer.reserve(SHORT_READ + len, 0);
            bytes::reverse(self.at(0), memory.top.0.sub(offset), len);
            slice::from_raw_parts(self.at(0), len)
        }
    }

    /// Counts a long read, and returns where the mirror has it, if that is on.
    #[inline(always)]
    pub(super) unsafe fn find(&mut self, memory: Data, offset: usize, len: usize) -> Option<*const u8> {
        let (credit, enough) = (self.state.credit as usize + len, worth_reversing_after(memory.len()));
        self.state.credit = credit.min(enough) as u32;
        if self.state.is_on {
            self.cover(memory.len());
        } else if credit < enough {
            return None;
        } else if self.state.was_on {
            // Each time that it is made, it must be earned again.
            (self.state.credit, self.state.was_on) = (0, false);
            return None;
        } else {
            self.state.is_wanted = true;
            if !self.state.is_watched {
                return None;
            }
            // SAFETY: the caller's promise.
            unsafe { self.turn_on(memory) };
        }
        Some(self.at(offset))
    }

    #[cold]
    unsafe fn turn_on(&mut self, memory: Data) {
        self.buffer.reserve(SHORT_READ + memory.len(), 0);
        // SAFETY: the caller's promise, and the room just reserved.
        unsafe { bytes::reverse(self.at(0), memory.top.0, memory.len()) };
        (self.len.0, self.state.is_on, self.state.was_on) = (memory.len(), true, true);
    }

    /// Writes through a range that has changed while the mirror is on. Where that has come to cost more than
    /// the reads save, turns it off instead.
    #[cold]
    pub(super) unsafe fn reflect(&mut self, memory: Data, range: Range<usize>) {
        let Some(credit) = (self.state.credit as usize).checked_sub(range.len()) else {
            self.state = MirrorState { is_watched: true, ..MirrorState::default() };
            return;
        };
        self.state.credit = credit as u32;
        self.cover(memory.len());
        // SAFETY: the caller's promise, and the mirror is now as long as memory.
        unsafe { bytes::reverse(self.at(range.start), memory.top.0.sub(range.start), range.len()) };
    }

    /// Follows memory, which grows unreported.
    #[inline(always)]
    fn cover(&mut self, size: usize) {
        if size != self.len.0 {
            self.grow(size);
        }
    }

    #[cold]
    fn grow(&mut self, size: usize) {
        let held = core::mem::replace(&mut self.len.0, size);
        self.buffer.reserve_from_bottom(SHORT_READ + size, SHORT_READ + held);
        // SAFETY: the room was just reserved, and sizes are whole words.
        unsafe { bytes::zero_words_below(self.at(size), size - held) };
    }

    #[inline(always)]
    fn at(&self, offset: usize) -> *mut u8 {
        self.buffer.bottom().wrapping_add(SHORT_READ + offset)
    }
}
