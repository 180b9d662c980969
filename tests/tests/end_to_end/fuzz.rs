use evm2llvm::{Engine, Fork, OptLevel, Options, Target};
use evm2llvm_tests::{
    fuzz::{Batch, Runner, Setup, Statistics},
    random::Random,
};
use revm::primitives::hardfork::SpecId;

use crate::frames::nested_frames;

fn run(batch: Batch, statistics: &mut Statistics) {
    let runner = Runner::new().unwrap();
    if let Some(failure) = batch.run(&runner, statistics).unwrap().into_iter().next() {
        panic!("{}", failure.shrink(&runner).unwrap());
    }
}

#[test]
fn generated_programs_get_deep_and_agree_with_revm() {
    let setups = [
        (SpecId::OSAKA, Target::Riscv64, OptLevel::O2, false, Engine::Compiled),
        (SpecId::OSAKA, Target::Riscv32, OptLevel::O2, true, Engine::Compiled),
        (SpecId::AMSTERDAM, Target::Riscv64, OptLevel::Os, false, Engine::Compiled),
        (SpecId::FRONTIER, Target::Riscv64, OptLevel::O0, false, Engine::Compiled),
        (SpecId::OSAKA, Target::Riscv32, OptLevel::O2, false, Engine::Interpreted),
    ];
    let mut statistics = Statistics::default();
    for (stream, (spec, target, opt_level, checked, engine)) in (0..).zip(setups) {
        let options = Options { fork: Fork(spec), target, opt_level, checked, ..Options::default() };
        run(
            Batch::generated(
                Setup { options, engine, stale_profile: false },
                &mut Random::new(1, stream),
                50,
            ),
            &mut statistics,
        );
    }
    assert!(statistics.opcodes.total > 100 * statistics.transactions as u64, "{statistics}");
    assert!(statistics.successes * 2 > statistics.transactions, "{statistics}");
    assert!(statistics.opcodes.compiled_percent() > 33.0, "{statistics}");
}

#[test]
fn a_workload_with_mutated_calldata_agrees_with_revm() {
    let setup = Setup { options: Options::default(), engine: Engine::Compiled, stale_profile: false };
    let mut statistics = Statistics::default();
    run(Batch::from_workload(setup, &mut Random::new(1, 0), 10, &nested_frames()), &mut statistics);
    assert!(statistics.successes > 0 && statistics.reverts > 0, "{statistics}");
}

#[test]
fn generated_programs_agree_with_revm_under_a_stale_profile() {
    let setup = Setup { options: Options::default(), engine: Engine::Compiled, stale_profile: true };
    let mut statistics = Statistics::default();
    run(Batch::generated(setup, &mut Random::new(2, 0), 60), &mut statistics);
    assert!((10.0..95.0).contains(&statistics.opcodes.compiled_percent()), "{statistics}");
}
