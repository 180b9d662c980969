//! Compiles EVM contracts, links them into a RISC-V guest, runs it, and checks it against revm.
//!
//! ```no_run
//! use evm2llvm::{Engine, Options, Toolchain, call_job, compare, native};
//!
//! let options = Options::default();
//! // PUSH1 2, PUSH1 3, ADD, PUSH0, SSTORE
//! let code = vec![0x60, 2, 0x60, 3, 0x01, 0x5f, 0x55];
//! let job = call_job(options.fork, code.into(), Default::default(), 100_000);
//! let outcome = Toolchain::new()?.run_job(&job, &options, Engine::Compiled)?;
//! assert_eq!(compare(&native::run(&job).receipts, &outcome.receipts), []);
//! # Ok::<(), evm2llvm::Error>(())
//! ```

pub mod bench;
pub mod breakdown;
mod cache;
mod compare;
mod compile;
mod disassemble;
pub mod emulator;
mod error;
pub mod fetch;
mod guest;
pub mod input;
mod link;
pub mod lock;
pub mod native;
pub mod profile;
pub mod replay;
pub mod report;
pub mod statetest;
mod toolchain;
pub mod trace;
pub mod workload;

pub use cache::{Cache, write_atomically};
pub use compare::{Difference, compare};
pub use compile::{Contract, distinct_code};
pub use emulator::{Fault, Outcome};
pub use error::Error;
pub use evm2llvm_lower::{Emit, Extension, Fork, OptLevel, Options, Target};
pub use evm2llvm_protocol::{self as protocol, Account, Job, Receipt, Status};
pub use toolchain::{Engine, Program, Toolchain};
pub use workload::call_job;
