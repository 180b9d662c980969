//! An [`alloy_evm::EvmFactory`] that runs compiled contracts: use it where `EthEvmFactory` stands.
//!
//! ```
//! use alloy_evm::{Evm, EvmEnv, EvmFactory};
//! use evm2llvm_alloy::CompiledEvmFactory;
//! use revm::{context::TxEnv, database::InMemoryDB};
//!
//! let mut evm = CompiledEvmFactory::new().create_evm(InMemoryDB::default(), EvmEnv::default());
//! assert!(evm.transact(TxEnv::default()).unwrap().result.is_success());
//! ```
//!
//! Stock revm runs instead while an inspector is enabled, if the precompiles have a dynamic lookup, and
//! wherever [`evm2llvm_revm::Evm`] says so, which includes the host.

#![no_std]

extern crate alloc;

mod evm;
mod factory;
mod lookup;

pub use evm::CompiledEvm;
pub use factory::CompiledEvmFactory;
