//! On the host, where stock revm runs behind the factory. The SP1 example runs the same checks on RISC-V.

mod checks;

#[test]
fn the_block_executor_gives_the_same_result_as_with_alloys_factory() {
    checks::block_executor(false);
}

#[test]
fn a_system_call_reads_what_revms_does() {
    checks::system_call(false);
}

#[test]
fn an_inspector_sees_every_step() {
    checks::inspector(false);
}

#[test]
fn precompiles_added_later_are_called() {
    checks::added_precompiles();
}
