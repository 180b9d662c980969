//! SP1's system calls. It has none for division.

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

/// The runtime passes no modulus of zero.
#[unsafe(no_mangle)]
extern "C" fn evm2llvm_mul_mod([left, right_and_modulus @ ..]: &mut [U256; 3]) {
    uint256_mul(left, right_and_modulus);
}

#[unsafe(no_mangle)]
extern "C" fn evm2llvm_multiply(left: &mut U256, right: &U256) {
    uint256_mul(left, &[*right, U256::ZERO]);
}

/// A modulus of zero stands for 2^256.
#[inline(always)]
fn uint256_mul(left: &mut U256, right_and_modulus: &[U256; 2]) {
    // SAFETY: the call reads the three words, and changes only the first.
    unsafe {
        asm!("ecall", inlateout("t0") UINT256_MUL => _, in("a0") left, in("a1") right_and_modulus, options(nostack));
    }
}
