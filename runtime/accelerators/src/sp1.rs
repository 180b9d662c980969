//! SP1's system calls. It has none for division, and plain multiplication is cheaper without one.

use core::arch::asm;
use core::slice;

use evm2llvm_runtime::U256;

const KECCAK_PERMUTE: usize = 0x0001_0109;
const UINT256_MUL: usize = 0x0001_011d;

/// Keccak-256. It has the signature of alloy's `native_keccak256`, which may call it.
///
/// # Safety
/// `bytes` must be readable for `len` bytes, and not null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evm2llvm_keccak256(bytes: *const u8, len: usize, out: &mut [u8; 32]) {
    // SAFETY: the caller's promise.
    let input = unsafe { slice::from_raw_parts(bytes, len) };
    // SAFETY: the call changes only the state.
    crate::keccak256(input, out, |state| unsafe {
        asm!("ecall", inlateout("t0") KECCAK_PERMUTE => _, in("a0") state, in("a1") 0, options(nostack));
    });
}

/// The runtime passes no modulus of zero, which SP1 would take for 2^256.
#[unsafe(no_mangle)]
extern "C" fn evm2llvm_mul_mod(words: &mut [U256; 3]) {
    let left = words.as_mut_ptr();
    // SAFETY: the call reads the factor and the modulus behind it, and changes only the first word.
    unsafe {
        asm!("ecall", inlateout("t0") UINT256_MUL => _, in("a0") left, in("a1") left.add(1), options(nostack));
    }
}
