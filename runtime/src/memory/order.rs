//! When memory turns round.
//!
//! Hashes, logs, precompiles and code have their bytes in the usual order, and reversing them for each use
//! would cost without bound. So a frame counts the bytes that its order makes it reverse, and once they come
//! to enough, reverses all of memory in place. Only the interpreter can use forward memory: compiled code
//! may exit for it to turn, and it turns back before compiled code runs again.

use super::Memory;
use crate::abi::{PAID_BY_CALL, SHORT_RANGE};
use crate::{Slot, bytes};

/// The bytes that a frame may reverse before its first turn, for which the gas for growing memory pays.
pub(super) const FIRST_ALLOWANCE: usize = 4 << 10;

/// However large its memory, a frame that has reversed this many should leave even heavy code for its first turn.
const FIRST_OVERDRAFT: usize = 32 << 10;

/// All zero when a frame starts.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct Order {
    /// The bytes that the other order would have saved from reversal, since the last turn.
    pub regret: u32,
    /// Once those are a lot, about the length of the last range reversed, as far as it fits.
    pub overdraft: u16,
    pub is_forward: bool,
    pub(super) has_turned: bool,
}

impl Memory {
    /// The regret that earns a later turn. A turn forward must also earn the turn back, which may be forced.
    /// Memory that is used by the word is mostly zeros, which are quick to turn.
    fn limit(&self) -> usize {
        let size = self.size.0;
        FIRST_ALLOWANCE + if self.order.is_forward { size / 2 } else { 3 * size }
    }

    fn renew_allowance(&mut self) {
        self.allowance = Slot(self.limit().saturating_sub(self.order.regret as usize));
    }

    /// Counts a range that is reversed. Its opcode saves enough elsewhere to pay for the first `paid` bytes.
    #[inline(always)]
    pub(super) fn count_reversal(&mut self, len: usize, paid: usize) {
        if len > paid {
            self.add_regret(len - paid);
        }
    }

    #[inline(never)]
    fn add_regret(&mut self, bytes: usize) {
        self.allowance.0 = self.allowance.0.saturating_sub(bytes);
        self.order.regret = self.order.regret.saturating_add(bytes as u32);
        let limit = if self.order.has_turned { self.limit() } else { self.limit().min(FIRST_OVERDRAFT) };
        if self.order.regret as usize >= limit {
            self.order.overdraft = (bytes + SHORT_RANGE).try_into().unwrap_or(u16::MAX);
        }
    }

    /// Counts what a callee, which has ended, may have reversed because its input from here was back to front.
    #[inline(always)]
    pub fn count_callee(&mut self, callee: &Self, input_len: usize) {
        if input_len > PAID_BY_CALL && !self.order.is_forward {
            let reversed = if callee.order.is_forward { input_len } else { callee.order.regret as usize };
            self.count_reversal(reversed.min(input_len), PAID_BY_CALL);
        }
    }

    /// Counts a range that needs no reversal only because memory is forward.
    #[inline(always)]
    pub(super) fn count_saving(&mut self, len: usize) {
        if self.order.regret != 0 {
            self.order.regret = self.order.regret.saturating_sub(len as u32);
            self.renew_allowance();
        }
    }

    /// Counts a range as a saving or else as a reversal.
    #[inline(always)]
    pub(super) fn count_range(&mut self, len: usize, paid: usize, is_saving: bool) {
        if is_saving { self.count_saving(len) } else { self.count_reversal(len, paid) }
    }

    /// Counts a copy that is as cheap in either order. Its bytes would be dear to reverse later, so they
    /// bring the first turn nearer.
    #[inline(always)]
    pub(crate) fn count_filling(&mut self, len: usize) {
        if len > SHORT_RANGE && !self.order.has_turned {
            self.allowance.0 = self.allowance.0.saturating_sub(len - SHORT_RANGE);
        }
    }

    /// Turns if that is due, counting `len` bytes that are about to be wanted in the given order.
    pub(crate) fn consider_turning(&mut self, len: usize, wants_forward: bool) {
        if self.order.has_turned {
            self.renew_allowance();
        }
        if self.allowance.0 <= if wants_forward == self.order.is_forward { 0 } else { len } {
            self.turn();
        }
    }

    /// Ends every view of memory.
    #[cold]
    pub(crate) fn turn(&mut self) {
        let (bottom, len) = (self.view(0, self.ready.0).bottom(), self.ready.0);
        // SAFETY: what is ready lies in the buffer, in whole aligned words.
        unsafe { bytes::reverse_in_place(bottom, len, self.size.0) };
        let is_forward = !self.order.is_forward;
        self.order = Order { is_forward, has_turned: true, ..Order::default() };
        self.renew_allowance();
        (self.origin.0, self.word_limit.0) =
            if is_forward { (bottom, 0) } else { (bottom.wrapping_add(len), self.size.0.saturating_sub(31)) };
    }
}
