//! EVM memory, calldata and return data, which are usually stored back to front.
//!
//! Byte `i` then lies at `origin - 1 - i`. The big-endian word at offset `o` is the little-endian number at
//! `origin - o - 32`, so loads and stores swap no bytes, and neither do copies between frames.

mod buffer;
mod data;
mod order;

use alloc::vec::Vec;
use core::slice;

pub use buffer::Buffer;
pub use data::Data;
pub use order::Order;

use crate::Slot;
use crate::abi::{INITIAL_MEMORY, SHORT_RANGE};
use crate::bytes::{self, LIMB};

/// A copy saves enough over revm's to pay for reversing this many bytes.
const PAID_BY_COPY: usize = 64;
/// Bounds the bytes that are zeroed before they are needed.
const MOST_AHEAD: usize = 8 << 10;

/// A frame's memory. Generated code grows it, and charges for that, by moving `size` towards `ready`.
#[repr(C)]
pub struct Memory {
    /// As in [`Data`].
    pub origin: Slot<*mut u8>,
    /// What MSIZE gives.
    pub size: Slot<usize>,
    /// The offsets below this hold a whole word back to front: `size - 31`, or 0.
    pub word_limit: Slot<usize>,
    /// The bytes from `size` up to here are zero.
    pub ready: Slot<usize>,
    /// Before an opcode with a range this long, the interpreter must consider turning memory round.
    pub allowance: Slot<usize>,
    pub order: Order,
    buffer: Buffer,
    /// Holds the last range that was reversed to be read.
    reading: Buffer,
}

impl Default for Memory {
    fn default() -> Self {
        let mut memory = Self {
            origin: Slot(core::ptr::null_mut()),
            size: Slot(0),
            word_limit: Slot(0),
            ready: Slot(0),
            allowance: Slot(0),
            order: Order::default(),
            buffer: Buffer::with_capacity(4 * INITIAL_MEMORY),
            reading: Buffer::with_capacity(8 * SHORT_RANGE),
        };
        memory.go_to_top();
        memory.reset();
        memory
    }
}

impl Memory {
    #[inline]
    pub(crate) fn reset(&mut self) {
        if self.order.has_turned {
            self.go_to_top();
        }
        // SAFETY: the buffer always holds `INITIAL_MEMORY` bytes, which are whole runs.
        unsafe { bytes::zero_runs_below::<64>(self.origin.0, (self.size.0.min(INITIAL_MEMORY) + 32) & !63) };
        self.size.0 = 0;
        self.word_limit.0 = 0;
        self.ready.0 = INITIAL_MEMORY;
        self.allowance.0 = order::FIRST_ALLOWANCE;
        self.order = Order::default();
    }

    /// Leaves all that starts ready for `reset` to zero.
    #[cold]
    fn go_to_top(&mut self) {
        (self.origin.0, self.size.0) = (self.buffer.top(), INITIAL_MEMORY);
    }

    /// Makes `size` bytes ready, and a little more so that steady growth seldom comes here. If memory has to
    /// move, it gets at least `room` bytes to grow into.
    pub(crate) fn reserve(&mut self, size: usize, room: impl FnOnce() -> usize) {
        let (old, new) = (self.ready.0, size + (self.ready.0 / 512 * 32).min(MOST_AHEAD) + 512);
        let is_forward = self.order.is_forward;
        let end = if is_forward { self.buffer.top() } else { self.buffer.bottom() };
        if new > end.addr().abs_diff(self.origin.0.addr()) {
            // At both ends, so that it can grow in either order without moving again.
            let margin = (new / 8).max(room()) / 32 * 32;
            let (held, _old_buffer) = (self.view(0, old), self.buffer.reserve(new + 2 * margin));
            self.origin.0 = if is_forward {
                self.buffer.bottom().wrapping_add(margin)
            } else {
                self.buffer.top().wrapping_sub(margin)
            };
            // SAFETY: both ranges lie in live buffers.
            unsafe { bytes::copy(self.view(0, old).bottom(), held.bottom(), old) };
        }
        // SAFETY: there is now room for `new` bytes, and both bounds are whole words.
        unsafe { bytes::zero_words(self.view(old, new - old).bottom(), new - old) };
        self.ready.0 = new;
    }

