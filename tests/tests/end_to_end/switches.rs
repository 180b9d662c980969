use evm2llvm::{Engine, Fork, Options};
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
