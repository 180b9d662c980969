//! What the fuzzer runs: a world and some transactions.

use std::fmt;

use evm2llvm::{Account, Fork, Job, Status, distinct_code, native};
use revm::{
    bytecode::Bytecode,
    context::{TransactionType, TxEnv, transaction::AccessListItem},
    primitives::{Address, B256, U256, hardfork::SpecId},
};

use super::{generate, source::Source};
use crate::{
    assembler::assemble,
    random::Random,
    world::{add_call, calldata, contract_address, least_gas, world},
};

/// From Prague on, it delegates to the last contract (EIP-7702).
pub const DELEGATOR: Address = Address::with_last_byte(0xde);
/// Exists, but has no balance, nonce or code.
pub const EMPTY_ACCOUNT: Address = Address::with_last_byte(0xee);

/// Code and calldata beyond this many bytes are not printed.
const LONGEST_PRINTED: usize = 8192;

#[derive(Clone, Debug)]
pub struct Case {
    pub job: Job,
    /// The assembly of each generated contract.
    pub sources: Vec<Source>,
}

impl Case {
    pub fn generate(random: &mut Random, fork: Fork) -> Self {
        let count = random.pick(&[1, 1, 1, 1, 1, 1, 1, 2, 2, 3]);
        let mut sources = Vec::new();
        for index in 0..count {
            let size = match random.below(200) {
                _ if index > 0 => random.within(20..=130),
                0 => random.within(1600..=6000),
                1..30 => random.within(250..=500),
                _ => random.within(50..=220),
            };
            sources.push(generate::contract(random, fork, size, index + 1..count));
        }
        let is_mutated = random.percent(12);
        if is_mutated {
            let index = random.below(count);
            mutate(&mut sources[index], random);
        }
        let codes: Vec<_> = sources.iter().map(|source| assemble(&source.text())).collect();
        let mut job = world(fork, &codes);
        furnish(&mut job, random, count);
        // A mutant may loop for ever. Amsterdam charges much more for new state.
        let gas_limit = if is_mutated { 250_000 } else { 1_000_000 } << (fork.0 == SpecId::AMSTERDAM) as u8;
        for index in 0..4 {
            let mut data = calldata(&generate::calldata_words(random));
            if random.percent(8) {
                data = data.slice(..random.below(data.len()));
            }
            let transaction = add_call(&mut job, data, gas_limit);
            transaction.value = U256::from(random.pick(&[0, 0, 0, 1, 77]));
            transaction.gas_price = 7;
            // It warms slots, and its price gets a starved call past the floor that calldata sets on gas.
            if index >= 2 && fork.since(SpecId::PRAGUE) {
                let storage_keys = (3..13u8).map(B256::with_last_byte).collect();
                transaction.access_list.0.push(AccessListItem { address: contract_address(0), storage_keys });
                transaction.tx_type = TransactionType::Eip2930 as u8;
            }
        }
        add_starved_calls(&mut job, random);
        if random.percent(3) {
            job.failing_read = Some(random.below(20) as u64);
        }
        Self { job, sources }
    }

    /// A few transactions of a workload, with other calldata and gas limits.
    pub fn mutate_workload(random: &mut Random, workload: &Job) -> Self {
        let mut job = Job { record_reads: true, ..workload.clone() };
        let has_code =
            |address| workload.accounts.get(address).is_some_and(|account| !account.code.is_empty());
        let calls: Vec<_> =
            workload.transactions.iter().filter(|call| call.kind.to().is_some_and(has_code)).collect();
        job.transactions.clear();
        for _ in 0..4 {
            let Some(mut call) = random.pick_if_any(&calls).cloned() else { break };
            let earlier = job.transactions.iter().filter(|other| other.caller == call.caller).count();
            call.nonce = job.accounts.get(&call.caller).map_or(0, |account| account.nonce) + earlier as u64;
            let mut data = call.data.to_vec();
            (0..random.within(1..=3)).for_each(|_| mutate_calldata(&mut data, random));
            call.data = data.into();
            call.gas_limit = call.gas_limit.min(3_000_000);
            if random.percent(25) {
                call.gas_limit = random.within(call.gas_limit as usize / 4..=call.gas_limit as usize) as u64;
            }
            job.transactions.push(call);
        }
        // A block's whole state would take longer to load than these take to run.
        let receipts = native::run(&job).receipts;
        let senders: Vec<_> = job.transactions.iter().map(|call| call.caller).collect();
        job.accounts.retain(|address, _| {
            senders.contains(address) || receipts.iter().any(|receipt| receipt.state.contains_key(address))
        });
        Self { job, sources: Vec::new() }
    }

