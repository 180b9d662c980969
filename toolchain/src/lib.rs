//! Compiles EVM contracts, links them into a RISC-V guest, runs it, and checks it against revm.
//!
//! A [`Toolchain`] does all that the command does. This makes an archive for a guest to link:
//!
//! ```
//! use evm2llvm::{Options, Toolchain};
//!
//! // PUSH1 2, PUSH1 3, ADD, PUSH0, SSTORE
//! let code = vec![0x60, 2, 0x60, 3, 0x01, 0x5f, 0x55];
//! let archive = Toolchain::new()?.build_archive(&[code.into()], None, &Options::default())?;
//! # let directory = tempfile::tempdir().unwrap();
//! # let directory = directory.path();
//! archive.write(&directory.join("contracts.a"))?;
//! # Ok::<(), evm2llvm::Error>(())
//! ```
//!
//! This runs the same code on the emulator, and checks the result:
//!
//! ```
//! use evm2llvm::{Engine, Options, Toolchain, call_job, compare, native};
//!
//! # let code = vec![0x60, 2, 0x60, 3, 0x01, 0x5f, 0x55];
//! let options = Options::default();
//! let job = call_job(options.fork, code.into(), Default::default(), 100_000);
//! let outcome = Toolchain::new()?.run_job(&job, &options, Engine::Compiled)?;
//! assert_eq!(compare(&native::run(&job).receipts, &outcome.receipts), []);
//! # Ok::<(), evm2llvm::Error>(())
//! ```
//!
//! [`input`] reads contracts from users' files, [`workload`] reads blocks, and [`replay`] sets a block's cost
//! beside revm's.

mod annotate;
mod archive;
pub mod bench;
pub mod breakdown;
mod cache;
mod compare;
mod compile;
pub mod emulator;
mod error;
pub mod fetch;
mod files;
mod guest;
pub mod input;
mod link;
mod llvm_lines;
pub mod lock;
pub mod native;
pub mod profile;
mod progress;
pub mod replay;
pub mod report;
pub mod statetest;
mod toolchain;
pub mod trace;
pub mod workload;

pub use alloy_primitives::Bytes;
pub use archive::{Archive, Guidance};
pub use cache::Cache;
pub use compare::{Difference, compare};
pub use compile::{Contract, distinct_code};
pub use emulator::{Fault, Outcome};
pub use error::Error;
pub use evm2llvm_lower::{Compiled, Emit, Extension, Fork, OptLevel, Options, PASSES, Target};
pub use evm2llvm_protocol::{self as protocol, Account, Job, Receipt, Status};
pub use files::write_atomically;
pub use toolchain::{Engine, Program, Toolchain};
pub use workload::call_job;
