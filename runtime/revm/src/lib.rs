//! Runs revm transactions on compiled EVM contracts.
//!
//! Wrap a stock revm in an [`Evm`], and link the archive from `evm2llvm --emit lib`. Validation, prices,
//! precompiles, accounts and their journal stay revm's. Frames, warmth, storage and transient storage are
//! kept here on native limbs, and storage is written into revm's state when the transaction's code has run.

#![no_std]
// Generated code, which exists only on RISC-V, is the one caller of the hooks.
#![cfg_attr(not(any(target_arch = "riscv32", target_arch = "riscv64")), allow(dead_code))]

extern crate alloc;

mod accounts;
mod call;
mod create;
mod dispatch;
mod engine;
mod evm;
mod first_call;
mod frames;
mod handler;
mod hooks;
mod intrinsic_gas;
mod moves;
mod plain_call;
mod precompile;
mod storage;
mod storage_prices;
mod table;
mod words;
mod world;

pub use evm::{DEFAULT_HOST_STACK, EthContext, Evm, StockEvm};
pub use frames::refund;