    /// A view of a range that has been paid for. It lasts until memory grows or turns.
    #[inline(always)]
    pub fn view(&self, offset: usize, len: usize) -> Data {
        Data { origin: Slot(self.origin.0), len: self.size, is_forward: self.order.is_forward }
            .range(offset, len)
    }

    /// A view of this memory, lengthened to whole limbs if that gives a copy of it an aligned origin.
    #[inline(always)]
    pub fn whole_limbs(&self, view: Data) -> Data {
        let len = view.len().next_multiple_of(LIMB);
        let fits = || self.origin.0.addr() - view.origin.0.addr() + len <= self.ready.0;
        if len != view.len() && !view.is_forward && fits() { view.range(0, len) } else { view }
    }
}

// These are unsafe for one reason: a range that is not empty must lie within the memory's size, and a view
// must be live.
#[expect(clippy::missing_safety_doc)]
impl Memory {
    /// The bytes of a view of this memory in their usual order. Reversing `paid` of them would be no loss.
    #[inline(always)]
    pub unsafe fn read(&mut self, view: Data, paid: usize) -> &[u8] {
        // SAFETY: the caller's promise, and `reading` always has room for a short range.
        unsafe {
            if view.is_forward {
                self.count_saving(view.len());
                return view.as_stored();
            }
            if view.len() > SHORT_RANGE {
                self.count_reversal(view.len(), paid);
                self.reading.reserve(view.len() + 2 * LIMB);
            }
            // Whole limbs are quicker, and memory is made of them.
            let skew = view.origin.0.addr().wrapping_neg() % LIMB;
            let limbs = if view.is_empty() { 0 } else { (skew + view.len()).div_ceil(LIMB) };
            let out = self.reading.bottom();
            bytes::reverse_limbs(out, view.origin.0.wrapping_add(skew), limbs);
            slice::from_raw_parts(out.add(skew), view.len())
        }
    }

    /// As [`read`](Self::read), with no second copy.
    #[inline(always)]
    pub unsafe fn read_to_vec(&mut self, offset: usize, len: usize) -> Vec<u8> {
        // Once a range counts at all, it counts for enough to bring a turn soon.
        self.count_range(len, if len > SHORT_RANGE { SHORT_RANGE / 2 } else { len }, self.order.is_forward);
        // SAFETY: the caller's promise.
        unsafe { self.view(offset, len).to_vec() }
    }

    /// Copies `source` from elsewhere to `offset`.
    #[inline(always)]
    pub unsafe fn write(&mut self, offset: usize, source: Data) {
        let len = source.len();
        if len == 0 {
            return;
        }
        // SAFETY: the caller's promise.
        unsafe {
            if self.order.is_forward {
                self.write_forward(offset, source.bottom(), len, source.is_forward);
            } else if source.is_forward {
                self.count_reversal(len, PAID_BY_COPY);
                bytes::reverse(self.origin.0.sub(offset + len), source.origin.0.add(len), len);
            } else {
                bytes::copy(self.origin.0.sub(offset + len), source.bottom(), len);
            }
        }
    }

    #[cold]
    unsafe fn write_forward(&mut self, offset: usize, bottom: *const u8, len: usize, is_forward: bool) {
        self.count_range(len, PAID_BY_COPY, is_forward);
        // SAFETY: the caller's promise.
        unsafe { Data::new(slice::from_raw_parts(bottom, len), is_forward).read(self.origin.0.add(offset)) };
    }

    /// Copies `len` bytes from `from` in `source`, which goes on in zeros, to `offset`.
    #[inline(always)]
    pub unsafe fn write_padded(&mut self, offset: usize, source: Data, from: usize, len: usize) {
        let present = source.window(from, len);
        // SAFETY: the caller's promise.
        unsafe {
            if present.len() != len {
                let zeros = self.view(offset + present.len(), len - present.len());
                bytes::zero(zeros.bottom(), zeros.len());
            }
            self.write(offset, present);
        }
    }

    /// MCOPY.
    #[inline(always)]
    pub(crate) unsafe fn copy_within(&mut self, offset: usize, from: usize, len: usize) {
        self.count_filling(len);
        // SAFETY: the caller's promise.
        unsafe { bytes::copy(self.view(offset, len).bottom(), self.view(from, len).bottom(), len) };
    }
}
