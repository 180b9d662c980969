//! Runs a frame.

use alloc::boxed::Box;
use core::slice;

use evm2llvm_runtime::{Code, Entry, Environment, NativeStack, Program, Slot, Status};

use crate::frame::{GuestFrame, U256};
use crate::system::c_slice;

const JUMPDEST: u8 = 0x5b;
const PUSH0: u8 = 0x5f;
const PUSH32: u8 = 0x7f;

/// What a frame is asked to do. All that it points at must last until the frame ends.
#[repr(C)]
pub struct Message {
    /// Below 2^160.
    pub address: U256,
    /// Below 2^160.
    pub caller: U256,
    pub value: U256,
    /// What `evm2llvm_find_entry` gave for this code.
    pub entry: Entry,
    /// Followed by 33 zero bytes, which `code_len` leaves out.
    pub code: *const u8,
    pub code_len: usize,
    /// From `evm2llvm_find_jumpdests`.
    pub jumpdests: *const u8,
    pub input: *const u8,
    /// At most 2^30.
    pub input_len: usize,
    pub environment: *const Environment,
}

/// The fork that the linked archive was compiled for, as revm's `SpecId` numbers it.
#[unsafe(no_mangle)]
pub extern "C" fn evm2llvm_fork() -> u32 {
    program().fork
}

/// What runs this code: its compiled form or its family's if the archive has one, or else the interpreter.
/// `hash` is trusted to be the code's Keccak-256. Keep the result, since finding a family reads the code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evm2llvm_find_entry(code: *const u8, len: usize, hash: *const u8) -> Entry {
    // SAFETY: the caller passes the code and 32 bytes of hash.
    let (code, hash) = unsafe { (c_slice(code, len), hash.cast::<[u64; 4]>().read_unaligned()) };
    let family = || program().families_of_len(len).iter().find(|family| family.includes(code));
    program().find(&hash).or_else(|| Some(family()?.entry.0)).unwrap_or(program().interpreter.0)
}

/// Fills the `(len + 7) / 8` bytes of `table` with one bit for each byte of code, set for a JUMPDEST.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evm2llvm_find_jumpdests(code: *const u8, len: usize, table: *mut u8) {
    if len == 0 {
        return;
    }
    // SAFETY: the caller passes this many bytes of each.
    let (code, table) = unsafe { (c_slice(code, len), slice::from_raw_parts_mut(table, len.div_ceil(8))) };
    table.fill(0);
    let mut pc = 0;
    while let Some(&opcode) = code.get(pc) {
        table[pc / 8] |= u8::from(opcode == JUMPDEST) << (pc % 8);
        pc += 1 + if (PUSH0..=PUSH32).contains(&opcode) { usize::from(opcode - PUSH0) } else { 0 };
    }
}

/// The native stack that all frames share. `hook_stack` is how many bytes of it the hooks may use.
#[unsafe(no_mangle)]
pub extern "C" fn evm2llvm_stack_new(hook_stack: usize) -> *mut NativeStack {
    Box::into_raw(Box::new(NativeStack::new(hook_stack)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn evm2llvm_stack_free(stack: *mut NativeStack) {
    // SAFETY: `evm2llvm_stack_new` took the pointer from a box.
    drop(unsafe { Box::from_raw(stack) });
}

/// Runs the message's code. `gas` holds the limit, and then what is left, which is none after a halt.
/// A hook may call this with another frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evm2llvm_execute(
    stack: *mut NativeStack,
    frame: *mut GuestFrame,
    message: &Message,
    gas: &mut i64,
) -> Status {
    // SAFETY: the caller passes a live stack and frame, and a message as described. No reference to the
    // first two lasts while hooks run.
    let status = unsafe {
        let GuestFrame { core, input, .. } = &mut *frame;
        [core.address, core.caller, core.value] = [message.address, message.caller, message.value]
            .map(|word| evm2llvm_runtime::U256::from_limbs(word.limbs));
        core.code = Code {
            bytes: Slot(message.code),
            len: Slot(message.code_len),
            jump_table: Slot(message.jumpdests),
        };
        // Skewed so that the words after a selector are aligned.
        core.input = input.fill(c_slice(message.input, message.input_len), 4);
        (core.environment, core.gas) = (Slot(message.environment), *gas);
        let status = NativeStack::execute(stack, frame.cast(), message.entry);
        *gas = (*frame).core.gas;
        status
    };
    if !matches!(status, Status::Stop | Status::Return | Status::Revert | Status::SelfDestruct) {
        *gas = 0;
    }
    status
}

fn program() -> &'static Program {
    Program::linked().expect("this crate is empty off RISC-V")
}
