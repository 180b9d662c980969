//! Replays a block, and commits to its results.

#![no_main]

use evm2llvm_sp1_guest as _;

sp1_zkvm::entrypoint!(main);

fn main() {
    sp1_zkvm::io::commit_slice(evm2llvm_replay_guest::run(&sp1_zkvm::io::read_vec()).as_slice());
}
