//! The frames, one for each depth, and running one of them.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ptr;

use evm2llvm_runtime::{Entry, Frame, HashCache, NativeStack, Status};
use revm::interpreter::{GasTracker, InstructionResult};

use crate::accounts::AccountRow;
use crate::engine::{Abort, Engine};

/// A [`Frame`] with what the hooks keep beside it.
#[repr(C)]
pub struct CallFrame {
    pub core: Frame,
    pub engine: *mut Engine,
    /// The row of the account whose storage this frame uses.
    pub account: AccountRow,
    pub is_static: bool,
    /// The refund and the state gas. The gas left is in step only while a hook needs it to be.
    pub tracker: GasTracker,
}

/// The frames, and what they share. They are held by pointer, since generated code and hooks both use them.
pub struct Frames {
    by_depth: Vec<*mut CallFrame>,
    hashes: *mut HashCache,
    native_stack: NativeStack,
}

impl Frames {
    pub fn new(host_stack: usize) -> Self {
        let hashes = Box::into_raw(HashCache::new());
        Self { by_depth: Vec::new(), hashes, native_stack: NativeStack::new(host_stack) }
    }

    /// `depth` is at most one more than has been asked for before.
    #[inline(always)]
    pub fn at(&mut self, depth: usize) -> *mut CallFrame {
        self.by_depth.get(depth).copied().unwrap_or_else(|| self.add())
    }

    #[cold]
    fn add(&mut self) -> *mut CallFrame {
        let frame = CallFrame {
            core: Frame::new(self.by_depth.len(), self.hashes),
            engine: ptr::null_mut(),
            account: AccountRow::UNSET,
            is_static: false,
            tracker: GasTracker::default(),
        };
        *self.by_depth.push_mut(Box::into_raw(Box::new(frame)))
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        // SAFETY: each pointer was taken from a box.
        unsafe {
            self.by_depth.iter().for_each(|&frame| drop(Box::from_raw(frame)));
            drop(Box::from_raw(self.hashes));
        }
    }
}

impl Engine {
    /// Runs a frame whose code, input, addresses and tracker are set.
    ///
    /// # Safety
    /// As for [`NativeStack::execute`], and a world must be attached.
    #[inline(always)]
    pub unsafe fn run(this: *mut Self, frame: *mut CallFrame, entry: Entry) -> InstructionResult {
        // SAFETY: the caller's promise.
        unsafe {
            (*frame).engine = this;
            (*frame).core.environment.0 = &raw const (*this).environment;
            (*frame).core.gas = (*frame).tracker.remaining() as i64;
            let status = NativeStack::execute(&raw mut (*this).frames.native_stack, frame.cast(), entry);
            (*frame).tracker.set_remaining((*frame).core.gas as u64);
            match status {
                Status::Return => InstructionResult::Return,
                Status::Stop => InstructionResult::Stop,
                Status::Revert => InstructionResult::Revert,
                Status::SelfDestruct => InstructionResult::SelfDestruct,
                halt => (*this).halt(&mut *frame, halt),
            }
        }
    }

    #[cold]
    fn halt(&mut self, frame: &mut CallFrame, status: Status) -> InstructionResult {
        frame.tracker.spend_all();
        frame.core.output.len.0 = 0;
        match status {
            Status::InvalidOpcode => return InstructionResult::OpcodeNotFound,
            Status::InvalidJump => return InstructionResult::InvalidJump,
            Status::StackUnderflow => return InstructionResult::StackUnderflow,
            Status::StackOverflow => return InstructionResult::StackOverflow,
            Status::ReturnDataOutOfBounds => return InstructionResult::OutOfOffset,
            Status::MemoryLimit => self.abort = Some(Abort::MemoryLimit),
            Status::BrokenFact => self.abort = Some(Abort::BrokenFact),
            _ => {}
        }
        InstructionResult::OutOfGas
    }
}

/// The transaction's refund counter, for a trace.
///
/// # Safety
/// `frame` must be the running frame of an [`Evm`](crate::Evm).
pub unsafe fn refund(frame: *const Frame) -> i64 {
    // SAFETY: the frame starts a `CallFrame`, and all those above it are live.
    unsafe {
        let frames = &(*(*frame.cast::<CallFrame>()).engine).frames.by_depth;
        frames[..=(*frame).depth.0].iter().map(|&frame| (*frame).tracker.refunded()).sum()
    }
}
