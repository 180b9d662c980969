//! The guest's system calls: the number goes in `a7`, arguments from `a0` up, and the result in `a0`.

/// `(status)`: ends the program.
pub const EXIT: usize = 93;
/// `(stream, bytes, length)`: appends to [`RECEIPTS`], [`PANIC`], [`TRACE`] or [`TRACE_STACK`].
pub const WRITE: usize = 64;
/// `(out) -> length`: copies the input.
pub const READ_INPUT: usize = 1000;
/// `(bytes, length, out)`.
pub const KECCAK256: usize = 1001;
pub const START_COUNTING: usize = 1002;
pub const STOP_COUNTING: usize = 1003;
/// `(address, input, length, gas: *mut u64, out) -> length`: `gas` holds the limit, and then the gas
/// used. The result is [`PRECOMPILE_FAILED`] if the precompile halts.
pub const PRECOMPILE: usize = 1004;
/// `(hash, r and s as 64 big-endian bytes, parity, out) -> found`: the authority of an EIP-7702 signature.
pub const RECOVER_AUTHORITY: usize = 1005;

pub const PRECOMPILE_FAILED: usize = u32::MAX as usize;

pub const RECEIPTS: usize = 1;
pub const PANIC: usize = 2;
pub const TRACE: usize = 3;
/// The stack of the step just traced, as little-endian words. Encoding it in the guest would be slow.
pub const TRACE_STACK: usize = 4;
