//! Runs programs at every gas limit from none to enough, and with a database that fails at each read.

use evm2llvm::{Account, Fork, Job, Options, Status, Target, native, workload::CONTRACT};
use evm2llvm_tests::{
    assembler::assemble,
    switches::{Form, switch_program},
    world::{add_call, contract_address, least_gas},
};
use revm::primitives::{Address, Bytes, U256, hardfork::SpecId};

use crate::{AMPLE_GAS, ENGINES, Named, check, frames::nested_frames, world_of};

/// At 0xc1: reads the gas that it was given.
const CALLEE: &str = "GAS 0 MSTORE 32 0 RETURN";
const CALLS_PER_JOB: usize = 250;

/// Calls `source` once with each gas limit, at a fresh address in which slot 0 holds 1. The calldata is
/// empty, which makes CALLDATASIZE a zero that the compiler cannot see.
fn calls(fork: Fork, source: &str, limits: &[u64]) -> Job {
    let mut job = world_of(fork, &["", CALLEE]);
    let storage = [(U256::ZERO, U256::ONE)].into();
    let account = Account { code: assemble(source), storage, ..job.accounts[&CONTRACT].clone() };
    for &limit in limits {
        let address = Address::right_padding_from(&(limit | 1 << 63).to_be_bytes());
        job.accounts.insert(address, account.clone());
        add_call(&mut job, Bytes::new(), limit).kind = address.into();
    }
    job
}

/// From the least limit that is valid, to a little over the least with which revm gets to the end.
fn limits(fork: Fork, source: &str) -> Vec<u64> {
    let run = |limit| native::run(&calls(fork, source, &[limit]));
    let progress = |limit| {
        let reference = run(limit);
        (reference.receipts[0].status, reference.opcodes[0])
    };
    let end = progress(AMPLE_GAS);
    (least_gas(|limit| progress(limit).0 != Status::Invalid)..=least_gas(|limit| progress(limit) == end) + 10)
        .collect()
}

fn sweep(spec: SpecId, sources: &[&str]) {
    let fork = Fork(spec);
    let mut jobs: Vec<Named> = Vec::new();
    for source in sources {
        let limits = limits(fork, source);
        assert!((12..20_000).contains(&limits.len()), "{source} needs {} gas", limits.len());
        for chunk in limits.chunks(CALLS_PER_JOB) {
            jobs.push((format!("{source}, with gas from {}", chunk[0]), calls(fork, source, chunk)));
        }
    }
    for engine in ENGINES {
        check(&jobs, &Options { fork, ..Options::default() }, engine);
    }
}

#[test]
fn a_jumpdest_is_paid_for_only_when_it_is_reached() {
    sweep(
        SpecId::OSAKA,
        &[
            "@to JUMP INVALID to: STOP",
            "CALLDATASIZE POP JUMPDEST JUMPDEST STOP",
            "CALLDATASIZE @to JUMPI STOP to: JUMPDEST STOP",
            "CALLDATASIZE ISZERO @to JUMPI STOP to: JUMPDEST STOP",
            "CALLDATASIZE @to JUMPI to: STOP",
            "CALLDATASIZE 1 JUMPI STOP",
            "@to CALLDATASIZE ADD JUMP to: STOP",
            "CALLDATASIZE 5 ADD top: 1 SWAP1 SUB DUP1 @top JUMPI",
        ],
    );
}

#[test]
fn gas_and_memory_are_exact() {
    sweep(
        SpecId::OSAKA,
        &[
            "GAS 1 2 ADD POP GAS JUMPDEST 0 MSTORE 32 MSTORE GAS 64 MSTORE 96 0 RETURN",
            "3 top: GAS MSIZE MSTORE 1 SWAP1 SUB DUP1 @top JUMPI MSIZE 0 REVERT",
            "CALLDATASIZE 1000 ADD MLOAD POP 70 0 33 CALLDATACOPY 40 3 1100 MCOPY 65 1 KECCAK256 0 MSTORE 32 0 RETURN",
            "CALLDATASIZE 0x1234 ADD 3 EXP POP 0 0 LOG0",
            "CALLDATASIZE @fine JUMPI 0x4e487b71 0 MSTORE 36 28 REVERT fine: STOP",
            "@a 2 @sum JUMP a: @b SWAP1 @sum JUMP b: 0 MSTORE 32 0 RETURN \
             sum: DUP1 ISZERO @done JUMPI @back 1 DUP3 SUB @sum JUMP back: ADD done: SWAP1 JUMP",
            // The offset's first term fails a guard.
            "CALLDATASIZE NOT 0 MSTORE CALLDATASIZE MLOAD 65 ADD GAS SWAP1 MSTORE MSIZE 0 RETURN",
        ],
    );
}

