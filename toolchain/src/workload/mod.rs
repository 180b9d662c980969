//! A block's transactions with the state that they need, and perhaps their receipts.

mod block;

use std::{collections::BTreeMap, path::Path};

use alloy_primitives::{Address, B256, Bytes, U8, U64, U256};
use evm2llvm_protocol::Log;
use revm::{
    context::{BlockEnv, TxEnv},
    primitives::hardfork::SpecId,
};
use serde::{Deserialize, Serialize};

use self::block::Block;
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

#[cfg(test)]
mod tests {
    use revm::context_interface::{
        either::Either,
        transaction::{AccessListItem, Authorization, SignedAuthorization},
    };

    use super::*;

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
