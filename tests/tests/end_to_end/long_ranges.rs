//! Loops over long ranges, for which memory turns round.

use evm2llvm::{Engine, Options};
use evm2llvm_tests::{assembler::repeat, world::calldata};
use revm::primitives::U256;

use crate::{AMPLE_GAS, Named, check, check_everywhere, one_call};

/// Adds the hash of all of memory to the word under the loop's count.
const HASH: &str = "MSIZE 0 KECCAK256 DUP3 ADD SWAP2 POP";

const REVERSED_CALLEE: &str = "GAS 4000 MSTORE 3 CALLDATALOAD 7 MSTORE 5000 0 RETURN";
/// Its first hash turns its memory forward.
const FORWARD_CALLEE: &str = "5000 0 KECCAK256 1 MSTORE CALLDATASIZE 0 40 CALLDATACOPY \
                              20 CALLDATASIZE SUB CALLDATALOAD 100 MSTORE 1000 1 REVERT";

/// Runs `body` with a sum and a count on the stack, in 4 KiB of memory, and returns the sum and the memory.
/// `functions` goes after the code.
fn looping(body: &str, functions: &str) -> Named {
    let padding: String = (0..4000).map(|index| format!("{:02x}", index % 89)).collect();
    let source = format!(
        "4096 0 0 CALLDATACOPY 0 200 top: {body} 1 SWAP1 SUB DUP1 @top JUMPI \
         POP 0 MSTORE MSIZE 0 RETURN {functions} #{padding}"
    );
    let words: Vec<U256> = (3..131).map(|divisor| U256::MAX / U256::from(divisor)).collect();
    (
        body.to_owned(),
        one_call(
            &[&source, "GAS 0 MSTORE 300 0 RETURN", REVERSED_CALLEE, FORWARD_CALLEE],
            calldata(&words),
            AMPLE_GAS,
        ),
    )
}

#[test]
fn a_hash_sees_every_kind_of_store() {
    let stores = [
        "DUP2 DUP2 MSTORE",
        "DUP2 4064 MSTORE",
        "DUP1 DUP1 MSTORE8",
        "DUP2 MSIZE MSTORE",
        "MSIZE 100 ADD MLOAD POP",
        "200 DUP2 7 CALLDATACOPY",
        "900 DUP2 3800 ADD 7 CALLDATACOPY",
        "200 DUP2 3800 ADD 9 CODECOPY",
        "200 DUP2 9 ADDRESS EXTCODECOPY",
        "200 DUP2 1001 MCOPY",
        "300 DUP2 0 0 0xc1 GAS STATICCALL POP",
        "0 0 0 0 0xc1 GAS STATICCALL POP 32 0 DUP3 RETURNDATACOPY",
        "300 DUP2 300 1001 4 GAS STATICCALL POP",
        "32 DUP2 2000 1 2 GAS STATICCALL POP",
        // More comes back to front than is read, so memory turns forward and back.
        "4000 DUP2 0 0 0xc2 GAS STATICCALL POP 0 0 0 0 0xc2 GAS STATICCALL POP 4000 0 DUP3 RETURNDATACOPY \
         4000 1 0 RETURNDATACOPY 4000 2 1 RETURNDATACOPY",
        "DUP2 0 MSTORE 64 0 KECCAK256 32 MSTORE 64 8 KECCAK256 96 MSTORE",
        "300 DUP2 MSIZE CODECOPY",
    ];
    check_everywhere(&stores.map(|store| looping(&format!("{store} {HASH}"), "")));
}

#[test]
fn frames_pass_bytes_in_either_order() {
    let calls = ["0xc2", "0xc3", "4"].into_iter().flat_map(|callee| {
        let call = format!("700 DUP2 900 DUP4 {callee} GAS STATICCALL POP 500 3 2000 RETURNDATACOPY");
        [looping(&call, ""), looping(&format!("{call} {HASH}"), "")]
    });
    check_everywhere(&calls.collect::<Vec<_>>());
}

/// Enough that no function with it is light, or is copied into its callers.
fn heavy_work() -> String {
    format!("0 MLOAD {} 0 MSTORE", "DUP1 DUP1 MUL ADD ".repeat(80))
}

fn vast_fill() -> String {
    "1024 0 0 CODECOPY".to_owned() + &repeat(8, |step| format!(" {0} 0 {0} MCOPY", 1024 << step))
}

fn vast_loop(before: &str, body: &str, after: &str, functions: &str) -> Named {
    let source = format!(
        "{before} 9 top: {body} 1 SWAP1 SUB DUP1 @top JUMPI {after} 64 0 RETURN {functions} #{}",
        "c3".repeat(1024)
    );
    (source.clone(), one_call(&[&source], calldata(&[]), AMPLE_GAS))
}

#[test]
fn a_whole_loop_over_a_vast_range_costs_no_more_than_in_revm() {
    let (hash, fill, work) = ("0x40000 0 KECCAK256 0 MSTORE", vast_fill(), heavy_work());
    let fill_by_loop = "1024 0 0 CODECOPY more: 1024 0 MSIZE MCOPY 0x40000 MSIZE LT @more JUMPI";
    let calls = |name: &str| repeat(8, |site| format!("@{name}{site} @f JUMP {name}{site}: "));
    cost_no_more_than_in_revm(&[
        vast_loop("", hash, "", ""),
        vast_loop(&fill, hash, "", ""),
        vast_loop(&fill, hash, &work, ""),
        vast_loop(fill_by_loop, hash, &work, ""),
        vast_loop("", &format!("{hash} CALLDATASIZE ISZERO @skip JUMPI {work} skip:"), "", ""),
        vast_loop(&calls("fill"), hash, "", &format!("f: MSIZE @done JUMPI {fill} {work} done: JUMP")),
        vast_loop(
            "",
            &calls("hash"),
            "",
            &format!("f: {hash} CALLDATASIZE ISZERO @done JUMPI {work} done: JUMP"),
        ),
    ]);
}

