//! A transaction's own call.
//!
//! As in [`call`](crate::call), these functions are unsafe because the engine must be live, with a world
//! attached.

use evm2llvm_runtime::Data;
use evm2llvm_runtime::arithmetic::is_zero;
use revm::bytecode::opcode::CALL;
use revm::interpreter::{GasTracker, InstructionResult};
use revm::primitives::{Address, Bytes};

use crate::accounts::AccountRow;
use crate::call::output_bytes;
use crate::engine::Engine;
use crate::world::Fault;

/// Calldata starts this far into its buffer, so that the words after a selector are aligned.
const SELECTOR_SKEW: usize = 4;

/// Leaves in `gas` what the frame did not use, and returns how it ended and its output.
#[inline(always)]
pub unsafe fn run(
    engine: *mut Engine,
    target: &Address,
    gas: &mut GasTracker,
) -> Result<(InstructionResult, Bytes), Fault> {
    // SAFETY: see the module's note.
    unsafe {
        let this = &mut *engine;
        // revm may have added accounts since the transaction started.
        this.follow_accounts();
        let row = this.row_of_address(target);
        this.load_code(row, false)?;
        let code = this.accounts[row].value.delegate.unwrap_or(row);
        this.load_code(code, false)?;

        let checkpoint = this.checkpoint();
        let result = enter(engine, row, code, gas)?;
        (*engine).settle(checkpoint, result.0.is_ok());
        Ok(result)
    }
}

#[inline(always)]
unsafe fn enter(
    engine: *mut Engine,
    row: AccountRow,
    code: AccountRow,
    gas: &mut GasTracker,
) -> Result<(InstructionResult, Bytes), Fault> {
    let ended = |result: InstructionResult| Ok((result, Bytes::new()));
    // SAFETY: see the module's note.
    unsafe {
        let this = &mut *engine;
        let tx = this.world().transaction();
        if is_zero(&tx.value) {
            this.touch(row);
        } else if let Err(failure) = this.transfer(this.sender, row, &tx.value) {
            return ended(failure);
        }
        let (is_precompile, bytes) = (this.accounts[row].value.is_precompile, this.accounts[code].value.code);
        if bytes.len.0 == 0 && !is_precompile {
            return ended(InstructionResult::Stop);
        }

        let frame = this.frames.at(0);
        (*frame).core.address = this.accounts[row].key;
        (*frame).core.caller = this.environment.origin;
        (*frame).core.value = tx.value;
        ((*frame).account, (*frame).is_static, (*frame).tracker) = (row, false, *gas);
        if is_precompile {
            let result = this.run_precompile(&mut *frame, row, CALL, &tx.data)?;
            *gas = (*frame).tracker;
            return Ok((result, core::mem::take(&mut this.precompile_call.output)));
        }
        (*frame).core.code = bytes;
        (*frame).core.input = evm2llvm_code_load_input(this, &tx.data);
        (*frame).core.forward_input.0 = tx.data.as_ptr();
        // Pricing the data costs revm more than reversing one copy of it would.
        (*frame).core.input_credit.0 = tx.data.len();
        let entry = this.entry(code);
        let result = Engine::run(engine, frame, entry);
        *gas = (*frame).tracker;
        Ok((result, output_bytes(frame)))
    }
}

evm2llvm_runtime::export! {
    /// Has a symbol of its own so that it is counted as contract code, whose loads it makes cheap.
    fn evm2llvm_code_load_input(engine: &mut Engine, input: &Bytes) -> Data {
        engine.transaction_input.fill(input, SELECTOR_SKEW)
    }
}
