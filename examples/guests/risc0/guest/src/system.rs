//! Start-up, panics, and the machine's calls to its host.

use alloc::string::ToString;
use core::arch::{asm, global_asm};

const TERMINATE: usize = 0;
const READ: usize = 1;
const WRITE: usize = 2;
const MAX_BYTES_PER_CALL: usize = 1024;

#[derive(Clone, Copy)]
pub enum Stream {
    Input,
    Output,
    Panic,
    Keccak,
}

global_asm!(".globl _start", "_start:", "lla sp, __ehdr_start", "tail {main}", main = sym crate::main);

#[inline]
pub fn read(stream: Stream, out: &mut [u8]) {
    for chunk in out.chunks_mut(MAX_BYTES_PER_CALL) {
        let (start, len) = (chunk.as_mut_ptr(), chunk.len());
        // SAFETY: the call fills the chunk.
        unsafe {
            asm!("ecall", in("a7") READ, inout("a0") stream as usize => _, in("a1") start, in("a2") len)
        };
    }
}

#[inline]
pub fn write(stream: Stream, bytes: &[u8]) {
    for chunk in bytes.chunks(MAX_BYTES_PER_CALL) {
        let (start, len) = (chunk.as_ptr(), chunk.len());
        // SAFETY: the call only reads the chunk.
        unsafe {
            asm!("ecall", in("a7") WRITE, inout("a0") stream as usize => _, in("a1") start, in("a2") len)
        };
    }
}

pub fn terminate() -> ! {
    // SAFETY: the call touches no memory, and does not return.
    unsafe { asm!("ecall", in("a7") TERMINATE, in("a0") 0, in("a1") 0, options(noreturn)) }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    write(Stream::Panic, info.to_string().as_bytes());
    terminate()
}
