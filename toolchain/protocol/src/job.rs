use alloc::{collections::BTreeMap, vec::Vec};

use revm::{
    context::{BlockEnv, CfgEnv, TxEnv},
    primitives::{Address, B256, Bytes, U256, eip4844, hardfork::SpecId},
};
use serde::{Deserialize, Serialize};

use crate::{Context, Database};

/// EIP-7594.
const MAX_BLOBS_PER_TRANSACTION_OSAKA: u64 = 6;

/// Transactions to run in order, and the world that they start from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub spec: SpecId,
    pub block: BlockEnv,
    pub block_hashes: BTreeMap<u64, B256>,
    pub accounts: BTreeMap<Address, Account>,
    #[serde(with = "crate::transactions")]
    pub transactions: Vec<TxEnv>,
    /// Replaces the fork's cap on a transaction's gas (EIP-7825).
    pub gas_limit_cap: Option<u64>,
    /// Serve code only on request, and list every database read in the receipts. This costs counted
    /// instructions, so measurements leave it off.
    pub record_reads: bool,
    /// Fail the database read with this index, counting from 0 over the job. Implies `record_reads`.
    pub failing_read: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub balance: U256,
    pub nonce: u64,
    pub code: Bytes,
    pub storage: BTreeMap<U256, U256>,
}

impl Job {
    /// A mainnet context that holds the job's starting state.
    pub fn context(&self) -> Context {
        let mut cfg = CfgEnv::new_with_spec(self.spec);
        cfg.tx_gas_limit_cap = self.gas_limit_cap;
        cfg.set_max_blobs_per_tx(match self.spec {
            SpecId::OSAKA | SpecId::AMSTERDAM => MAX_BLOBS_PER_TRANSACTION_OSAKA,
            SpecId::PRAGUE => eip4844::MAX_BLOB_NUMBER_PER_BLOCK_PRAGUE,
            _ => eip4844::MAX_BLOB_NUMBER_PER_BLOCK_CANCUN,
        });
        Context::new(Database::new(self), self.spec).with_cfg(cfg).with_block(self.block.clone())
    }
}