#[test]
fn memory_that_grows_in_steps_costs_no_more_than_in_revm() {
    let grow = |step: usize| format!("more: 1 MSIZE {step} ADD MSTORE8 0x120000 MSIZE LT @more JUMPI");
    cost_no_more_than_in_revm(&[
        vast_loop(&grow(30_000), "", "", ""),
        vast_loop(&grow(1000), "MSIZE 0 KECCAK256 0 MSTORE", "", ""),
    ]);
}

#[test]
fn a_deep_frame_keeps_its_memory_through_every_move() {
    // Each frame calls itself with one more byte, and the fortieth has little room to grow into.
    let programs = ["", "MSIZE 0 KECCAK256 32 MSTORE"].map(|turn| {
        let source = format!(
            "40 CALLDATASIZE LT @call JUMPI more: MSIZE MSIZE 5001 ADD MSTORE {turn} 200000 MSIZE LT @more JUMPI \
             MSIZE 0 KECCAK256 0 MSTORE 32 0 RETURN \
             call: 32 0 CALLDATASIZE 1 ADD 0 ADDRESS GAS STATICCALL 32 MSTORE 64 0 RETURN"
        );
        (source.clone(), one_call(&[&source], calldata(&[]), AMPLE_GAS))
    });
    for outcome in check_everywhere(&programs) {
        assert_eq!(outcome.receipts[0].output[63], 1);
    }
}

#[test]
fn every_caller_copes_with_a_function_that_leaves_memory_forward() {
    let functions = format!(
        "f: MSIZE 0x8000 ADD 0 KECCAK256 32 MSTORE {work} JUMP tail: {work} @f JUMP \
         outer: @inner @f JUMP inner: {work} JUMP",
        work = heavy_work()
    );
    let call = |callee: &str, label: &str| format!("@{label} @{callee} JUMP {label}: 32 MLOAD 1 MSTORE ");
    let programs = ["f", "tail", "outer"].map(|callee| {
        let in_loop = call(callee, "a") + &call("f", "b");
        let after = "POP far: ".to_owned() + &repeat(8, |site| call(callee, &format!("c{site}")));
        // The second never enters its loop, and so reaches the calls that no guard follows.
        ["", "CALLDATASIZE ISZERO @far JUMPI"].map(|before| vast_loop(before, &in_loop, &after, &functions))
    });
    check_everywhere(programs.as_flattened());
}

#[test]
fn one_long_range_leaves_heavy_work_compiled() {
    let steps = "DUP2 DUP1 MUL DUP2 ADD SWAP2 POP ".repeat(40);
    let source =
        format!("20000 0 KECCAK256 200 top: {steps} 1 SWAP1 SUB DUP1 @top JUMPI POP 0 MSTORE 32 0 RETURN");
    let job = [(String::new(), one_call(&[&source], calldata(&[]), AMPLE_GAS))];
    let [compiled, interpreted] = [Engine::Compiled, Engine::Interpreted]
        .map(|engine| check(&job, &Options::default(), engine)[0].counts[0].total);
    assert!(4 * compiled < 3 * interpreted, "{compiled} instructions against {interpreted}");
}

#[test]
fn return_data_outlasts_the_identitys_input() {
    let body = "0 0 1001 DUP4 4 GAS STATICCALL POP DUP1 300 MSTORE RETURNDATASIZE 0 2000 RETURNDATACOPY";
    check_everywhere(&[looping(&format!("{body} {HASH}"), "")]);
}

#[test]
fn long_ranges_cost_no_more_than_in_revm() {
    // Too long to be copied into its caller, whose loop must exit as well as its own.
    let steps = "DUP2 DUP1 MSTORE DUP2 MLOAD DUP3 MSTORE8 ".repeat(8);
    let function =
        format!("hash: {steps} 4 inner: 3000 DUP2 KECCAK256 0 MSTORE 1 SWAP1 SUB DUP1 @inner JUMPI POP JUMP");
    let loops = [
        looping(&format!("DUP1 0 MSTORE DUP1 4064 MSTORE {HASH}"), ""),
        looping("@first @hash JUMP first: DUP1 64 MSTORE @second @hash JUMP second:", &function),
        looping("DUP1 0 MSTORE 4000 0 LOG0", ""),
        looping("32 0 4096 0 2 GAS STATICCALL POP", ""),
        looping("4001 3 4001 DUP4 4 GAS STATICCALL POP", ""),
        looping("4000 DUP2 3 CODECOPY", ""),
        looping("4000 DUP2 3 ADDRESS EXTCODECOPY", ""),
    ];
    cost_no_more_than_in_revm(&loops);
}

fn cost_no_more_than_in_revm(loops: &[Named]) {
    let baseline = check(loops, &Options::default(), Engine::Baseline);
    for engine in [Engine::Compiled, Engine::Interpreted] {
        for ((ours, revm), (name, _)) in
            check(loops, &Options::default(), engine).iter().zip(&baseline).zip(loops)
        {
            let (ours, revm) = (ours.counts[0].total, revm.counts[0].total);
            assert!(ours <= revm, "{name}, {engine:?}: {ours} instructions against {revm}");
        }
    }
}
