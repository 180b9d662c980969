use alloc::{collections::BTreeMap, string::String, vec::Vec};

use revm::primitives::{Address, B256, Bytes, U256};
use serde::{Deserialize, Serialize};

use crate::Read;

/// Everything that can be observed of one transaction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub status: Status,
    /// Why it halted, or was invalid. Engines may differ in this.
    pub reason: String,
    pub gas: Gas,
    pub output: Bytes,
    pub created_address: Option<Address>,
    pub logs: Vec<Log>,
    /// Every account and slot that was read or written.
    pub state: BTreeMap<Address, AccountState>,
    /// The block hashes and code read; with `Job::record_reads`, the accounts and slots too.
    pub reads: Vec<Read>,
    /// evm2llvm handed the transaction to stock revm.
    pub fell_back: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    #[default]
    Success,
    Revert,
    Halt,
    /// Rejected before execution.
    Invalid,
    DatabaseError,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gas {
    /// What the sender pays for.
    pub used: u64,
    pub refunded: u64,
    /// The part spent on new state (EIP-8037).
    pub state: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Log {
    pub address: Address,
    pub topics: Vec<B256>,
    pub data: Bytes,
}

/// An account as the transaction leaves it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccountState {
    pub balance: U256,
    pub nonce: u64,
    pub code_hash: B256,
    /// The code, if the database has yet to learn it.
    pub new_code: Option<Bytes>,
    /// Only touched accounts are committed.
    pub touched: bool,
    pub created: bool,
    /// Self-destructed, or cleared for being empty.
    pub deleted: bool,
    pub storage: BTreeMap<U256, Slot>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub original: U256,
    pub present: U256,
}

/// The machine just before an opcode, in code compiled for tracing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub pc: usize,
    pub opcode: u8,
    pub gas: u64,
    pub memory_size: usize,
    /// 0 for the first frame.
    pub depth: usize,
    /// Bottom first.
    pub stack: Vec<U256>,
    pub refund: i64,
    pub return_data: Bytes,
}
