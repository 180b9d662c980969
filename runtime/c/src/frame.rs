//! What hooks can do with a frame. These take and give bytes in their usual order, however the runtime keeps them.
//!
//! The unsafe functions are so for one reason: pointers and ranges must be as their descriptions say.

use alloc::boxed::Box;
use core::ffi::c_void;
use core::ptr;

use evm2llvm_runtime::{Buffer, Data, Frame};

use crate::system::c_slice;

/// A 256-bit number, lowest limb first.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct U256 {
    pub limbs: [u64; 4],
}

/// Starts with the frame that generated code sees. To C it is opaque.
#[repr(C)]
pub struct GuestFrame {
    pub(crate) core: Frame,
    pub(crate) input: Buffer,
    return_data: Buffer,
    context: *mut c_void,
}

/// `depth` is 0 for a transaction's first frame. `context` is the guest's own, for its hooks.
#[unsafe(no_mangle)]
pub extern "C" fn evm2llvm_frame_new(depth: usize, context: *mut c_void) -> *mut GuestFrame {
    let (input, return_data) = (Buffer::with_capacity(256), Buffer::with_capacity(256));
    Box::into_raw(Box::new(GuestFrame { core: Frame::new(depth, ptr::null_mut()), input, return_data, context }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn evm2llvm_frame_free(frame: *mut GuestFrame) {
    // SAFETY: `evm2llvm_frame_new` took the pointer from a box.
    drop(unsafe { Box::from_raw(frame) });
}

#[unsafe(no_mangle)]
pub extern "C" fn evm2llvm_context(frame: &GuestFrame) -> *mut c_void {
    frame.context
}

/// The words that a hook takes, top of the stack first. Its result goes to the first of them.
#[unsafe(no_mangle)]
pub extern "C" fn evm2llvm_operands(frame: &mut GuestFrame) -> *mut U256 {
    frame.core.operands.as_mut_ptr().cast()
}

/// Copies from a range of memory that a hook was given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evm2llvm_read_memory(frame: &GuestFrame, offset: usize, len: usize, out: *mut u8) {
    // SAFETY: see the module's note.
    unsafe { read(frame.core.memory.view(offset, len), out) }
}

/// Copies into a range of memory that a hook was given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evm2llvm_write_memory(
    frame: &mut GuestFrame,
    offset: usize,
    len: usize,
    bytes: *const u8,
) {
    // SAFETY: see the module's note.
    unsafe { frame.core.memory.write(offset, Data::new(c_slice(bytes, len), true)) }
}

/// Keeps a copy of `bytes` for RETURNDATACOPY. The hooks for calls and creation must always call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evm2llvm_set_return_data(frame: &mut GuestFrame, bytes: *const u8, len: usize) {
    // SAFETY: see the module's note.
    frame.core.return_data = frame.return_data.fill(unsafe { c_slice(bytes, len) }, 0);
}

/// The length of the output of a frame that ended with `Return` or `Revert`.
#[unsafe(no_mangle)]
pub extern "C" fn evm2llvm_output_len(frame: &GuestFrame) -> usize {
    frame.core.output.len()
}

/// Copies the output, or its first `max_len` bytes. It lasts until the frame is used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evm2llvm_read_output(frame: &GuestFrame, out: *mut u8, max_len: usize) {
    // SAFETY: see the module's note.
    unsafe { read(frame.core.output.window(0, max_len), out) }
}

unsafe fn read(data: Data, out: *mut u8) {
    if !data.is_empty() {
        // SAFETY: see the module's note.
        unsafe { data.read(out) }
    }
}