    pub fn code_bytes(&self) -> usize {
        distinct_code(std::slice::from_ref(&self.job)).iter().map(|code| code.len()).sum()
    }
}

/// Gives every part of the environment a value of its own.
fn furnish(job: &mut Job, random: &mut Random, contracts: usize) {
    job.block.number = U256::from(300);
    job.block.timestamp = U256::from(1_700_000_000);
    job.block.beneficiary = Address::repeat_byte(0xbe);
    job.block.difficulty = random.word();
    job.block.prevrandao = Some(random.word().into());
    job.block.basefee = 5;
    job.block.slot_num = 11;
    job.block_hashes = [44, 255, 299].map(|number| (number, B256::repeat_byte(number as u8))).into();
    for index in 0..contracts {
        let account = job.accounts.entry(contract_address(index)).or_default();
        account.storage = (0..3).map(|_| (U256::from(random.below(5)), random.word())).collect();
    }
    job.accounts.insert(EMPTY_ACCOUNT, Account::default());
    if job.spec.is_enabled_in(SpecId::PRAGUE) {
        let code = Bytecode::new_eip7702(contract_address(contracts - 1)).original_bytes();
        job.accounts.insert(DELEGATOR, Account { nonce: 1, code, ..Account::default() });
    }
}

/// Repeats two calls, with gas that runs out part-way.
fn add_starved_calls(job: &mut Job, random: &mut Random) {
    let receipts = native::run(job).receipts;
    for (index, receipt) in receipts.iter().enumerate().skip(2) {
        let mut call = job.transactions[index].clone();
        let least = least_gas(|gas_limit| {
            let transactions = vec![TxEnv { gas_limit, nonce: 0, ..call.clone() }];
            let without_code = Job { transactions, ..world(Fork(job.spec), &[]) };
            native::run(&without_code).receipts[0].status != Status::Invalid
        }) as usize;
        call.gas_limit = random.within(least..=least.max(receipt.gas.used as usize)) as u64;
        call.nonce = job.transactions.len() as u64;
        job.transactions.push(call);
    }
}

/// Changes words rather than bytes, so that labels follow and the mutant still gets somewhere.
fn mutate(source: &mut Source, random: &mut Random) {
    for _ in 0..random.within(1..=3) {
        let (position, other) = (random.below(source.words.len()), random.pick(&source.words));
        let is_label = |word: &str| word.ends_with([':', '=']);
        let byte = format!("#{:02x}", random.below(256));
        let word = &mut source.words[position];
        *word = match random.below(4) {
            _ if is_label(word) => format!("{word} {byte}"),
            0 => String::new(),
            1 => byte,
            _ if other.contains([':', '=']) => byte,
            2 => format!("{word} {other}"),
            _ => other,
        };
        if word.contains([':', '=']) {
            return;
        }
    }
}

fn mutate_calldata(data: &mut Vec<u8>, random: &mut Random) {
    let words = data.len().saturating_sub(4) / 32;
    if words == 0 {
        return data.extend(random.word().to_be_bytes::<32>());
    }
    let start = 4 + 32 * random.below(words);
    let old = U256::from_be_slice(&data[start..start + 32]);
    let new = match random.below(10) {
        0 => return data.truncate(random.below(start + 32)),
        1..4 => random.word(),
        4..6 => old ^ (U256::ONE << random.below(old.bit_len().max(8))),
        6 => old ^ (U256::ONE << (random.width() - 1)),
        7 => old >> random.within(1..=8),
        _ => old.wrapping_add(U256::from(random.below(65))).wrapping_sub(U256::from(32)),
    };
    data[start..start + 32].copy_from_slice(&new.to_be_bytes::<32>());
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (address, Account { code, storage, .. }) in &self.job.accounts {
            match code.len() {
                0 => continue,
                1..=LONGEST_PRINTED => writeln!(out, "code of {address:#x}: {code}")?,
                length => writeln!(out, "code of {address:#x}: {length} bytes")?,
            }
            if let Some(index) = (0..self.sources.len()).find(|&index| contract_address(index) == *address) {
                writeln!(out, "  assembly: {}\n  storage: {storage:x?}", self.sources[index].text())?;
            }
        }
        for call in &self.job.transactions {
            let to = call.kind.to().copied().unwrap_or_default();
            writeln!(
                out,
                "call {to:#x} with value {}: --gas {} --calldata {}",
                call.value, call.gas_limit, call.data
            )?;
        }
        self.job.failing_read.map_or(Ok(()), |read| writeln!(out, "database read {read} fails"))
    }
}
