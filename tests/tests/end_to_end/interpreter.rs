use evm2llvm::{Engine, Fork, Options};
use evm2llvm_tests::{
    assembler::repeat,
    world::{add_call, calldata},
};
use revm::primitives::U256;

use crate::{AMPLE_GAS, Named, TARGETS, check, world_of};

/// Whatever registers hold, each way of using the stack sees the same slots and the same limits.
#[test]
fn held_words_are_part_of_the_stack() {
    let holdings = ["", "1", "1 2", "1 NOT", "1 NOT 2", "1 DUP3", "1 NOT DUP2"];
    let uses = [
        "POP",
        "DUP1",
        "DUP2",
        "DUP3",
        "DUP4",
        "SWAP1",
        "SWAP2",
        "SWAP3",
        "SUB",
        "ADDMOD",
        "ISZERO",
        "GAS",
        "CALLER",
        "3",
        "0x010203040506070809",
        "@next JUMP next:",
        "@next JUMPI next:",
        "#e680",
        "#e780",
        "#e88e",
        "#e801",
    ];
    let fork: Fork = "amsterdam".parse().unwrap();
    let mut jobs: Vec<Named> = Vec::new();
    for (holding, usage) in holdings.into_iter().flat_map(|holding| uses.map(|usage| (holding, usage))) {
        // Fills as many slots as calldata says, by jumping into a run of PCs, and returns the top few.
        let (fill, show) =
            (repeat(1024, |_| "JUMPDEST PC".into()), repeat(18, |slot| format!("{} MSTORE", 32 * slot)));
        for (heights, end) in
            [([0, 1, 2, 3, 4, 15, 16, 17], ""), ([18, 20, 30, 1020, 1021, 1022, 1023, 1024], &show)]
        {
            let source = format!(
                "0 CALLDATALOAD 1 SHL @full SUB JUMP {fill} full: {holding} {usage} POP {end} MSIZE 0 RETURN"
            );
            let mut job = world_of(fork, &[&source]);
            heights
                .into_iter()
                .for_each(|height| _ = add_call(&mut job, calldata(&[U256::from(height)]), AMPLE_GAS));
            jobs.push((format!("{holding} {usage} on {heights:?}"), job));
        }
    }
    for target in TARGETS {
        check(&jobs, &Options { target, fork, ..Options::default() }, Engine::Interpreted);
    }
}
