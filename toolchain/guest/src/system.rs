//! Start-up, panics, and the system calls for input and output.

use alloc::string::ToString;
use core::arch::{asm, global_asm};

use evm2llvm_protocol::ecall;

use crate::heap;

global_asm!(
    ".section .text._start",
    ".globl _start",
    "_start:",
    "lla sp, __stack_top",
    "tail {main}",
    main = sym crate::main,
);

/// Makes a system call with up to five arguments.
///
/// # Safety
/// Pointers among the arguments must be valid for what `evm2llvm_protocol::ecall` says of the call.
macro_rules! system_call {
    ($number:expr, $a0:expr $(, $register:tt = $argument:expr)*) => {{
        let result: usize;
        core::arch::asm!(
            "ecall", in("a7") $number, inlateout("a0") $a0 => result, $(in($register) $argument,)*
            options(nostack),
        );
        result
    }};
}
pub(crate) use system_call;

pub fn read_input() -> &'static [u8] {
    // SAFETY: the call fills the free memory up to the length that it returns.
    unsafe { heap::claim(|free| Some(system_call!(ecall::READ_INPUT, free))) }.unwrap_or_default()
}

pub fn write(stream: usize, bytes: &[u8]) {
    // SAFETY: the call only reads the slice.
    unsafe { system_call!(ecall::WRITE, stream, "a1" = bytes.as_ptr(), "a2" = bytes.len()) };
}

pub fn start_counting() {
    // SAFETY: the call touches no memory.
    unsafe { asm!("ecall", in("a7") ecall::START_COUNTING, options(nostack)) }
}

pub fn stop_counting() {
    // SAFETY: the call touches no memory.
    unsafe { asm!("ecall", in("a7") ecall::STOP_COUNTING, options(nostack)) }
}

pub fn exit(status: usize) -> ! {
    // SAFETY: the call touches no memory, and does not return.
    unsafe { asm!("ecall", in("a7") ecall::EXIT, in("a0") status, options(noreturn)) }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    write(ecall::PANIC, info.to_string().as_bytes());
    exit(1)
}
