//! The [hooks](evm2llvm_runtime::abi::Hook), under the names that generated code calls.
//!
//! All are unsafe for one reason: the frame must be the running frame of an engine, and the memory ranges
//! must have been paid for.

use alloc::vec::Vec;

use evm2llvm_runtime::U256;
use revm::bytecode::opcode::CREATE2;
use revm::context_interface::host::LoadError;
use revm::primitives::hardfork::SpecId;
use revm::primitives::{BLOCK_HASH_HISTORY, Bytes, Log, LogData, keccak256};

use crate::engine::{CallFrame, Engine};
use crate::words::{hash_to_word, mask_address, word_to_address, word_to_hash};
use crate::world::Fault;
use crate::{call, create};

/// Runs `operation` unless the gas has run out, and turns a fault into negative gas.
#[inline(always)]
unsafe fn guarded(frame: *mut CallFrame, gas: i64, operation: impl FnOnce() -> Result<i64, Fault>) -> i64 {
    if gas < 0 {
        return gas;
    }
    operation().unwrap_or_else(|fault| {
        // SAFETY: see the module's note.
        unsafe { (*(*frame).engine).note(fault) };
        -1
    })
}

/// As [`guarded`], for an operation that runs no other frame.
#[inline(always)]
unsafe fn hook(
    frame: *mut CallFrame,
    gas: i64,
    operation: impl FnOnce(&mut Engine, &mut CallFrame) -> Result<i64, Fault>,
) -> i64 {
    // SAFETY: see the module's note.
    unsafe { guarded(frame, gas, || operation(&mut *(*frame).engine, &mut *frame)) }
}

#[inline(always)]
fn require_writable(frame: &CallFrame) -> Result<(), Fault> {
    if frame.is_static { Err(Fault::Halt) } else { Ok(()) }
}

fn self_destruct(engine: &mut Engine, frame: &mut CallFrame, gas: i64) -> Result<i64, Fault> {
    require_writable(frame)?;
    let (prices, tracker) = (&engine.prices, &mut frame.tracker);
    let address = engine.accounts[frame.account].value.address.0;
    let heir = word_to_address(&frame.core.operands[0]).0;
    let skip_cold = (gas as u64) < prices.selfdestruct_cold_cost();
    let result = engine.world().host().selfdestruct(address, heir, skip_cold).map_err(|error| match error {
        LoadError::ColdLoadSkipped => Fault::Halt,
        LoadError::DBError => Fault::Host,
    })?;
    let makes_account = !result.target_exists && (result.had_value || !engine.since(SpecId::SPURIOUS_DRAGON));
    tracker.set_remaining(gas as u64);
    call::charge(tracker, prices.selfdestruct_cost(makes_account, result.is_cold))?;
    if makes_account && !tracker.record_state_cost(prices.new_account_state_gas()) {
        return Err(Fault::Halt);
    }
    if !result.previously_destroyed {
        tracker.record_refund(prices.selfdestruct_refund());
    }
    Ok(tracker.remaining() as i64)
}

