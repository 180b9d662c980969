//! The two hashes that a state test gives.

use alloy_primitives::{B256, keccak256};
use alloy_trie::{
    TrieAccount,
    root::{state_root_unhashed, storage_root_unhashed},
};
use evm2llvm_protocol::Log;

use crate::{Account, Job, Receipt};

/// The root of the job's starting state once `receipt` is committed to it.
pub(super) fn state_root(job: &Job, receipt: &Receipt) -> B256 {
    let mut accounts = job.accounts.clone();
    let mut code_hashes = std::collections::BTreeMap::new();
    for (&address, state) in receipt.state.iter().filter(|(_, state)| state.touched) {
        if state.deleted || state.created {
            accounts.remove(&address);
        }
        if !state.deleted {
            let account: &mut Account = accounts.entry(address).or_default();
            (account.balance, account.nonce) = (state.balance, state.nonce);
            account.storage.extend(state.storage.iter().map(|(&key, slot)| (key, slot.present)));
            code_hashes.insert(address, state.code_hash);
        }
    }
    state_root_unhashed(accounts.into_iter().map(|(address, Account { balance, nonce, code, storage })| {
        let slots = storage.into_iter().filter(|(_, value)| !value.is_zero());
        let storage_root = storage_root_unhashed(slots.map(|(key, value)| (key.into(), value)));
        let code_hash = code_hashes.get(&address).copied().unwrap_or_else(|| keccak256(code));
        (address, TrieAccount { nonce, balance, storage_root, code_hash })
    }))
}

pub(super) fn logs_hash(logs: &[Log]) -> B256 {
    let to_alloy =
        |log: &Log| alloy_primitives::Log::new_unchecked(log.address, log.topics.clone(), log.data.clone());
    keccak256(alloy_rlp::encode(logs.iter().map(to_alloy).collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use alloy_primitives::{U256, bytes};
    use revm::primitives::hardfork::SpecId;

    use super::*;
    use crate::{Fork, call_job, native, workload::CONTRACT};

    #[test]
    fn a_touched_empty_account_leaves_the_trie_from_spurious_dragon_on() {
        let is_kept = |spec| {
            let mut job = call_job(Fork(spec), bytes!(""), bytes!(""), 100_000);
            job.accounts.insert(CONTRACT, Account::default());
            let mut receipt = native::run(&job).receipts.remove(0);
            let root = state_root(&job, &receipt);
            job.accounts.remove(&CONTRACT);
            receipt.state.remove(&CONTRACT);
            root != state_root(&job, &receipt)
        };
        assert_eq!([is_kept(SpecId::TANGERINE), is_kept(SpecId::SPURIOUS_DRAGON)], [true, false]);
    }

    #[test]
    fn a_wrong_slot_changes_the_root() {
        let job = call_job(Fork::default(), bytes!("60075f55"), bytes!(""), 100_000);
        let mut receipt = native::run(&job).receipts.remove(0);
        let root = state_root(&job, &receipt);
        receipt.state.entry(CONTRACT).or_default().storage.entry(U256::ZERO).or_default().present =
            U256::from(8);
        assert_ne!(state_root(&job, &receipt), root);
    }
}
