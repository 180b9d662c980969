use evm2llvm::{
    Fork, Job, Options,
    protocol::{Context, Step},
};
use evm2llvm_tests::{
    switches::{Form, switch_program},
    world::{add_call, calldata},
};
use revm::{
    InspectEvm, Inspector, MainBuilder,
    context::{ContextTr, JournalTr},
    interpreter::{Interpreter, interpreter_types::Jumps},
    primitives::U256,
};

use crate::{AMPLE_GAS, ENGINES, Named, check, frames::nested_frames, world_of};

/// The pc, opcode, gas, depth and stack.
type Seen = (usize, u8, u64, usize, Vec<U256>);

struct Recorder(Vec<Seen>);

impl Inspector<Context> for Recorder {
    fn step(&mut self, interpreter: &mut Interpreter, context: &mut Context) {
        let Interpreter { bytecode, gas, stack, .. } = interpreter;
        let depth = context.journal().depth() - 1;
        self.0.push((bytecode.pc(), bytecode.opcode(), gas.remaining(), depth, stack.data().clone()));
    }
}

fn revm_steps(job: &Job) -> Vec<Seen> {
    let mut evm = job.context().build_mainnet_with_inspector(Recorder(Vec::new()));
    evm.inspect_tx(job.transactions[0].clone()).unwrap();
    evm.inspector.0
}

#[test]
fn a_trace_has_the_steps_of_revm() {
    let call = |source: &str, gas_limit| {
        let mut job = world_of(Fork::default(), &[source]);
        add_call(&mut job, calldata(&[U256::from(3)]), gas_limit);
        (source.to_owned(), job)
    };
    let mut nested = nested_frames();
    nested.transactions.truncate(1);
    let mut jobs: Vec<Named> = vec![
        ("nested frames".to_owned(), nested),
        call("0 CALLDATALOAD top: JUMPDEST 1 SWAP1 SUB DUP1 @top JUMPI JUMPDEST", AMPLE_GAS),
        call(
            "@a 7 @double JUMP a: @b SWAP1 @double JUMP b: 0 MSTORE 32 0 REVERT double: DUP1 ADD SWAP1 JUMP",
            AMPLE_GAS,
        ),
        call("1 2 ADD ADD 3", AMPLE_GAS),
        call("1 2 JUMP", AMPLE_GAS),
        call("0 top: 1 ADD DUP1 DUP1 MSTORE @top JUMP", 21_500),
    ];
    jobs.extend(
        [Form::BinarySplit, Form::TableInData].map(|form| call(&switch_program(form, 6).0, AMPLE_GAS)),
    );
    for engine in ENGINES {
        let outcomes = check(&jobs, &Options { trace: true, ..Options::default() }, engine);
        for ((name, job), outcome) in jobs.iter().zip(outcomes) {
            let seen = |step: Step| (step.pc, step.opcode, step.gas, step.depth, step.stack);
            let (expected, actual) =
                (revm_steps(job), outcome.trace.into_iter().map(seen).collect::<Vec<_>>());
            for index in 0..expected.len().max(actual.len()) {
                assert_eq!(actual.get(index), expected.get(index), "step {index} of {name}, {engine:?}");
            }
        }
    }
}
