//! The [helpers](crate::abi::Helper) that generated code calls.
//!
//! All are unsafe for one reason: generated code must have grown memory over the ranges that it passes.

use core::mem::MaybeUninit;
use core::ptr;

use crate::{Frame, U256, accelerators, arithmetic, bytes};

unsafe extern "C" {
    fn evm2llvm_keccak256(bytes: *const u8, len: usize, out: *mut u8);
}

#[inline(always)]
unsafe fn hash_into(result: &mut U256, input: *const u8, len: usize) {
    let mut hash = MaybeUninit::<U256>::uninit();
    // SAFETY: the input is valid, and the call fills `hash`.
    unsafe {
        evm2llvm_keccak256(input, len, hash.as_mut_ptr().cast());
        bytes::swap_hash(result, hash.assume_init_ref());
    }
}

crate::export! {
    extern "C" fn evm2llvm_helper_div(frame: &mut Frame) {
        let [dividend, divisor, ..] = &mut frame.operands;
        accelerators::div(dividend, divisor);
    }

    extern "C" fn evm2llvm_helper_mod(frame: &mut Frame) {
        let [dividend, divisor, ..] = &mut frame.operands;
        accelerators::rem(dividend, divisor);
    }

    extern "C" fn evm2llvm_helper_signed_div(frame: &mut Frame) {
        let [dividend, divisor, ..] = &mut frame.operands;
        accelerators::signed_div(dividend, divisor);
    }

    extern "C" fn evm2llvm_helper_signed_mod(frame: &mut Frame) {
        let [dividend, divisor, ..] = &mut frame.operands;
        accelerators::signed_rem(dividend, divisor);
    }

    extern "C" fn evm2llvm_helper_add_mod(frame: &mut Frame) {
        let [left, right, modulus, _] = &mut frame.operands;
        arithmetic::add_mod(left, right, modulus);
    }

    extern "C" fn evm2llvm_helper_mul_mod(frame: &mut Frame) {
        let [operands @ .., _] = &mut frame.operands;
        accelerators::mul_mod(operands);
    }

    extern "C" fn evm2llvm_helper_exp(frame: &mut Frame) -> usize {
        let [base, exponent, ..] = &mut frame.operands;
        accelerators::exp(base, exponent)
    }

    extern "C" fn evm2llvm_helper_leading_zeros(frame: &mut Frame) -> usize {
        arithmetic::leading_zeros(&frame.operands[0])
    }

    extern "C" fn evm2llvm_helper_product_fits(frame: &mut Frame) -> usize {
        let [left, right, ..] = &frame.operands;
        (if arithmetic::is_zero(left) { arithmetic::is_zero(right) } else { arithmetic::product_fits(left, right) }).into()
    }

    unsafe extern "C" fn evm2llvm_helper_keccak(frame: &mut Frame, offset: usize, len: usize) {
        // SAFETY: see the module's note.
        unsafe {
            if len == 64 && offset.is_multiple_of(8) {
                evm2llvm_helper_keccak_pair(frame, offset)
            } else {
                hash_into(&mut frame.operands[0], frame.memory.read(offset, len).as_ptr(), len)
            }
        }
    }

    unsafe extern "C" fn evm2llvm_helper_keccak_pair(frame: &mut Frame, offset: usize) {
        // SAFETY: see the module's note; the offset is aligned.
        let pair = unsafe { &*frame.memory.view(offset, 64).top.0.sub(64).cast::<[U256; 2]>() };
        let [result, _, input @ ..] = &mut frame.operands;
        let mut compute = |result: &mut U256| {
            bytes::swap_word(&mut input[0], &pair[1]);
            bytes::swap_word(&mut input[1], &pair[0]);
            // SAFETY: the input is two words long.
            unsafe { hash_into(result, input.as_ptr().cast(), 64) };
        };
        // SAFETY: the cache is live, and only the running frame uses it.
        match unsafe { frame.hashes.0.as_mut() } {
            Some(cache) => cache.hash(pair, result, compute),
            None => compute(result),
        }
    }

    unsafe extern "C" fn evm2llvm_helper_copy_input(frame: &mut Frame, offset: usize, from: usize, len: usize) {
        // SAFETY: see the module's note.
        unsafe { frame.memory.write_padded(offset, frame.input, from, len) };
    }

    unsafe extern "C" fn evm2llvm_helper_copy_code(frame: &mut Frame, offset: usize, from: usize, len: usize) {
        // SAFETY: see the module's note; the code outlives the frame.
        unsafe { frame.reversed_code.copy(&mut frame.memory, offset, frame.code.as_slice(), from, len) };
    }

    unsafe extern "C" fn evm2llvm_helper_copy_return_data(
        frame: &mut Frame,
        offset: usize,
        from: usize,
        len: usize,
    ) {
        // SAFETY: see the module's note; return data lasts until this frame's next call.
        unsafe { frame.memory.write(offset, frame.return_data.window(from, len)) };
    }

    unsafe extern "C" fn evm2llvm_helper_copy_memory(frame: &mut Frame, offset: usize, from: usize, len: usize) {
        // SAFETY: see the module's note.
        unsafe { frame.memory.write(offset, frame.memory.view(from, len)) };
    }

    unsafe extern "C" fn evm2llvm_helper_load_input_tail(frame: &mut Frame, offset: usize) {
        let present = frame.input.window(offset, 32);
        frame.scratch = U256::ZERO;
        let top = ptr::from_mut(&mut frame.scratch).wrapping_add(1).cast::<u8>();
        for index in 1..=present.len() {
            // SAFETY: the window lies in the input, and is no longer than the scratch word.
            unsafe { top.sub(index).write_volatile(present.top.0.sub(index).read()) };
        }
    }

    extern "C" fn evm2llvm_helper_reserve(frame: &mut Frame, size: usize) {
        frame.memory.reserve(size);
    }

    unsafe extern "C" fn evm2llvm_helper_reflect(frame: &mut Frame, offset: usize, len: usize) {
        // SAFETY: see the module's note.
        unsafe { frame.memory.reflect(offset, len) };
    }
}
