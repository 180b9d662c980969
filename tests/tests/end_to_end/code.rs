//! Odd code, and code that was compiled for another fork.

use evm2llvm::{Engine, Fork, Options, Status, compare, native};
use evm2llvm_tests::world::add_call;
use revm::primitives::{Bytes, hardfork::SpecId};

use crate::{AMPLE_GAS, check_everywhere, one_call, toolchain, world_of};

#[test]
fn code_may_be_empty_end_in_a_push_or_carry_data() {
    let programs = [
        ("", Status::Success),
        ("1 0 SSTORE PUSH1", Status::Success),
        ("1 0 SSTORE PUSH32 #0102", Status::Success),
        ("@end JUMP end:", Status::Success),
        ("1 0 SSTORE STOP #a264697066735822fe5b7f00", Status::Success),
        ("40 @data 0 CODECOPY 64 0 RETURN data= #fe5b60", Status::Success),
        ("@hidden JUMP PUSH1 hidden: STOP", Status::Halt),
        ("@hidden CALLVALUE ADD JUMP PUSH2 hidden:", Status::Halt),
        ("CODESIZE JUMP", Status::Halt),
        ("@end 1 64 SHL ADD JUMP end:", Status::Halt),
    ];
    let jobs =
        programs.map(|(source, _)| (format!("{source:?}"), one_call(&[source], Bytes::new(), AMPLE_GAS)));
    for (outcome, (source, status)) in check_everywhere(&jobs).iter().zip(programs.iter().cycle()) {
        assert_eq!(outcome.receipts[0].status, *status, "{source}");
    }
}

#[test]
fn a_guest_compiled_for_another_fork_falls_back_to_revm() {
    // London has no PUSH0.
    let mut job = world_of(Fork(SpecId::LONDON), &["1 PUSH0 SSTORE"]);
    add_call(&mut job, Bytes::new(), AMPLE_GAS);
    let outcome = toolchain().run_job(&job, &Options::default(), Engine::Compiled).unwrap();
    assert_eq!(compare(&native::run(&job).receipts, &outcome.receipts), []);
    assert_eq!(outcome.receipts[0].status, Status::Halt);
    assert!(outcome.receipts[0].fell_back);
}
