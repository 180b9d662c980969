//! Finds every difference between two engines that Ethereum, or a stateless witness, would notice.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::{self, Debug},
};

use evm2llvm_protocol::AccountState;
use serde::Serialize;

use crate::{Receipt, Status};

/// Outputs and logs can be megabytes long.
const LONGEST_VALUE: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    pub transaction: usize,
    pub what: String,
    pub expected: String,
    pub actual: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { transaction, what, expected, actual } = self;
        write!(formatter, "transaction {transaction}: {what}: expected {expected}, got {actual}")
    }
}

/// How `actual` differs from `expected`. Only the reason for a halt and the order of reads may vary.
pub fn compare(expected: &[Receipt], actual: &[Receipt]) -> Vec<Difference> {
    let mut differences = Differences::default();
    for (transaction, (expected, actual)) in expected.iter().zip(actual).enumerate() {
        differences.transaction = transaction;
        differences.check_receipt(expected, actual);
    }
    differences.transaction = expected.len().min(actual.len());
    differences.check("number of receipts", expected.len(), actual.len());
    differences.found
}

#[derive(Default)]
pub(crate) struct Differences {
    pub transaction: usize,
    pub found: Vec<Difference>,
}

impl Differences {
    pub fn check<T: Debug + PartialEq>(&mut self, what: impl fmt::Display, expected: T, actual: T) {
        if expected != actual {
            let show = |value: T| {
                let text = format!("{value:?}");
                text.get(..LONGEST_VALUE).map(|start| format!("{start}...")).unwrap_or(text)
            };
            let (transaction, what) = (self.transaction, what.to_string());
            self.found.push(Difference { transaction, what, expected: show(expected), actual: show(actual) });
        }
    }

    fn check_receipt(&mut self, expected: &Receipt, actual: &Receipt) {
        if expected.status != actual.status {
            self.check("status", (expected.status, &expected.reason), (actual.status, &actual.reason));
        }
        if expected.status == Status::DatabaseError || actual.status == Status::DatabaseError {
            return;
        }
        self.check("gas", expected.gas, actual.gas);
        self.check("output", &expected.output, &actual.output);
        self.check("created address", expected.created_address, actual.created_address);
        self.check("number of logs", expected.logs.len(), actual.logs.len());
        for (index, (expected, actual)) in expected.logs.iter().zip(&actual.logs).enumerate() {
            self.check(format_args!("log {index}"), expected, actual);
        }
        for (address, pair) in join(&expected.state, &actual.state) {
            match pair {
                (Some(expected), Some(actual)) => self.check_account(&address.to_string(), expected, actual),
                (expected, actual) => {
                    self.check(format_args!("{address} is read"), expected.is_some(), actual.is_some())
                }
            }
        }
        let [expected, actual] =
            [expected, actual].map(|receipt| receipt.reads.iter().collect::<BTreeSet<_>>());
        for read in expected.symmetric_difference(&actual) {
            self.check(format_args!("{read:?} is read"), expected.contains(read), actual.contains(read));
        }
    }

    fn check_account(&mut self, address: &str, expected: &AccountState, actual: &AccountState) {
        self.check(format_args!("{address} balance"), expected.balance, actual.balance);
        self.check(format_args!("{address} nonce"), expected.nonce, actual.nonce);
        self.check(format_args!("{address} code hash"), expected.code_hash, actual.code_hash);
        self.check(format_args!("{address} new code"), &expected.new_code, &actual.new_code);
        self.check(format_args!("{address} is touched"), expected.touched, actual.touched);
        self.check(format_args!("{address} is created"), expected.created, actual.created);
        self.check(format_args!("{address} is deleted"), expected.deleted, actual.deleted);
        for (key, (expected, actual)) in join(&expected.storage, &actual.storage) {
            self.check(format_args!("{address} slot {key:#x}"), expected, actual);
        }
    }
}

/// Every key of either map, with its value in each.
fn join<'a, K: Ord, V>(
    left: &'a BTreeMap<K, V>,
    right: &'a BTreeMap<K, V>,
) -> BTreeMap<&'a K, (Option<&'a V>, Option<&'a V>)> {
    left.keys().chain(right.keys()).map(|key| (key, (left.get(key), right.get(key)))).collect()
}

#[cfg(test)]
mod tests {
    use alloy_primitives::{Address, U256, bytes};
    use evm2llvm_protocol::Read;

    use super::*;
    use crate::{Fork, call_job, native, workload::CONTRACT};

    /// What is reported when `spoil` changes the receipt of a call that stores, logs and returns.
    fn reported(spoil: impl Fn(&mut Receipt)) -> Vec<String> {
        let job = call_job(Fork::default(), bytes!("60075f555f5fa060015ff3"), bytes!(""), 100_000);
        let expected = native::run(&job).receipts;
        let mut actual = expected.clone();
        spoil(&mut actual[0]);
        compare(&expected, &actual).into_iter().map(|difference| difference.what).collect()
    }

    #[test]
    fn each_kind_of_wrong_result_is_a_difference() {
        assert_eq!(reported(|receipt| receipt.status = Status::Revert), ["status"]);
        assert_eq!(reported(|receipt| receipt.gas.used += 1), ["gas"]);
        assert_eq!(reported(|receipt| receipt.output = bytes!("01")), ["output"]);
        assert_eq!(reported(|receipt| receipt.logs[0].data = bytes!("01")), ["log 0"]);
        assert_eq!(reported(|receipt| receipt.reads.push(Read::BlockHash(1))), ["BlockHash(1) is read"]);
        let extra = Address::with_last_byte(9);
        let read_account = |receipt: &mut Receipt| drop(receipt.state.insert(extra, AccountState::default()));
        assert_eq!(reported(read_account), [format!("{extra} is read")]);
        let change_slot = |receipt: &mut Receipt| {
            receipt.state.entry(CONTRACT).or_default().storage.entry(U256::ZERO).or_default().present =
                U256::ONE;
        };
        assert_eq!(reported(change_slot), [format!("{CONTRACT} slot 0x0")]);
    }

    #[test]
    fn a_missing_receipt_is_a_difference_and_a_reason_is_not() {
        assert_eq!(compare(&[Receipt::default()], &[]).len(), 1);
        assert!(reported(|receipt| receipt.reason = "another".to_owned()).is_empty());
    }
}
