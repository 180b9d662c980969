//! A block as a node gives it, and as revm takes it. Fields that execution can do without may be missing.

use alloy_primitives::{Address, B256, Bytes, TxKind, U8, U64, U128, U256};
use revm::{
    context::{BlockEnv, TransactionType, TxEnv},
    context_interface::{
        either::Either,
        transaction::{AccessList, SignedAuthorization},
    },
    primitives::{eip4844, hardfork::SpecId},
};
use serde::Deserialize;

/// When mainnet's blob parameters changed during Osaka (EIP-7892), and the new fee update fraction.
const BLOB_SCHEDULE: [(u64, u64); 2] = [(1_765_290_071, 8_346_193), (1_767_747_671, 11_684_671)];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Block {
    number: Option<U256>,
    miner: Option<Address>,
    timestamp: Option<U64>,
    gas_limit: Option<U64>,
    base_fee_per_gas: Option<U64>,
    difficulty: Option<U256>,
    mix_hash: Option<B256>,
    excess_blob_gas: Option<U64>,
    slot_number: Option<U64>,
    pub transactions: Vec<Transaction>,
}

impl Block {
    pub fn environment(&self, spec: SpecId) -> BlockEnv {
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
pub(super) struct Transaction {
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
    use super::*;

    #[test]
    fn the_blob_fee_follows_the_fork_and_then_the_clock() {
        assert_eq!(blob_fee_fraction(SpecId::CANCUN, u64::MAX), 3_338_477);
        assert_eq!(blob_fee_fraction(SpecId::OSAKA, 1_765_290_070), 5_007_716);
        assert_eq!(blob_fee_fraction(SpecId::OSAKA, 1_765_290_071), 8_346_193);
        assert_eq!(blob_fee_fraction(SpecId::OSAKA, u64::MAX), 11_684_671);
    }
}
