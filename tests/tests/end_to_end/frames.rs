//! Calls and creation.

use evm2llvm::{Fork, Job, Options, Status};
use evm2llvm_tests::{
    assembler::{assemble, deployer, repeat},
    world::{add_call, calldata, contract_address},
};
use revm::primitives::{Bytes, U256, hex};

use crate::{AMPLE_GAS, ENGINES, check, check_everywhere, check_in, one_call, toolchain, world_of};

/// Counts its runs in storage, and returns the count and its caller.
const CREATED: &str = "0 SLOAD 1 ADD DUP1 0 SSTORE 0 MSTORE CALLER 32 MSTORE 64 0 RETURN";

/// Ends with all of memory, and reverts if this bit of the calldata's first word is set.
fn ending(bit: usize) -> String {
    format!("MSIZE 0 0 CALLDATALOAD {bit} AND @revert JUMPI RETURN revert: REVERT")
}

/// Passes the calldata on, and keeps the flag and all the return data.
fn forward(opcode: &str, callee: usize) -> String {
    let value = if matches!(opcode, "CALL" | "CALLCODE") { "3" } else { "" };
    format!(
        "32 0 5 CALLDATACOPY 40 50 32 5 {value} {} 1000000 {opcode} MSIZE MSTORE \
         RETURNDATASIZE 0 MSIZE RETURNDATACOPY",
        contract_address(callee)
    )
}

/// Three contracts call each other in every way, and the last creates a fourth and calls it. The calldata
/// says which of the three revert.
pub fn nested_frames() -> Job {
    let init_code = deployer(&assemble(CREATED));
    let outer = format!("{} {} {}", forward("CALL", 1), forward("DELEGATECALL", 1), ending(1));
    let middle = format!(
        "CALLER 1 SSTORE {} {} CALLVALUE 7 9 LOG1 {} {}",
        forward("CALL", 2),
        forward("CALLCODE", 2),
        forward("STATICCALL", 2),
        ending(2)
    );
    let inner = format!(
        "{} DUP1 @init 0 CODECOPY 0 1 CREATE DUP1 2 SSTORE 64 3 0 0 0 DUP6 GAS CALL 3 TSTORE {} init= #{}",
        init_code.len(),
        ending(4),
        hex::encode(&init_code)
    );
    let mut job = world_of(Fork::default(), &[&outer, &middle, &inner]);
    for reverting in 0..8 {
        add_call(&mut job, calldata(&[U256::from(reverting)]), AMPLE_GAS);
    }
    job
}

#[test]
fn calls_creation_and_reverts_work_in_every_mix_of_compiled_and_interpreted_frames() {
    let jobs = [("nested frames".to_owned(), nested_frames())];
    let mut codes: Vec<_> =
        (0..3).map(|index| jobs[0].1.accounts[&contract_address(index)].code.clone()).collect();
    codes.push(assemble(CREATED));
    let interpreted_opcodes = |mix: usize| {
        let chosen = (0..codes.len()).filter(|index| mix >> index & 1 == 1).map(|index| codes[index].clone());
        let program = toolchain().link(&chosen.collect::<Vec<_>>(), &Options::default()).unwrap();
        let outcome = check_in(&program, &jobs, &format!("compiled: {mix:04b}")).remove(0);
        assert!(outcome.receipts[0].state.values().any(|account| account.created));
        outcome.total().interpreted_opcodes
    };
    let counts: Vec<u64> = (0..16).map(interpreted_opcodes).collect();
    for (mix, index) in (0..16).flat_map(|mix| (0..4).map(move |index| (mix, index))) {
        let is_compiled = mix >> index & 1 == 1;
        assert!(is_compiled || counts[mix | 1 << index] < counts[mix], "code {index} never runs compiled");
    }
}

#[test]
fn calls_nest_1024_deep_each_with_a_full_stack() {
    // The call's seven operands fill the stack. The output is the number of frames and a checksum.
    let fill = repeat(1017, |slot| if slot % 16 == 0 { "GAS" } else { "PC" }.to_owned());
    let source = format!(
        "{fill} 64 0 0 0 0 ADDRESS GAS CALL {} 32 MLOAD ADD 32 MSTORE 0 MLOAD 1 ADD 0 MSTORE 64 0 RETURN",
        "ADD ".repeat(1017)
    );
    for outcome in check_everywhere(&[("recursion".to_owned(), one_call(&[&source], Bytes::new(), 1 << 50))])
    {
        assert_eq!(U256::from_be_slice(&outcome.receipts[0].output[..32]), U256::from(1025));
    }
}

#[test]
fn calls_in_a_row_reuse_their_frames() {
    // The guest never frees, and 100,000 memories of this size are more than its 4 GiB.
    let callee = "43000 MLOAD 1 ADD DUP1 43000 MSTORE 0 MSTORE 32 0 RETURN";
    let caller = format!(
        "0 100000 top: 32 0 0 0 0 {} GAS CALL 0 MLOAD MUL DUP3 ADD SWAP2 POP 1 SWAP1 SUB DUP1 @top JUMPI \
         POP 0 MSTORE 32 0 RETURN",
        contract_address(1)
    );
    let jobs = [("calls in a row".to_owned(), one_call(&[&caller, callee], Bytes::new(), 1 << 40))];
    for engine in ENGINES {
        let receipt = &check(&jobs, &Options::default(), engine)[0].receipts[0];
        assert_eq!((receipt.status, &receipt.output), (Status::Success, &calldata(&[U256::from(100_000)])));
    }
}

/// revm's map of accounts may move while refusing a load, for whichever number of accounts fills it.
#[test]
fn accounts_are_found_again_after_a_load_that_ran_out_of_gas() {
    let source = "0 CALLDATALOAD top: DUP1 0x1000 ADD BALANCE POP 1 SWAP1 SUB DUP1 @top JUMPI \
                  0 0 0 0 0 0xc1 500 CALL POP 0 0 0 0 7 0xc1 0 CALL";
    let mut job = world_of(Fork::default(), &[source, "CALLVALUE @end JUMPI 0xdead BALANCE end:"]);
    (1..=120).for_each(|accounts| _ = add_call(&mut job, calldata(&[U256::from(accounts)]), AMPLE_GAS));
    check_everywhere(&[(source.to_owned(), job)]);
}
