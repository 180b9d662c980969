//! The runtime of compiled EVM contracts, for guests in C. `runtime/include/evm2llvm.h` is generated from it.

#![cfg(any(target_arch = "riscv32", target_arch = "riscv64"))]
#![no_std]

extern crate alloc;

mod frame;
mod hooks;
mod run;
mod system;
