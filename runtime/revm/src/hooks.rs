//! The [hooks](evm2llvm_runtime::abi::Hook), under the names that generated code calls.
//!
//! All are unsafe for one reason: the frame must be the running frame of an engine, and the memory ranges
//! must have been paid for.

use evm2llvm_runtime::U256;
use revm::bytecode::opcode::CREATE2;
use revm::primitives::hardfork::SpecId;
use revm::primitives::{BLOCK_HASH_HISTORY, Bytes, Log, LogData, keccak256};

use crate::accounts::AccountRow;
use crate::engine::Engine;
use crate::frames::CallFrame;
use crate::moves::push_in_place;
use crate::words::{hash_to_word, mask_address, words_to_hashes};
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

#[inline(never)]
unsafe fn sload(frame: *mut CallFrame, gas: i64) -> i64 {
    // SAFETY: see the module's note.
    unsafe { hook(frame, gas, |engine, frame| engine.sload(frame, gas)) }
}

/// Loads the account that the first operand names. Returns its row, and the gas left.
#[inline(always)]
fn operand_account(
    engine: &mut Engine,
    frame: &CallFrame,
    gas: i64,
    with_code: bool,
) -> Result<(AccountRow, i64), Fault> {
    let row = engine.account_row(&mask_address(&frame.core.operands[0]));
    Ok((row, engine.access(row, gas, with_code)?))
}

/// Asks the database once in a transaction.
#[inline(always)]
fn block_hash(engine: &mut Engine, number: u64) -> Result<U256, Fault> {
    let key = U256::from(number);
    if let Some(row) = engine.block_hashes.find((), &key) {
        return Ok(engine.block_hashes[row].value);
    }
    let hash = hash_to_word(&engine.world().block_hash(number)?);
    engine.block_hashes.find_or_insert((), &key, || hash);
    Ok(hash)
}

fn self_destruct(engine: &mut Engine, frame: &mut CallFrame, gas: i64) -> Result<i64, Fault> {
    require_writable(frame)?;
    let heir = engine.account_row(&mask_address(&frame.core.operands[0]));
    let is_cold = engine.load(heir, (gas as u64) < engine.prices.selfdestruct_cold_cost())?;
    let [address, heir] = [frame.account, heir].map(|row| engine.accounts[row].value.address.0);
    let result = engine.world().host().selfdestruct(address, heir, false).expect("both accounts are loaded");
    let (prices, tracker) = (&engine.prices, &mut frame.tracker);
    let makes_account = !result.target_exists && (result.had_value || !engine.since(SpecId::SPURIOUS_DRAGON));
    tracker.set_remaining(gas as u64);
    call::charge(tracker, prices.selfdestruct_cost(makes_account, is_cold))?;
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
        unsafe { if (*(*frame).engine).try_sload(&mut *frame) { gas } else { sload(frame, gas) } }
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
            let (row, gas) = operand_account(engine, frame, gas, false)?;
            frame.core.operands[0] = engine.state(row).info.balance;
            Ok(gas)
        };
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, load) }
    }

    unsafe extern "C" fn evm2llvm_hook_self_balance(frame: *mut CallFrame, gas: i64) -> i64 {
        let load = |engine: &mut Engine, frame: &mut CallFrame| {
            frame.core.operands[0] = engine.state(frame.account).info.balance;
            Ok(gas)
        };
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, load) }
    }

    unsafe extern "C" fn evm2llvm_hook_code_size(frame: *mut CallFrame, gas: i64) -> i64 {
        let load = |engine: &mut Engine, frame: &mut CallFrame| {
            let (row, gas) = operand_account(engine, frame, gas, true)?;
            frame.core.operands[0] = U256::from(engine.accounts[row].value.code.len.0);
            Ok(gas)
        };
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, load) }
    }

    unsafe extern "C" fn evm2llvm_hook_code_hash(frame: *mut CallFrame, gas: i64) -> i64 {
        let load = |engine: &mut Engine, frame: &mut CallFrame| {
            let (row, gas) = operand_account(engine, frame, gas, false)?;
            frame.core.operands[0] = if engine.is_empty(row) { U256::ZERO } else { hash_to_word(&engine.state(row).info.code_hash) };
            Ok(gas)
        };
        // SAFETY: see the module's note.
        unsafe { hook(frame, gas, load) }
    }

    unsafe extern "C" fn evm2llvm_hook_code_copy(frame: *mut CallFrame, gas: i64, offset: usize, len: usize) -> i64 {
        let copy = |engine: &mut Engine, frame: &mut CallFrame| {
            let (row, gas) = operand_account(engine, frame, gas, true)?;
            let from = frame.core.operands[1].saturating_to();
            // SAFETY: see the module's note; revm's account holds the code.
            unsafe { frame.core.memory.write_padded(offset, engine.accounts[row].value.code.view(), from, len) };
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
            *word = if is_recent { block_hash(engine, asked)? } else { U256::ZERO };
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
            let topics = words_to_hashes(&frame.core.operands[..topics]);
            // SAFETY: see the module's note.
            let data = if len == 0 { Bytes::new() } else { unsafe { frame.core.memory.read_to_vec(offset, len) }.into() };
            let address = &engine.accounts[frame.account].value.address;
            push_in_place(&mut engine.journal().logs, || Log { address: address.0, data: LogData::new_unchecked(topics, data) });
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
        unsafe { guarded(frame, gas, || create::create(frame, gas, offset, len, salted)) }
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