#[test]
fn sstore_needs_more_than_the_stipend() {
    sweep(SpecId::OSAKA, &["0 SLOAD 0 SSTORE 1 POP"]);
    sweep(SpecId::AMSTERDAM, &["1 0 SSTORE GAS 0 MSTORE 32 0 RETURN"]);
}

#[test]
fn a_call_gets_all_but_a_64th() {
    let call = format!("32 0 0 0 0 {} 0 NOT CALL 32 MSTORE GAS 64 MSTORE 96 0 RETURN", contract_address(1));
    sweep(SpecId::OSAKA, &[&call]);
    sweep(SpecId::FRONTIER, &[&call.replace("0 NOT", "50")]);
}

#[test]
fn a_cold_load_that_cannot_be_paid_for_is_skipped() {
    sweep(
        SpecId::OSAKA,
        &["CALLDATASIZE SLOAD CALLDATASIZE SLOAD ADD POP", "33 0 0 0xc1 EXTCODECOPY 0xc1 BALANCE"],
    );
}

#[test]
fn a_read_happens_though_the_frame_then_halts() {
    sweep(SpecId::OSAKA, &["7 SLOAD ADD", "0 BLOCKHASH POP POP"]);
    sweep(SpecId::FRONTIER, &["7 SLOAD 0xc1 EXTCODESIZE 0xc2 BALANCE SWAP3", "7 SLOAD 0 NOT MLOAD 8 SLOAD"]);
}

#[test]
fn a_switch_charges_what_its_comparisons_would() {
    let mut sources = Vec::new();
    for form in Form::ALL {
        let (source, keys) = switch_program(form, 7);
        for key in [keys[0], keys[6], 9] {
            sources.push(source.replacen("0 CALLDATALOAD", &format!("CALLDATASIZE {key} XOR"), 1));
        }
    }
    sweep(SpecId::OSAKA, &sources.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn a_database_error_at_any_read_aborts_and_is_never_a_halt() {
    let reader = "7 SLOAD 0xc2 BALANCE 0xc1 EXTCODESIZE 0xc3 EXTCODEHASH 0 BLOCKHASH 5 8 SSTORE \
                  0 0 0 0 1 0xc4 0 CALL 0 0 0 0 CREATE2 0xc5 SELFDESTRUCT";
    let mut nested = nested_frames();
    nested.transactions.truncate(1);
    let mut jobs: Vec<Named> = Vec::new();
    for job in [calls(Fork::default(), reader, &[AMPLE_GAS]), nested] {
        let reads = native::run(&job).receipts[0].reads.len() as u64;
        assert!(reads > 10);
        jobs.extend(
            (0..reads).map(|read| (format!("read {read}"), Job { failing_read: Some(read), ..job.clone() })),
        );
    }
    for engine in ENGINES {
        for outcome in check(&jobs, &Options::default(), engine) {
            assert_eq!(outcome.receipts[0].status, Status::DatabaseError);
        }
    }
}

/// RV32 keeps the gas in two registers.
#[test]
fn gas_borrows_from_its_high_half() {
    let fork = Fork(SpecId::PRAGUE);
    let source = "9 top: 1 SWAP1 SUB DUP1 POP DUP1 @top JUMPI GAS 0 MSTORE 32 0 RETURN";
    let limits: Vec<u64> = [1 << 31, 1 << 32, 3 << 32]
        .into_iter()
        .flat_map(|edge| (0..40).map(move |more| edge + 21_000 + more))
        .collect();
    let jobs = [(source.to_owned(), calls(fork, source, &limits))];
    for engine in ENGINES {
        let outcomes = check(&jobs, &Options { fork, target: Target::Riscv32, ..Options::default() }, engine);
        assert!(outcomes[0].receipts.iter().all(|receipt| receipt.status == Status::Success));
    }
}
