use evm2llvm::{Job, Options, Outcome, profile::Profile};
use revm::primitives::Bytes;

use crate::{AMPLE_GAS, Named, TARGETS, check_in, one_call, toolchain};

const FINISH: &str = "0 MSTORE 32 0 RETURN";

fn call(source: &str) -> Job {
    one_call(&[source], Bytes::new(), AMPLE_GAS)
}

/// Compiles from a profile of the `known` programs, and checks the `unseen` ones on both targets.
fn run_unseen(known: &[String], unseen: &[String]) -> Vec<Outcome> {
    let profiles = known.iter().map(|source| Profile::of_job(&call(source)));
    let profile = profiles.fold(Profile::default(), Profile::merged);
    let named: Vec<Named> = unseen.iter().map(|source| (source.clone(), call(source))).collect();
    let on_target = |target| {
        let options = Options { target, ..Options::default() };
        let contracts = toolchain().select(&profile, &[], None, &options).unwrap().contracts();
        assert_eq!(contracts.len(), 1);
        check_in(&toolchain().link_contracts(contracts, &options).unwrap(), &named, &target.to_string())
    };
    TARGETS.into_iter().flat_map(on_target).collect()
}

fn push32(number: u64) -> String {
    format!("#7f{number:064x}")
}

#[test]
fn an_unseen_member_runs_compiled_with_its_own_immutable() {
    let member = |number| format!("{} 1 ADD {FINISH}", push32(number));
    for outcome in run_unseen(&[1, 2].map(member), &[3, u64::MAX].map(member)) {
        assert_eq!(outcome.total().interpreted_opcodes, 0);
    }
}

#[test]
fn code_that_differs_in_any_other_byte_is_not_a_member() {
    let program = |number, rest: &str| format!("{} {rest} {FINISH}", push32(number));
    let strangers = ["2 ADD", "1 SUB", "1 ADD JUMPDEST"].map(|rest| program(1, rest));
    for outcome in run_unseen(&[1, 2].map(|number| program(number, "1 ADD")), &strangers) {
        assert!(outcome.total().interpreted_opcodes >= 8);
    }
}

#[test]
fn an_immutable_may_be_a_jump_target() {
    // The JUMPDESTs are at 34, 45 and 56.
    let case = |number| format!("JUMPDEST {number} {FINISH}");
    let member = |target| format!("{} JUMP {}", push32(target), [7, 8, 9].map(case).join(" "));
    run_unseen(&[34, 45].map(member), &[34, 45, 56, 35, 0, 1 << 40].map(member));
}

#[test]
fn codecopy_sees_the_members_own_bytes() {
    let member = |number| format!("{} POP 32 1 0 CODECOPY 0 MLOAD 1 ADD {FINISH}", push32(number));
    run_unseen(&[1, 2].map(member), &[3, 1 << 60].map(member));
}

#[test]
fn metadata_may_be_reached() {
    let metadata = ["5b60015f55", "5b60025f55", "5b60035f55", "605b5f5f55", "fe5b5f5f55"];
    for way_in in ["@start JUMP", "0 0 0"] {
        let member = |bytes| format!("{way_in} #a1 start= #{bytes}0006");
        let members = metadata.map(member);
        run_unseen(&members[..2], &members);
    }
}
