//! Entering and leaving generated code, on a native stack taken from the heap.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem::MaybeUninit;

use crate::abi::{CONTRACT_STACK_BOUND, MEMORY_LIMIT, PAID_BY_CALL, memory_gas};
use crate::{Entry, Frame, Status};

/// How much of a segment is left for nesting after the first frame's needs.
const SEGMENT_SLACK: usize = 1 << 20;

/// The native stack of nested frames: a chain of segments, since calls nest 1,024 deep and a zkVM has no
/// guard page.
pub struct NativeStack {
    host_reserve: usize,
    segments: Vec<Box<[MaybeUninit<u128>]>>,
    in_use: usize,
    /// The lowest address of the segment in use plus all that a frame may need, or the highest address.
    entry_limit: usize,
}

impl NativeStack {
    /// `host_reserve` is the stack that hooks may use, with the database and precompiles behind them.
    pub fn new(host_reserve: usize) -> Self {
        let mut stack = Self { host_reserve, segments: Vec::new(), in_use: 0, entry_limit: usize::MAX };
        stack.add_segment();
        stack
    }

    /// One bound is for the contract, and a second leaves it room to recurse.
    fn frame_need(&self) -> usize {
        self.host_reserve + 2 * CONTRACT_STACK_BOUND
    }

    #[cold]
    fn add_segment(&mut self) {
        self.segments.push(Box::new_uninit_slice((self.frame_need() + SEGMENT_SLACK) / size_of::<u128>()));
    }

    /// Runs `frame` from `entry` to its end.
    ///
    /// # Safety
    /// The frame's code, input and environment must be live, and `entry` must be the interpreter or have
    /// been compiled from that code. Hooks may use both pointers meanwhile, so hold no reference to either.
    #[inline]
    pub unsafe fn execute(this: *mut Self, frame: *mut Frame, entry: Entry) -> Status {
        // SAFETY: the caller's promise. No reference lasts across the call.
        unsafe {
            let outer_limit = (*this).entry_limit;
            let stack_pointer = machine::stack_pointer();
            if stack_pointer >= outer_limit {
                return evm2llvm_code_execute(frame, entry, outer_limit, 0);
            }
            let top = (*this).next_segment();
            let status = evm2llvm_code_execute(frame, entry, (*this).entry_limit, top);
            (*this).in_use -= 1;
            (*this).entry_limit = outer_limit;
            status
        }
    }

    /// Moves on to the next segment, and returns its top.
    #[inline]
    fn next_segment(&mut self) -> usize {
        if self.in_use == self.segments.len() {
            self.add_segment();
        }
        let range = self.segments[self.in_use].as_mut_ptr_range();
        self.in_use += 1;
        self.entry_limit = range.start.addr() + self.frame_need();
        // The RISC-V ABI wants 16, which is more than `u128` has on RV32.
        range.end.expose_provenance() & !15
    }
}

crate::export! {
    /// Runs a frame on the stack whose top is `new_stack`, or on this one if that is zero.
    unsafe extern "C" fn evm2llvm_code_execute(
        frame: *mut Frame,
        entry: Entry,
        entry_limit: usize,
        new_stack: usize,
    ) -> Status {
        // SAFETY: as for `NativeStack::execute`.
        unsafe {
            (*frame).memory.reset();
            let input = (*frame).input;
            (*frame).input_word_limit.0 = input.len().saturating_sub(31);
            if input.is_forward {
                // The caller's memory has turned, and perhaps for this frame's sake.
                ((*frame).input_word_limit.0, (*frame).memory.allowance.0) = (0, PAID_BY_CALL);
            }
            (*frame).return_data.len.0 = 0;
            (*frame).output.len.0 = 0;
            (*frame).stack_base.0 = 0;
            (*frame).loops.table.0 = 0;
            (*frame).recursion_limit.0 = entry_limit - CONTRACT_STACK_BOUND;
            // A halt in the copy of a loop leaves this pointing at the loop's first slot.
            let stack = (*frame).stack;
            let status = machine::enter(frame, entry, new_stack);
            (*frame).stack = stack;
            let Frame { memory, output, .. } = &mut *frame;
            output.is_forward = memory.order.is_forward;
            if output.is_forward {
                // Generated code finds the output as if memory were back to front.
                *output = memory.view(memory.origin.0.addr().wrapping_sub(output.origin.0.addr()), output.len());
            }
            if (*frame).gas < 0 { Status::OutOfGas } else { settle(&*frame, status.assume_init()) }
        }
    }
}

/// Memory beyond the limit is an ordinary halt unless the frame could have paid for the limit itself.
#[inline]
fn settle(frame: &Frame, status: Status) -> Status {
    let cannot_pay =
        || (frame.gas as u64) < memory_gas(MEMORY_LIMIT) - memory_gas(frame.memory.size.0 as u64);
    if status == Status::MemoryLimit && cannot_pay() { Status::OutOfGas } else { status }
}

#[cfg(any(target_arch = "riscv32", target_arch = "riscv64"))]
#[path = "riscv.rs"]
mod machine;

#[cfg(not(any(target_arch = "riscv32", target_arch = "riscv64")))]
mod machine {
    use crate::{Entry, Frame, Status};

    pub fn stack_pointer() -> usize {
        0
    }

    pub unsafe fn enter(_: *mut Frame, _: Entry, _: usize) -> core::mem::MaybeUninit<Status> {
        unreachable!("an `Entry` exists only on RISC-V")
    }
}
