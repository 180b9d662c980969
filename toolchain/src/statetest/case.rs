//! Reads a file of state tests as jobs.

use std::{collections::BTreeMap, path::Path};

use alloy_primitives::{B256, U256, keccak256};
use revm::{context::CfgEnv, primitives::hardfork::SpecId};
use revm_statetest_types::{SpecName, Test, TestUnit};
use serde_json::Value;

use super::{Selection, Verdict};
use crate::{Account, Error, Fork, Job, input::read_json};

/// What a job must yield.
pub(super) struct Case {
    pub name: String,
    pub state_root: B256,
    pub logs_hash: B256,
    /// Why the transaction is invalid, if it is.
    pub exception: Option<String>,
}

pub(super) enum Entry {
    Runnable(Case, Box<Job>),
    Decided(String, Verdict),
}

pub(super) fn read(path: &Path, selection: Selection) -> Result<Vec<Entry>, Error> {
    let mut entries = Vec::new();
    for (test_name, mut json) in read_json::<BTreeMap<String, Value>>(path, "state test")? {
        let has_oversized_value = zero_oversized_values(&mut json);
        let unit: TestUnit = serde_json::from_value(json)
            .map_err(|error| Error::input(path, format!("test {test_name}: {error}")))?;
        for (fork_name, tests) in &unit.post {
            let spec = spec_of(fork_name);
            if selection.fork.is_some_and(|fork| spec != Some(fork.0)) {
                continue;
            }
            for (index, test) in tests.iter().enumerate() {
                let id = format!("{test_name} {fork_name:?} #{index}");
                if selection
                    .sample
                    .is_some_and(|n| U256::from_be_bytes(keccak256(&id).0) % U256::from(n) != U256::ZERO)
                {
                    continue;
                }
                let name = format!("{}: {id}", path.display());
                let skip = |reason| Entry::Decided(name.clone(), Verdict::Skipped(reason));
                entries.push(match spec {
                    None if *fork_name == SpecName::Unknown => {
                        Entry::Decided(name, Verdict::Failed("unknown fork".to_owned()))
                    }
                    None => skip("Constantinople as first specified was never live, and is absent from revm"),
                    Some(_) if has_oversized_value => skip("the value is no 256-bit number"),
                    Some(spec) if is_too_slow(&test_name, Fork(spec)) => skip("hours on an emulator"),
                    Some(spec) => entry(name, &unit, test, spec),
                });
            }
        }
    }
    Ok(entries)
}

fn entry(name: String, unit: &TestUnit, test: &Test, spec: SpecId) -> Entry {
    let (parts, at) = (&unit.transaction, &test.indexes);
    if at.data >= parts.data.len() || at.gas >= parts.gas_limit.len() || at.value >= parts.value.len() {
        return Entry::Decided(name, Verdict::Failed("its indexes name no transaction".to_owned()));
    }
    let accounts = unit.pre.iter().map(|(&address, account)| {
        let storage = account.storage.iter().map(|(&key, &value)| (key, value)).collect();
        (
            address,
            Account { balance: account.balance, nonce: account.nonce, code: account.code.clone(), storage },
        )
    });
    let block = unit.block_env(&mut CfgEnv::new_with_spec(spec));
    let mut job = Job { spec, block, accounts: accounts.collect(), record_reads: true, ..Job::default() };
    // retesteth pays a block reward of zero even for an invalid transaction, which before EIP-161 puts the
    // coinbase in the trie.
    if test.expect_exception.is_some() && spec < SpecId::SPURIOUS_DRAGON && is_from_retesteth(unit) {
        job.accounts.entry(job.block.beneficiary).or_default();
    }
    let case =
        Case { name, state_root: test.hash, logs_hash: test.logs, exception: test.expect_exception.clone() };
    match test.tx_env(unit) {
        Ok(transaction) => {
            job.transactions.push(transaction);
            Entry::Runnable(case, Box::new(job))
        }
        // No EVM can be given such a transaction, so it is rejected here.
        Err(error) => {
            let rejected = crate::Receipt {
                status: crate::Status::Invalid,
                reason: error.to_string(),
                ..Default::default()
            };
            let verdict = super::check_expectations(&case, &job, &rejected);
            Entry::Decided(case.name, verdict)
        }
    }
}

fn is_from_retesteth(unit: &TestUnit) -> bool {
    let tool = unit.info.as_ref().and_then(|info| info["filling-tool-version"].as_str());
    tool.is_some_and(|tool| tool.starts_with("retesteth"))
}

fn spec_of(name: &SpecName) -> Option<SpecId> {
    let absent = [SpecName::Constantinople, SpecName::ByzantiumToConstantinopleAt5, SpecName::Unknown];
    (!absent.contains(name)).then(|| name.to_spec_id())
}

fn is_too_slow(test_name: &str, fork: Fork) -> bool {
    test_name == "loopMul" || (test_name == "loopExp" && fork != Fork(SpecId::CANCUN))
}

/// Lets a test with a value such as `0x:bigint 0x1…` be parsed, so that its cases can be counted.
fn zero_oversized_values(test: &mut Value) -> bool {
    let values = test.pointer_mut("/transaction/value").and_then(Value::as_array_mut).into_iter().flatten();
    let mut found = false;
    for value in values.filter(|value| value.as_str().is_some_and(|text| text.starts_with("0x:bigint"))) {
        (*value, found) = ("0x0".into(), true);
    }
    found
}
