use evm2llvm::{Engine, Fork, Job, Options};
use evm2llvm_tests::{
    switches::{Form, switch_program},
    world::{add_call, calldata},
};
use revm::primitives::U256;

use crate::{AMPLE_GAS, Named, TARGETS, check, world_of};

/// Takes every case in turn, and then the default in several ways.
fn every_case(form: Form, count: usize) -> Named {
    let (source, keys) = switch_program(form, count);
    let last = U256::from(keys[count - 1]);
    let strays = [last + U256::ONE, last + (U256::ONE << 32), last + (U256::ONE << 64), U256::MAX];
    let mut job = world_of(Fork::default(), &[&source]);
    for value in keys.into_iter().map(U256::from).chain(strays) {
        add_call(&mut job, calldata(&[value]), AMPLE_GAS);
    }
    (format!("{form:?} of {count}"), job)
}

#[test]
fn no_form_of_switch_leaves_compiled_code() {
    let sizes = |form: Form| [5, form.max_cases().min(40)].map(|count| every_case(form, count));
    let jobs: Vec<Named> = Form::ALL.into_iter().flat_map(sizes).collect();
    let mut interpreted = Vec::new();
    for target in TARGETS {
        let outcomes = check(&jobs, &Options { target, ..Options::default() }, Engine::Compiled);
        for ((name, _), outcome) in jobs.iter().zip(outcomes) {
            let default = outcome.receipts.len() - 4;
            for (index, receipt) in outcome.receipts.iter().enumerate() {
                assert_eq!(receipt.output, calldata(&[U256::from(index.min(default))]), "{name}");
            }
            if outcome.total().interpreted_opcodes > 0 {
                interpreted.push(format!("{name} on {target}"));
            }
        }
    }
    assert!(interpreted.is_empty(), "partly interpreted: {interpreted:?}");
}

/// Memory that is left over decides whether a fetched target is valid, and the copy stays in memory.
#[test]
fn a_target_in_data_is_fetched_through_memory_as_it_is() {
    let preludes = [
        "",
        "0 0 MSTORE",
        "1 29 MSTORE8",
        "7 0 MSTORE",
        "32 CALLDATALOAD 0 MSTORE",
        "1 1 MSTORE",
        "1 32 MSTORE",
    ];
    let fetches = [
        "2 SWAP1 30 CODECOPY 0 MLOAD",
        "2 SWAP1 30 CODECOPY 0 MLOAD 0xffff AND",
        "2 SWAP1 0 CODECOPY 0 MLOAD 240 SHR",
        "32 SWAP1 0 CODECOPY 0 MLOAD 240 SHR",
        "2 SWAP1 30 CODECOPY 1 MLOAD 8 SHR",
        "2 SWAP1 30 CODECOPY 0 30 MSTORE8 0 MLOAD",
    ];
    let mut jobs = Vec::new();
    for (prelude, fetch) in preludes.into_iter().flat_map(|prelude| fetches.map(|fetch| (prelude, fetch))) {
        // The second case goes round again, the third spoils the word first, and the fourth is past the end.
        let source = format!(
            "{prelude} 0 CALLDATALOAD top: 3 AND 1 SHL @table ADD {fetch} JUMP \
             done: MSIZE 0 RETURN again: 0 @top JUMP spoil: 32 CALLDATALOAD 9 MSTORE8 0 @top JUMP \
             table= &done &again &spoil"
        );
        let mut job = world_of(Fork::default(), &[&source]);
        for (index, dirt) in (0..4).flat_map(|index| [0, 1, 1 << 16 | 1].map(|dirt| (index, dirt))) {
            add_call(&mut job, calldata(&[U256::from(index), U256::from(dirt)]), AMPLE_GAS);
        }
        jobs.push((source.clone(), job.clone()));
        let clean = source.replace("32 CALLDATALOAD 9 MSTORE8", "");
        jobs.push((
            clean.clone(),
            Job { transactions: job.transactions, ..world_of(Fork::default(), &[&clean]) },
        ));
    }
    for checked in [false, true] {
        check(&jobs, &Options { checked, ..Options::default() }, Engine::Compiled);
    }
}
