//! What the host and the RISC-V guest exchange, and the driver that both run a [`Job`] with.
//!
//! The guest's input is one postcard-encoded `(Job, precompile addresses)`, and its output is one
//! [`Receipt`] per transaction.
#![no_std]

extern crate alloc;

mod database;
mod driver;
pub mod ecall;
mod job;
mod receipt;
mod transactions;

pub use database::{Database, Read, ReadFailed};
pub use driver::{Context, Executor, TransactResult, execute};
pub use job::{Account, Job};
pub use receipt::{AccountState, Gas, Log, Receipt, Slot, Status, Step};
