//! What the guests share: alloy and stock revm hash with the same accelerator as compiled code.

#[unsafe(no_mangle)]
unsafe extern "C" fn native_keccak256(bytes: *const u8, len: usize, out: &mut [u8; 32]) {
    // SAFETY: the two functions have the same contract.
    unsafe { evm2llvm_accelerators::sp1::evm2llvm_keccak256(bytes, len, out) }
}