evm2llvm_runtime::export! {
    unsafe extern "C" fn evm2llvm_hook_sload(frame: *mut CallFrame, gas: i64) -> i64 {
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, |engine, frame| engine.sload(frame, gas)) }
    }

    unsafe extern "C" fn evm2llvm_hook_sstore(frame: *mut CallFrame, gas: i64) -> i64 {
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, |engine, frame| engine.sstore(frame, gas)) }
    }

    unsafe extern "C" fn evm2llvm_hook_tload(frame: *mut CallFrame, gas: i64) -> i64 {
        let load = |engine: &mut Engine, frame: &mut CallFrame| {
            engine.tload(frame);
            Ok(gas)
        };
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, load) }
    }

    unsafe extern "C" fn evm2llvm_hook_tstore(frame: *mut CallFrame, gas: i64) -> i64 {
        let store = |engine: &mut Engine, frame: &mut CallFrame| {
            require_writable(frame)?;
            engine.tstore(frame);
            Ok(gas)
        };
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, store) }
    }

    unsafe extern "C" fn evm2llvm_hook_balance(frame: *mut CallFrame, gas: i64) -> i64 {
        let load = |engine: &mut Engine, frame: &mut CallFrame| {
            let (word, mut gas) = (&mut frame.core.operands[0], gas);
            *word = engine.access(word, &mut gas)?.info.balance;
            Ok(gas)
        };
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, load) }
    }

    unsafe extern "C" fn evm2llvm_hook_self_balance(frame: *mut CallFrame, gas: i64) -> i64 {
        let load = |engine: &mut Engine, frame: &mut CallFrame| {
            let address = &engine.accounts[frame.account].value.address.0;
            frame.core.operands[0] = engine.world().account(address, false, false)?.info.balance;
            Ok(gas)
        };
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, load) }
    }

    unsafe extern "C" fn evm2llvm_hook_code_size(frame: *mut CallFrame, gas: i64) -> i64 {
        let load = |engine: &mut Engine, frame: &mut CallFrame| {
            let word = &mut frame.core.operands[0];
            let row = engine.account_row(&mask_address(word));
            let gas = engine.access_code(row, gas)?;
            *word = U256::from(engine.accounts[row].value.code.len.0);
            Ok(gas)
        };
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, load) }
    }

    unsafe extern "C" fn evm2llvm_hook_code_hash(frame: *mut CallFrame, gas: i64) -> i64 {
        let load = |engine: &mut Engine, frame: &mut CallFrame| {
            let (word, mut gas) = (&mut frame.core.operands[0], gas);
            let info = &engine.access(word, &mut gas)?.info;
            *word = if info.is_empty() { U256::ZERO } else { hash_to_word(&info.code_hash) };
            Ok(gas)
        };
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, load) }
    }

    unsafe extern "C" fn evm2llvm_hook_code_copy(frame: *mut CallFrame, gas: i64, offset: usize, len: usize) -> i64 {
        let copy = |engine: &mut Engine, frame: &mut CallFrame| {
            let [address, from, ..] = &frame.core.operands;
            let row = engine.account_row(&mask_address(address));
            let gas = engine.access_code(row, gas)?;
            // SAFETY: see the module's note; revm's journal holds the code.
            unsafe {
                let code = engine.accounts[row].value.code.as_slice();
                frame.core.memory.write_padded(offset, code, from.saturating_to(), len);
            }
            Ok(gas)
        };
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, copy) }
    }

    unsafe extern "C" fn evm2llvm_hook_block_hash(frame: *mut CallFrame, gas: i64) -> i64 {
        let load = |engine: &mut Engine, frame: &mut CallFrame| {
            let word = &mut frame.core.operands[0];
            let (current, asked) = (engine.environment.number.as_limbs()[0], word.saturating_to::<u64>());
            let is_recent = asked < current && current - asked <= BLOCK_HASH_HISTORY;
            *word = if is_recent { hash_to_word(&engine.world().block_hash(asked)?) } else { U256::ZERO };
            Ok(gas)
        };
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, load) }
    }

    unsafe extern "C" fn evm2llvm_hook_blob_hash(frame: *mut CallFrame, gas: i64) -> i64 {
        let load = |engine: &mut Engine, frame: &mut CallFrame| {
            let word = &mut frame.core.operands[0];
            *word = engine.world().host().blob_hash(word.saturating_to()).unwrap_or_default();
            Ok(gas)
        };
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, load) }
    }

    unsafe extern "C" fn evm2llvm_hook_log(
        frame: *mut CallFrame,
        gas: i64,
        offset: usize,
        len: usize,
        topics: usize,
    ) -> i64 {
        let log = |engine: &mut Engine, frame: &mut CallFrame| {
            require_writable(frame)?;
            let gas = gas - engine.prices.log_cost(topics as u8, len as u64) as i64;
            if gas < 0 {
                return Err(Fault::Halt);
            }
            let topics: Vec<_> = frame.core.operands[..topics].iter().map(word_to_hash).collect();
            // SAFETY: see the module's note.
            let data = if len == 0 { Bytes::new() } else { unsafe { frame.core.memory.view(offset, len).to_vec() }.into() };
            let address = engine.accounts[frame.account].value.address.0;
            engine.journal().log(Log { address, data: LogData::new_unchecked(topics, data) });
            Ok(gas)
        };
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, log) }
    }

    unsafe extern "C" fn evm2llvm_hook_call(
        frame: *mut CallFrame,
        gas: i64,
        input_offset: usize,
        input_len: usize,
        output_offset: usize,
        output_len: usize,
        opcode: usize,
    ) -> i64 {
        // SAFETY: see the module's note. This frame's memory cannot move while the callee runs.
        unsafe {
            guarded(frame, gas, || {
                let gas = call::call(frame, gas, (*frame).core.memory.view(input_offset, input_len), opcode as u8)?;
                let core = &mut (*frame).core;
                core.memory.write(output_offset, core.return_data.window(0, output_len));
                Ok(gas)
            })
        }
    }

    unsafe extern "C" fn evm2llvm_hook_create(
        frame: *mut CallFrame,
        gas: i64,
        offset: usize,
        len: usize,
        opcode: usize,
    ) -> i64 {
        let salted = opcode == usize::from(CREATE2);
        // SAFETY: see the module's note.
        unsafe { guarded(frame, gas, || create::create(frame, gas, (*frame).core.memory.view(offset, len), salted)) }
    }

    unsafe extern "C" fn evm2llvm_hook_self_destruct(frame: *mut CallFrame, gas: i64) -> i64 {
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, |engine, frame| self_destruct(engine, frame, gas)) }
    }

    /// Hashes with whatever alloy was built to use.
    unsafe extern "C" fn evm2llvm_portable_keccak256(bytes: *const u8, len: usize, out: *mut [u8; 32]) {
        // SAFETY: the runtime passes a valid input and room for the hash.
        unsafe { *out = keccak256(core::slice::from_raw_parts(bytes, len)).0 };
    }
}
