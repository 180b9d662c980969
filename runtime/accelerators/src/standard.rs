//! The Ethereum Foundation's C interface to zkVM accelerators, whose functions return zero on success.

#[cfg(feature = "standard")]
#[unsafe(no_mangle)]
unsafe extern "C" fn evm2llvm_keccak256(bytes: *const u8, len: usize, out: *mut u8) {
    unsafe extern "C" {
        fn zkvm_keccak256(bytes: *const u8, len: usize, out: *mut u8) -> i32;
    }
    // SAFETY: the runtime passes a valid input and an aligned word for the hash.
    assert!(unsafe { zkvm_keccak256(bytes, len, out) } == 0, "zkvm_keccak256 failed");
}

#[cfg(any(feature = "standard-division", feature = "standard-mul-mod", feature = "standard-multiply"))]
mod arithmetic {
    use evm2llvm_runtime::U256;

    #[repr(C, align(8))]
    struct BigEndian([u8; 32]);

    /// Calls the standard's function of this name, which takes the words and then the result.
    macro_rules! call {
        ($function:ident($($word:ident),*)) => {{
            unsafe extern "C" {
                safe fn $function($($word: &BigEndian,)* result: &mut BigEndian) -> i32;
            }
            let mut result = BigEndian([0; 32]);
            let status = $function($(&BigEndian($word.to_be_bytes()),)* &mut result);
            assert!(status == 0, concat!(stringify!($function), " failed"));
            U256::from_be_bytes(result.0)
        }};
    }

    #[cfg(feature = "standard-mul-mod")]
    #[unsafe(no_mangle)]
    extern "C" fn evm2llvm_mul_mod([left, right, modulus]: &mut [U256; 3]) {
        *left = call!(zkvm_u256_mulmod(left, right, modulus));
    }

    #[cfg(feature = "standard-division")]
    #[unsafe(no_mangle)]
    extern "C" fn evm2llvm_divide(dividend: &mut U256, divisor: &U256) {
        *dividend = call!(zkvm_u256_div(dividend, divisor));
    }

    #[cfg(feature = "standard-division")]
    #[unsafe(no_mangle)]
    extern "C" fn evm2llvm_remainder(dividend: &mut U256, divisor: &U256) {
        *dividend = call!(zkvm_u256_mod(dividend, divisor));
    }

    #[cfg(feature = "standard-multiply")]
    #[unsafe(no_mangle)]
    extern "C" fn evm2llvm_multiply(left: &mut U256, right: &U256) {
        *left = call!(zkvm_u256_mul(left, right));
    }
}
