use alloc::vec::Vec;
use core::{fmt, mem};

use revm::{
    DatabaseCommit,
    database::InMemoryDB,
    database_interface::DBErrorMarker,
    primitives::{Address, B256, U256, keccak256},
    state::{AccountInfo, Bytecode, EvmState},
};
use serde::{Deserialize, Serialize};

use crate::Job;

/// revm's in-memory database, which can also list its reads and fail one of them.
#[derive(Debug)]
pub struct Database {
    inner: InMemoryDB,
    recording: bool,
    reads: Vec<Read>,
    reads_so_far: u64,
    failing_read: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Read {
    Account(Address),
    Code(B256),
    Storage(Address, U256),
    BlockHash(u64),
}

/// The failure that [`Job::failing_read`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReadFailed {
    pub index: u64,
}

impl fmt::Display for ReadFailed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "injected failure of database read {}", self.index)
    }
}

impl core::error::Error for ReadFailed {}

impl DBErrorMarker for ReadFailed {}

impl Database {
    pub(crate) fn new(job: &Job) -> Self {
        let mut inner = InMemoryDB::default();
        for (&address, account) in &job.accounts {
            let code = Bytecode::new_raw_checked(account.code.clone())
                .unwrap_or_else(|_| Bytecode::new_legacy(account.code.clone()));
            let info = AccountInfo::new(account.balance, account.nonce, keccak256(&account.code), code);
            inner.insert_account_info(address, info);
            let Ok(stored) = inner.load_account(address);
            stored.storage.extend(account.storage.iter().map(|(&key, &value)| (key, value)));
        }
        let block_hashes = job.block_hashes.iter().map(|(&number, &hash)| (U256::from(number), hash));
        inner.cache.block_hashes.extend(block_hashes);
        let recording = job.record_reads || job.failing_read.is_some();
        Self { inner, recording, reads: Vec::new(), reads_so_far: 0, failing_read: job.failing_read }
    }

    pub(crate) fn has_code(&self, hash: &B256) -> bool {
        self.inner.cache.contracts.contains_key(hash)
    }

    pub(crate) fn take_reads(&mut self) -> Vec<Read> {
        mem::take(&mut self.reads)
    }

    pub(crate) fn commit(&mut self, mut state: EvmState) {
        // `InMemoryDB` would keep empty accounts for ever.
        state
            .values_mut()
            .filter(|account| is_cleared(account))
            .for_each(|account| account.mark_selfdestruct());
        self.inner.commit(state);
    }

    #[cold]
    fn record(&mut self, read: Read) -> Result<(), ReadFailed> {
        // Only revm asks twice for a block's hash, and both engines must fail at the same read.
        if self.failing_read.is_some() && matches!(read, Read::BlockHash(_)) && self.reads.contains(&read) {
            return Ok(());
        }
        self.reads.push(read);
        let index = self.reads_so_far;
        self.reads_so_far += 1;
        if self.failing_read == Some(index) { Err(ReadFailed { index }) } else { Ok(()) }
    }
}

/// Whether EIP-161 removes the account. On earlier forks revm sets the flags so that this is false.
pub(crate) fn is_cleared(account: &revm::state::Account) -> bool {
    account.is_touched() && account.is_empty() && !account.is_created()
}

impl revm::Database for Database {
    type Error = ReadFailed;

    #[inline]
    fn basic(&mut self, address: Address) -> Result<Option<AccountInfo>, ReadFailed> {
        if self.recording {
            self.record(Read::Account(address))?;
            let Ok(info) = self.inner.basic(address);
            return Ok(info.map(|info| AccountInfo { code: None, ..info }));
        }
        self.inner.basic(address).map_err(|never| match never {})
    }

    fn code_by_hash(&mut self, hash: B256) -> Result<Bytecode, ReadFailed> {
        self.record(Read::Code(hash))?;
        self.inner.code_by_hash(hash).map_err(|never| match never {})
    }

    #[inline]
    fn storage(&mut self, address: Address, key: U256) -> Result<U256, ReadFailed> {
        if self.recording {
            self.record(Read::Storage(address, key))?;
        }
        self.inner.storage(address, key).map_err(|never| match never {})
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, ReadFailed> {
        self.record(Read::BlockHash(number))?;
        self.inner.block_hash(number).map_err(|never| match never {})
    }
}
