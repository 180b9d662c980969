//! Replays a block on RISC Zero's bare machine, with no kernel beneath it.

#![no_std]
#![no_main]

extern crate alloc;

#[expect(dead_code, reason = "the size of this guest's input is known in advance")]
#[path = "../../../../../toolchain/guest/src/heap.rs"]
mod heap;
mod system;

use alloc::vec;
use core::slice;

use system::Stream;

extern "C" fn main() -> ! {
    let mut len = [0; 4];
    system::read(Stream::Input, &mut len);
    let mut input = vec![0; u32::from_le_bytes(len) as usize];
    system::read(Stream::Input, &mut input);
    system::write(Stream::Output, evm2llvm_replay_guest::run(&input).as_slice());
    system::terminate()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn evm2llvm_keccak256(bytes: *const u8, len: usize, out: &mut [u8; 32]) {
    // SAFETY: the caller passes `len` readable bytes.
    evm2llvm_accelerators::keccak256(unsafe { slice::from_raw_parts(bytes, len) }, out, |state| {
        // SAFETY: lanes are plain bytes.
        let state = unsafe { slice::from_raw_parts_mut(state.as_mut_ptr().cast(), size_of_val(state)) };
        system::write(Stream::Keccak, state);
        system::read(Stream::Keccak, state);
    });
}

/// Gives alloy and stock revm the same accelerator.
#[unsafe(no_mangle)]
unsafe extern "C" fn native_keccak256(bytes: *const u8, len: usize, out: &mut [u8; 32]) {
    // SAFETY: the two functions have the same contract.
    unsafe { evm2llvm_keccak256(bytes, len, out) }
}
