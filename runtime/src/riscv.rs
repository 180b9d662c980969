//! The switch between Rust and generated code.

use core::arch::{asm, naked_asm};
use core::mem::{MaybeUninit, offset_of};

use crate::{Entry, Frame, Status};

#[cfg(target_arch = "riscv64")]
macro_rules! xlen {
    (load) => {
        "ld"
    };
    (store) => {
        "sd"
    };
    (rv32 $line:literal) => {
        ""
    };
}

#[cfg(target_arch = "riscv32")]
macro_rules! xlen {
    (load) => {
        "lw"
    };
    (store) => {
        "sw"
    };
    (rv32 $line:literal) => {
        $line
    };
}

/// Loads or stores `ra` and the callee-saved registers at the stack pointer.
macro_rules! saved_registers {
    ($access:ident) => {
        concat!(
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11\n",
            xlen!($access),
            " s\\n, 8 * \\n(sp)\n",
            ".endr\n",
            xlen!($access),
            " ra, 96(sp)",
        )
    };
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer: usize;
    // SAFETY: only reads a register.
    unsafe { asm!("mv {}, sp", out(reg) pointer, options(nomem, nostack)) };
    pointer
}

/// Jumps to `entry`, and returns when that calls `evm2llvm_leave`.
// SAFETY: the two halves together keep the C calling convention. Only generated code runs between
// them, so the jump out skips no Rust frame.
#[unsafe(naked)]
pub unsafe extern "C" fn enter(frame: *mut Frame, entry: Entry, new_stack: usize) -> MaybeUninit<Status> {
    naked_asm!(
        "addi sp, sp, -112",
        saved_registers!(store),
        concat!(xlen!(store), " sp, {host_stack}(a0)"),
        "mv s11, a0",
        concat!(xlen!(load), " s7, {memory}(a0)"),
        concat!(xlen!(load), " s10, {gas}(a0)"),
        xlen!(rv32 "lw s9, {gas} + 4(a0)"),
        "bnez a2, 1f",
        "jr a1",
        "1: mv sp, a2",
        "jr a1",
        host_stack = const offset_of!(Frame, host_stack),
        memory = const offset_of!(Frame, memory.origin),
        gas = const offset_of!(Frame, gas),
    )
}

// SAFETY: see `enter`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn evm2llvm_leave(status: Status) -> ! {
    naked_asm!(
        concat!(xlen!(store), " s10, {gas}(s11)"),
        xlen!(rv32 "sw s9, {gas} + 4(s11)"),
        concat!(xlen!(load), " sp, {host_stack}(s11)"),
        saved_registers!(load),
        "addi sp, sp, 112",
        "ret",
        host_stack = const offset_of!(Frame, host_stack),
        gas = const offset_of!(Frame, gas),
    )
}
