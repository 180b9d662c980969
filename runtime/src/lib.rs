//! The ABI and helpers that compiled EVM contracts link against.
//!
//! Generated code calls three kinds of symbol: helpers, defined here; [hooks](abi::Hook) for state and
//! calls, defined by a host such as `evm2llvm-revm`; and `evm2llvm_keccak256`, which a guest may override.
//! The compiler reads every offset and name that it needs from this crate.

#![no_std]
// Generated code, which exists only on RISC-V, is the one caller of most of this crate.
#![cfg_attr(not(any(target_arch = "riscv32", target_arch = "riscv64")), allow(dead_code))]

extern crate alloc;

/// Defines functions under their own symbol names on RISC-V, for generated code to call.
#[macro_export]
macro_rules! export {
    ($($function:item)*) => {$(
        #[cfg_attr(any(target_arch = "riscv32", target_arch = "riscv64"), unsafe(no_mangle))]
        #[inline(never)]
        $function
    )*};
}

pub mod abi;
pub mod accelerators;
pub mod arithmetic;
pub mod bytes;
mod execute;
pub mod exit;
mod family;
mod frame;
mod hash_cache;
mod helpers;
mod memory;
mod program;

pub use abi::{Status, TraceStep};
pub use execute::NativeStack;
pub use family::{Family, Pattern};
pub use frame::{Code, Environment, Frame, Slot};
pub use hash_cache::HashCache;
pub use memory::{Buffer, Data, Memory, Order};
pub use program::{Entry, Program, TableRow};
pub use ruint::aliases::U256;
