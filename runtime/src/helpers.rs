//! The [helpers](crate::abi::Helper) that generated code calls.
//!
//! All are unsafe for one reason: generated code must have grown memory over the ranges that it passes.

use core::mem::MaybeUninit;
use core::ptr;

use crate::abi::{MEMORY_QUADRATIC_DIVISOR, RangeUse, SHORT_RANGE, may_read_input};
use crate::{Data, Frame, Slot, U256, accelerators, arithmetic, bytes};

const HASH_OF_NOTHING: U256 =
    ruint::uint!(0xc5d2460186f7233c927e7db2dcc703c0e500b653ca82273b7bfad8045d85a470_U256);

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

#[inline(always)]
unsafe fn hash_range(frame: &mut Frame, offset: usize, len: usize) {
    // SAFETY: see the module's note.
    unsafe {
        let input = frame.memory.read(frame.memory.view(offset, len), SHORT_RANGE);
        hash_into(&mut frame.operands[0], input.as_ptr(), len)
    }
}

/// Apart, so that short ranges save no registers.
#[inline(never)]
unsafe fn hash_long_or_forward(frame: &mut Frame, offset: usize, len: usize) {
    // SAFETY: see the module's note.
    unsafe { hash_range(frame, offset, len) }
}

/// The input, forward if the frame has it so.
#[inline(always)]
fn forward_input(frame: &Frame) -> Option<Data> {
    let origin = frame.forward_input.0;
    (!origin.is_null()).then_some(Data { origin: Slot(origin), is_forward: true, ..frame.input })
}

/// Moving memory costs twice as much as zeroing it, so a frame that outgrows its buffer takes room for all
/// that its gas could buy. Deeper frames take less, which bounds the heap that they leave unused.
#[cold]
fn room_to_grow(gas: u64, depth: usize) -> usize {
    const MOST_GAS: u64 = 1 << 25;
    let bytes = 32 * (gas.min(MOST_GAS) * MEMORY_QUADRATIC_DIVISOR).isqrt() as usize;
    bytes.unbounded_shr(depth as u32 / 2)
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
            if len > SHORT_RANGE || frame.memory.order.is_forward {
                hash_long_or_forward(frame, offset, len)
            } else if len == 64 && offset.is_multiple_of(8) {
                evm2llvm_helper_keccak_pair(frame, offset)
            } else if len == 0 {
                frame.operands[0] = HASH_OF_NOTHING;
            } else {
                hash_range(frame, offset, len)
            }
        }
    }

    unsafe extern "C" fn evm2llvm_helper_keccak_pair(frame: &mut Frame, offset: usize) {
        // SAFETY: see the module's note; the offset is aligned, and memory is back to front.
        let pair = unsafe { &*frame.memory.origin.0.sub(offset + 64).cast::<[U256; 2]>() };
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
        let mut input = frame.input;
        if len > SHORT_RANGE && let Some(forward) = forward_input(frame) {
            let (present, credit) = (input.window(from, len).len(), frame.input_credit.0);
            frame.memory.count_filling(present.saturating_sub(credit));
            frame.input_credit.0 = credit.saturating_sub(present);
            input = if frame.memory.order.is_forward { forward } else { input };
        }
        // SAFETY: see the module's note.
        unsafe { frame.memory.write_padded(offset, input, from, len) };
    }

    unsafe extern "C" fn evm2llvm_helper_copy_code(frame: &mut Frame, offset: usize, from: usize, len: usize) {
        // SAFETY: see the module's note; the code outlives the frame.
        unsafe { frame.memory.write_padded(offset, frame.code.view(), from, len) };
    }

    unsafe extern "C" fn evm2llvm_helper_copy_return_data(
        frame: &mut Frame,
        offset: usize,
        from: usize,
        len: usize,
    ) {
        // SAFETY: see the module's note; return data lasts until this frame's next call.
        unsafe { frame.memory.write(offset, frame.return_data.range(from, len)) };
    }

    unsafe extern "C" fn evm2llvm_helper_copy_memory(frame: &mut Frame, offset: usize, from: usize, len: usize) {
        // SAFETY: see the module's note.
        unsafe { frame.memory.copy_within(offset, from, len) };
    }

    unsafe extern "C" fn evm2llvm_helper_load_input(frame: &mut Frame, offset: usize) {
        let present = frame.input.window(offset, 32);
        frame.scratch = U256::ZERO;
        let (top, len) = (ptr::from_mut(&mut frame.scratch).wrapping_add(1).cast::<u8>(), present.len());
        // SAFETY: the window lies in the input, and is no longer than the scratch word.
        unsafe {
            if present.is_forward {
                return bytes::reverse(top.sub(len), present.origin.0.wrapping_add(len), len);
            }
            (1..=len).for_each(|index| top.sub(index).write_volatile(present.origin.0.sub(index).read()));
        }
    }

    extern "C" fn evm2llvm_helper_reserve(frame: &mut Frame, size: usize) {
        let (gas, depth) = (frame.gas, frame.depth.0);
        frame.memory.reserve(size, || room_to_grow(gas as u64, depth));
    }

    extern "C" fn evm2llvm_helper_consider_turning(frame: &mut Frame, range: RangeUse, len: usize, operand: usize) {
        let from = |source: Data| (source.window(operand, len).len(), source.is_forward);
        let (len, wants_forward) = match range {
            RangeUse::Forward => (len, true),
            RangeUse::FromInput => {
                let (len, is_forward) = from(forward_input(frame).unwrap_or(frame.input));
                (len.saturating_sub(frame.input_credit.0), is_forward)
            }
            RangeUse::FromCode => from(frame.code.view()),
            RangeUse::FromReturnData => from(frame.return_data),
            RangeUse::CallInput if may_read_input(operand as u64) => (len, true),
            RangeUse::CallInput | RangeUse::Either => (0, true),
        };
        frame.memory.consider_turning(len, wants_forward);
    }

    extern "C" fn evm2llvm_helper_turn_back(frame: &mut Frame) {
        frame.memory.turn();
    }
}
