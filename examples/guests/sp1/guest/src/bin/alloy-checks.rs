//! The tests of `evm2llvm-alloy`, on RISC-V, where compiled code runs. The archive must be for Osaka.

#![no_main]

#[path = "../../../../../../runtime/alloy/tests/block/checks.rs"]
mod checks;

use evm2llvm_sp1_guest as _;

sp1_zkvm::entrypoint!(main);

fn main() {
    checks::block_executor(true);
    checks::system_call(true);
    checks::inspector(true);
    checks::added_precompiles();
}
