//! After an exit, the interpreter gets back into compiled code at the top of a loop.

use evm2llvm::{Engine, Fork, Options};
use evm2llvm_tests::{
    assembler::{assemble, repeat},
    world::{add_call, calldata, world},
};
use revm::primitives::U256;

use crate::{AMPLE_GAS, Named, TARGETS, check, check_everywhere, one_call};

/// Exits, since the word is used as an offset and is too large to be one.
const EXIT: &str = "0 CALLDATALOAD CALLDATALOAD CALLDATALOAD POP";
/// Mixes the counter on top into the word below it, until the counter is zero.
const LOOP: &str = "top: SWAP1 3 MUL DUP2 XOR SWAP1 1 SWAP1 SUB DUP1 @top JUMPI";
const RETURN: &str = "POP 0 MSTORE GAS 32 MSTORE 64 0 RETURN";

fn job(source: &str, gas: u64) -> Named {
    (source.chars().take(300).collect(), one_call(&[source], calldata(&[U256::MAX, U256::from(1000)]), gas))
}

#[test]
fn a_long_loop_after_an_exit_runs_compiled() {
    let sources = [
        format!("{EXIT} 7 32 CALLDATALOAD {LOOP} {RETURN}"),
        // Within a function that is too large to copy, and that returns to compiled code.
        format!(
            "@a 7 @f JUMP a: @b SWAP1 @f JUMP b: 0 {RETURN} f: {EXIT} {} 32 CALLDATALOAD {LOOP} POP SWAP1 JUMP",
            repeat(20, |_| "DUP1 MUL 1 ADD".into())
        ),
        // With a call in its body, and within another loop.
        format!(
            "{EXIT} 3 7 outer: 32 CALLDATALOAD inner: @back DUP3 @f JUMP back: SWAP2 POP 1 SWAP1 SUB DUP1 @inner JUMPI \
             POP SWAP1 1 SWAP1 SUB SWAP1 DUP2 @outer JUMPI 0 {RETURN} f: DUP1 MUL 1 ADD SWAP1 JUMP"
        ),
    ];
    let jobs = sources.map(|source| job(&source, AMPLE_GAS));
    for target in TARGETS {
        for ((name, _), outcome) in
            jobs.iter().zip(check(&jobs, &Options { target, ..Options::default() }, Engine::Compiled))
        {
            let interpreted = outcome.total().interpreted_opcodes;
            assert!((1..400).contains(&interpreted), "{name}: {interpreted} opcodes were interpreted");
        }
    }
}

#[test]
fn a_loop_keeps_to_the_limits_of_the_stack_and_the_gas() {
    let mut jobs = Vec::new();
    for below in [0, 1, 2, 1020, 1021, 1022, 1023] {
        let fill = repeat(below, |_| "PC".into());
        jobs.push(job(&format!("{EXIT} {fill} 32 CALLDATALOAD @top JUMP {LOOP} {RETURN}"), AMPLE_GAS));
    }
    jobs.push(job(&format!("{EXIT} 7 32 CALLDATALOAD {LOOP} {RETURN}"), 40_000));
    // The inner loop ends at once, until the interpreter stops trying it.
    let brief = "32 CALLDATALOAD outer: 7 2";
    jobs.push(job(
        &format!("{EXIT} {brief} {LOOP} POP POP 1 SWAP1 SUB DUP1 0 CALLDATALOAD ISZERO @outer ADD JUMPI"),
        AMPLE_GAS,
    ));
    for (target, checked) in TARGETS.into_iter().zip([false, true]) {
        check(&jobs, &Options { target, checked, ..Options::default() }, Engine::Compiled);
    }
}

#[test]
fn a_halt_in_the_copy_of_a_loop_leaves_the_stack_for_the_next_frame() {
    // The computed jump exits, and the interpreter then enters the last loop with a tall stack.
    let source = format!(
        "CALLVALUE @start ADD JUMP start: {} CALLDATASIZE @spin JUMPI 2048 0 RETURN spin: 1 ADD @spin JUMP",
        "GAS ".repeat(900)
    );
    let mut job = world(Fork::default(), &[assemble(&source)]);
    for words in [&[U256::ONE][..], &[]] {
        add_call(&mut job, calldata(words), 50_000);
    }
    check_everywhere(&[(String::new(), job)]);
}
