//! A block's transactions with the state that they need, and perhaps their receipts.

use std::{collections::BTreeMap, path::Path};

use alloy_primitives::{Address, B256, Bytes, TxKind, U8, U64, U128, U256};
use evm2llvm_protocol::Log;
use revm::{
    context::{BlockEnv, TransactionType, TxEnv},
    context_interface::{
        either::Either,
        transaction::{AccessList, SignedAuthorization},
    },
    primitives::{eip4844, hardfork::SpecId},
};
use serde::{Deserialize, Serialize};

use crate::{
    Account, Error, Fork, Job,
    input::{check_version, parse_json, read_json},
};

/// Of the file format. A file without a version has this one.
pub(crate) const VERSION: u32 = 1;
const KIND: &str = "workload";

/// The sender in [`call_job`].
pub const CALLER: Address = Address::repeat_byte(0x11);
/// Where [`call_job`] puts the code.
pub const CONTRACT: Address = Address::repeat_byte(0xcc);

/// When mainnet's blob parameters changed during Osaka (EIP-7892), and the new fee update fraction.
const BLOB_SCHEDULE: [(u64, u64); 2] = [(1_765_290_071, 8_346_193), (1_767_747_671, 11_684_671)];

#[derive(Clone, Debug)]
pub struct Workload {
    pub job: Job,
    /// One for each transaction, or none at all.
    pub receipts: Vec<ExpectedReceipt>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExpectedReceipt {
    pub status: U8,
    pub gas_used: U64,
    pub logs: Option<Vec<Log>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Bytes>,
}

/// One call to `code`, in an otherwise empty world.
pub fn call_job(fork: Fork, code: Bytes, calldata: Bytes, gas_limit: u64) -> Job {
    let caller = Account { balance: U256::from(u128::MAX), ..Account::default() };
    let contract = Account { nonce: 1, code, ..Account::default() };
    Job {
        spec: fork.0,
        block: BlockEnv { number: U256::ONE, ..BlockEnv::default() },
        accounts: [(CALLER, caller), (CONTRACT, contract)].into(),
        transactions: vec![TxEnv {
            caller: CALLER,
            kind: CONTRACT.into(),
            data: calldata,
            gas_limit,
            ..TxEnv::default()
        }],
        // From Amsterdam on, the cap splits the gas rather than limiting it.
        gas_limit_cap: (fork.0 == SpecId::OSAKA).then_some(u64::MAX),
        ..Job::default()
    }
}

impl Workload {
    /// `fork` overrides the file's.
    pub fn read(path: &Path, fork: Option<Fork>) -> Result<Self, Error> {
        Self::from_file(read_json(path, KIND)?, path, fork)
    }

    /// `path` names the text in errors.
    pub(crate) fn parse(json: &str, path: &Path) -> Result<Self, Error> {
        Self::from_file(parse_json(json, path, KIND)?, path, None)
    }

