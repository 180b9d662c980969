//! Binds compiled EVM contracts to the accelerators of zkVMs.
//!
//! Turn on a zkVM's features, and name this crate once so that it is linked:
//!
//! ```
//! use evm2llvm_accelerators as _;
//! ```
//!
//! Off RISC-V the features do nothing. For another zkVM, define the symbols of
//! [`evm2llvm_runtime::accelerators`] and `evm2llvm_keccak256`, for which [`keccak256`] may serve.

#![no_std]

#[cfg(all(feature = "sp1", target_arch = "riscv64"))]
pub mod sp1;
mod sponge;
#[cfg(any(target_arch = "riscv32", target_arch = "riscv64"))]
mod standard;

pub use sponge::keccak256;
