//! Builds jobs, and checks them against revm.

use evm2llvm::{
    Account, Fault, Fork, Job, Outcome, Receipt, call_job, compare,
    workload::{CALLER, CONTRACT},
};
use revm::{
    context::TxEnv,
    primitives::{Address, Bytes, U256},
};

/// Each precompile's address, and a length of input that it accepts.
pub const PRECOMPILES: [(usize, usize); 18] = [
    (0x01, 128),
    (0x02, 1024),
    (0x03, 1024),
    (0x04, 1024),
    (0x05, 96),
    (0x06, 128),
    (0x07, 96),
    (0x08, 192),
    (0x09, 213),
    (0x0a, 192),
    (0x0b, 256),
    (0x0c, 160),
    (0x0d, 512),
    (0x0e, 288),
    (0x0f, 384),
    (0x10, 64),
    (0x11, 128),
    (0x100, 160),
];

/// The address of a job's contract by its index. Transactions go to the first.
pub fn contract_address(index: usize) -> Address {
    if index == 0 { CONTRACT } else { Address::with_last_byte(0xc0 + index as u8) }
}

/// These contracts, each with some ether, and no transactions yet. Reads are recorded.
pub fn world(fork: Fork, codes: &[Bytes]) -> Job {
    let mut job = call_job(fork, Bytes::new(), Bytes::new(), 0);
    job.transactions.clear();
    job.record_reads = true;
    for (index, code) in codes.iter().enumerate() {
        let account =
            Account { balance: U256::from(1000), nonce: 1, code: code.clone(), ..Account::default() };
        job.accounts.insert(contract_address(index), account);
    }
    job
}

/// Adds a call to the first contract.
pub fn add_call(job: &mut Job, data: Bytes, gas_limit: u64) -> &mut TxEnv {
    let nonce = job.transactions.len() as u64;
    job.transactions.push_mut(TxEnv {
        caller: CALLER,
        kind: CONTRACT.into(),
        data,
        gas_limit,
        nonce,
        ..TxEnv::default()
    })
}

pub fn calldata(words: &[U256]) -> Bytes {
    words.iter().flat_map(U256::to_be_bytes::<32>).collect()
}

/// The least gas limit from which on `is_enough` holds, up to about a million.
pub fn least_gas(is_enough: impl Fn(u64) -> bool) -> u64 {
    let (mut low, mut high) = (0, 1 << 20);
    while low < high {
        let middle = (low + high) / 2;
        if is_enough(middle) { high = middle } else { low = middle + 1 }
    }
    low
}

/// What is wrong with a guest's result, if anything.
pub fn problem(expected: &[Receipt], result: &Result<Outcome, Fault>) -> Option<String> {
    match result {
        Ok(outcome) => {
            let differences = compare(expected, &outcome.receipts);
            let lines: Vec<_> = differences.iter().take(4).map(ToString::to_string).collect();
            (!lines.is_empty()).then(|| lines.join("\n"))
        }
        Err(fault) => Some(fault.to_string()),
    }
}
