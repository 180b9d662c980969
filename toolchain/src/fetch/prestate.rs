//! Merges the state before each transaction into the state before the block.

use std::collections::BTreeMap;

use alloy_primitives::Address;
use serde::Deserialize;

use crate::workload::PreAccount;

pub(super) type State = BTreeMap<Address, PreAccount>;

/// What the prestate tracer gives in `diffMode`.
#[derive(Deserialize)]
pub(super) struct Changes {
    #[serde(default)]
    post: State,
}

/// The first sight of an account or slot is its value before the block.
///
/// Geth leaves out an account that a transaction creates, so that the first sight of it would be in a later
/// one, with its code. Whatever changes without having been seen was therefore empty.
pub(super) fn merge(transactions: impl IntoIterator<Item = (State, Changes)>) -> State {
    let mut merged = State::new();
    for (before, changes) in transactions {
        let emptied = changes.post.into_iter().map(|(address, account)| {
            let storage = account.storage.into_keys().map(|key| (key, Default::default())).collect();
            (address, PreAccount { storage, ..PreAccount::default() })
        });
        for (address, mut account) in before.into_iter().chain(emptied) {
            let storage = std::mem::take(&mut account.storage);
            let known = &mut merged.entry(address).or_insert(account).storage;
            for (key, value) in storage {
                known.entry(key).or_insert(value);
            }
        }
    }
    merged
}