    fn from_file(file: WorkloadFile, path: &Path, fork: Option<Fork>) -> Result<Self, Error> {
        check_version(path, KIND, file.version.unwrap_or(VERSION), VERSION)?;
        let named: Fork =
            file.fork.parse().map_err(|error| Error::input(path, format!("\"fork\": {error}")))?;
        let (spec, receipts) = (fork.unwrap_or(named).0, file.receipts.unwrap_or_default());
        if !receipts.is_empty() && receipts.len() != file.block.transactions.len() {
            let problem =
                format!("{} receipts for {} transactions", receipts.len(), file.block.transactions.len());
            return Err(Error::input(path, problem));
        }
        let job = Job {
            spec,
            block: file.block.environment(spec),
            block_hashes: file
                .block_hashes
                .into_iter()
                .flatten()
                .map(|(number, hash)| (number.to(), hash))
                .collect(),
            accounts: file.pre.into_iter().map(|(address, account)| (address, account.into())).collect(),
            transactions: file.block.transactions.into_iter().map(TxEnv::from).collect(),
            ..Job::default()
        };
        Ok(Self { job, receipts })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with `fork`, `block` and `pre`")]
struct WorkloadFile {
    version: Option<u32>,
    fork: String,
    block: Block,
    block_hashes: Option<BTreeMap<U64, B256>>,
    pre: BTreeMap<Address, PreAccount>,
    receipts: Option<Vec<ExpectedReceipt>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PreAccount {
    pub balance: U256,
    pub nonce: U64,
    pub code: Bytes,
    pub storage: BTreeMap<U256, U256>,
}

impl From<PreAccount> for Account {
    fn from(PreAccount { balance, nonce, code, storage }: PreAccount) -> Self {
        Self { balance, nonce: nonce.to(), code, storage }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Block {
    number: Option<U256>,
    miner: Option<Address>,
    timestamp: Option<U64>,
    gas_limit: Option<U64>,
    base_fee_per_gas: Option<U64>,
    difficulty: Option<U256>,
    mix_hash: Option<B256>,
    excess_blob_gas: Option<U64>,
    slot_number: Option<U64>,
    transactions: Vec<Transaction>,
}

impl Block {
    fn environment(&self, spec: SpecId) -> BlockEnv {
        let or_zero = |quantity: Option<U64>| quantity.unwrap_or_default().to::<u64>();
        let mut block = BlockEnv {
            number: self.number.unwrap_or_default(),
            beneficiary: self.miner.unwrap_or_default(),
            timestamp: U256::from(or_zero(self.timestamp)),
            gas_limit: self.gas_limit.unwrap_or(U64::MAX).to(),
            basefee: or_zero(self.base_fee_per_gas),
            difficulty: self.difficulty.unwrap_or_default(),
            prevrandao: Some(self.mix_hash.unwrap_or_default()),
            blob_excess_gas_and_price: None,
            slot_num: or_zero(self.slot_number),
        };
        block.set_blob_excess_gas_and_price(
            or_zero(self.excess_blob_gas),
            blob_fee_fraction(spec, or_zero(self.timestamp)),
        );
        block
    }
}

fn blob_fee_fraction(spec: SpecId, timestamp: u64) -> u64 {
    match BLOB_SCHEDULE.iter().rfind(|&&(start, _)| timestamp >= start) {
        Some(&(_, fraction)) if spec >= SpecId::OSAKA => fraction,
        _ if spec >= SpecId::PRAGUE => eip4844::BLOB_BASE_FEE_UPDATE_FRACTION_PRAGUE,
        _ => eip4844::BLOB_BASE_FEE_UPDATE_FRACTION_CANCUN,
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Transaction {
    #[serde(rename = "type")]
    kind: Option<U8>,
    from: Address,
    to: Option<Address>,
    nonce: U64,
    gas: U64,
    value: Option<U256>,
    input: Option<Bytes>,
    chain_id: Option<U64>,
    gas_price: Option<U128>,
    max_fee_per_gas: Option<U128>,
    max_priority_fee_per_gas: Option<U128>,
    max_fee_per_blob_gas: Option<U128>,
    access_list: Option<AccessList>,
    blob_versioned_hashes: Option<Vec<B256>>,
    authorization_list: Option<Vec<SignedAuthorization>>,
}

impl From<Transaction> for TxEnv {
    fn from(tx: Transaction) -> Self {
        let implied_kind = match &tx {
            Transaction { authorization_list: Some(_), .. } => TransactionType::Eip7702,
            Transaction { blob_versioned_hashes: Some(_), .. } => TransactionType::Eip4844,
            Transaction { max_fee_per_gas: Some(_), .. } => TransactionType::Eip1559,
            Transaction { access_list: Some(_), .. } => TransactionType::Eip2930,
            _ => TransactionType::Legacy,
        };
        Self {
            tx_type: tx.kind.map_or(implied_kind as u8, |kind| kind.to()),
            caller: tx.from,
            gas_limit: tx.gas.to(),
            gas_price: tx.max_fee_per_gas.or(tx.gas_price).unwrap_or_default().to(),
            kind: TxKind::from(tx.to),
            value: tx.value.unwrap_or_default(),
            data: tx.input.unwrap_or_default(),
            nonce: tx.nonce.to(),
            // Some nodes give 0 for a transaction from before EIP-155.
            chain_id: Some(tx.chain_id.filter(|id| !id.is_zero()).map_or(1, |id| id.to())),
            access_list: tx.access_list.unwrap_or_default(),
            gas_priority_fee: tx.max_priority_fee_per_gas.map(|fee| fee.to()),
            blob_hashes: tx.blob_versioned_hashes.unwrap_or_default(),
            max_fee_per_blob_gas: tx.max_fee_per_blob_gas.unwrap_or_default().to(),
            authorization_list: tx.authorization_list.into_iter().flatten().map(Either::Left).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use revm::context_interface::transaction::{AccessListItem, Authorization};

    use super::*;

    #[test]
    fn the_blob_fee_follows_the_fork_and_then_the_clock() {
        assert_eq!(blob_fee_fraction(SpecId::CANCUN, u64::MAX), 3_338_477);
        assert_eq!(blob_fee_fraction(SpecId::OSAKA, 1_765_290_070), 5_007_716);
        assert_eq!(blob_fee_fraction(SpecId::OSAKA, 1_765_290_071), 8_346_193);
        assert_eq!(blob_fee_fraction(SpecId::OSAKA, u64::MAX), 11_684_671);
    }

    #[test]
    fn a_job_reaches_the_guest_unchanged() {
        let mut job = call_job(Fork::default(), Bytes::from([0x5f]), Bytes::from([1]), 50_000);
        let authorization = Authorization { chain_id: U256::ONE, address: CONTRACT, nonce: 3 };
        let signed = SignedAuthorization::new_unchecked(authorization, 1, U256::from(5), U256::from(6));
        job.transactions[0].authorization_list =
            vec![Either::Left(signed.clone()), Either::Right(signed.into_recovered())];
        job.transactions[0]
            .access_list
            .0
            .push(AccessListItem { address: CALLER, storage_keys: vec![B256::ZERO] });
        let (decoded, _): (Job, Vec<Address>) =
            postcard::from_bytes(&crate::emulator::guest_input(&job)).unwrap();
        assert_eq!(decoded, job);
    }
}
