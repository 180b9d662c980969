//! CREATE, CREATE2 and transactions that create.
//!
//! As in [`call`](crate::call), these functions are unsafe because the engine and the frame must be
//! live, with a world attached.

use evm2llvm_runtime::{Data, U256};
use revm::context::JournalEntry;
use revm::interpreter::{
    CreateInputs, CreateOutcome, CreateScheme, GasTracker, InstructionResult, InterpreterResult,
};
use revm::primitives::Bytes;
use revm::primitives::hardfork::SpecId;
use revm::state::Bytecode;

use crate::accounts::{AccountRow, code_of};
use crate::call::{MAX_DEPTH, charge, interpreter_result, output_bytes, take_back_gas};
use crate::engine::Engine;
use crate::frames::CallFrame;
use crate::moves::push_in_place;
use crate::world::Fault;

/// CREATE, or CREATE2 if `salted`, of the init code in a range of memory.
#[inline(never)]
pub unsafe fn create(
    frame: *mut CallFrame,
    gas: i64,
    offset: usize,
    len: usize,
    salted: bool,
) -> Result<i64, Fault> {
    // SAFETY: see the module's note.
    unsafe {
        let (engine, depth) = ((*frame).engine, (*frame).core.depth.0 + 1);
        (*frame).tracker.set_remaining(gas as u64);
        let mut inputs = (*engine).pay_for_init_code(&mut *frame, offset, len, salted)?;
        let starts = (*engine).pay_for_frame(&mut *frame, &mut inputs)?;
        (*frame).core.return_data = Data::EMPTY;
        (*frame).core.operands[0] = U256::ZERO;
        if !starts {
            return Ok((*frame).tracker.remaining() as i64);
        }

        let mut end = not_started(&inputs);
        let created = run(engine, (*frame).account, &inputs, depth, &mut end)?.filter(|_| end.is_ok());
        let parent = &mut *frame;
        if let Some(row) = created {
            parent.core.operands[0] = (&(*engine).accounts)[row].key;
        } else if end.result == InstructionResult::Revert {
            parent.core.return_data = (*(*engine).frames.at(depth)).core.output;
        }
        let paid_in_vain = created.is_none() && inputs.charged_create_state_gas();
        let state_gas = if paid_in_vain { (*engine).prices.create_state_gas() } else { 0 };
        Ok(take_back_gas(parent, end.gas.tracker_mut(), end.result, state_gas))
    }
}

/// A transaction's own creation.
pub unsafe fn first(engine: *mut Engine, inputs: &CreateInputs) -> Result<CreateOutcome, Fault> {
    let mut result = not_started(inputs);
    // SAFETY: see the module's note.
    unsafe {
        let row = run(engine, (*engine).row_of_address(&inputs.caller()), inputs, 0, &mut result)?;
        let address = row.map(|row| (&(*engine).accounts)[row].value.address.0);
        Ok(CreateOutcome { result, address, charged_create_state_gas: inputs.charged_create_state_gas() })
    }
}

impl Engine {
    /// Takes the opcode's price from the frame's tracker. In line, or the inputs would be moved by `memcpy`.
    #[inline(always)]
    unsafe fn pay_for_init_code(
        &mut self,
        frame: &mut CallFrame,
        offset: usize,
        len: usize,
        salted: bool,
    ) -> Result<CreateInputs, Fault> {
        let (tracker, [value, salt, ..]) = (&mut frame.tracker, frame.core.operands);
        let is_metered = self.since(SpecId::SHANGHAI);
        if frame.is_static || (is_metered && len > self.max_initcode_size) {
            return Err(Fault::Halt);
        }
        charge(tracker, if is_metered { self.prices.initcode_cost(len) } else { 0 })?;
        charge(tracker, if salted { self.prices.create2_cost(len) } else { self.prices.create_cost() })?;

        let creator = self.accounts[frame.account].value.address.0;
        let scheme = if salted { CreateScheme::Create2 { salt } } else { CreateScheme::Create };
        // SAFETY: the code lies in the frame's memory.
        let init_code = unsafe { frame.core.memory.read_to_vec(offset, len) };
        Ok(CreateInputs::new(creator, scheme, value, init_code.into(), 0, 0))
    }

    /// Takes the gas to pass on. Returns false where Amsterdam fails the creation before that.
    fn pay_for_frame(&mut self, frame: &mut CallFrame, inputs: &mut CreateInputs) -> Result<bool, Fault> {
        let tracker = &mut frame.tracker;
        if self.since(SpecId::AMSTERDAM) {
            let info = &self.state(frame.account).info;
            if info.balance < inputs.value() || info.nonce == u64::MAX || frame.core.depth.0 >= MAX_DEPTH {
                return Ok(false);
            }
            let row = self.row_of_address(&inputs.created_address(info.nonce));
            self.load(row, false)?;
            if self.is_empty(row) {
                tracker.record_state_cost(self.prices.create_state_gas()).then_some(()).ok_or(Fault::Halt)?;
                inputs.set_charged_create_state_gas(true);
            }
        }
        let gas_limit =
            if self.since(SpecId::TANGERINE) { self.passable(tracker) } else { tracker.remaining() };
        charge(tracker, gas_limit)?;
        inputs.set_gas_limit(gas_limit);
        inputs.set_reservoir(tracker.reservoir());
        Ok(true)
    }
}

/// The end of a creation that used no gas, for [`run`] to fill in.
#[inline(always)]
fn not_started(inputs: &CreateInputs) -> InterpreterResult {
    let tracker = GasTracker::new(inputs.gas_limit(), inputs.gas_limit(), inputs.reservoir());
    interpreter_result(InstructionResult::Stop, Bytes::new(), tracker)
}

/// Makes the account, runs the init code at `depth`, and stores the code that it returns. Gives the account's
/// row if the code ran.
unsafe fn run(
    engine: *mut Engine,
    creator_row: AccountRow,
    inputs: &CreateInputs,
    depth: usize,
    end: &mut InterpreterResult,
) -> Result<Option<AccountRow>, Fault> {
    let mut fail = |result: InstructionResult| {
        end.result = result;
        Ok(None)
    };
    if depth > MAX_DEPTH {
        return fail(InstructionResult::CallTooDeep);
    }
    // SAFETY: see the module's note. `bytecode` outlives the frame that runs it.
    unsafe {
        let this = &mut *engine;
        let (creator, value) = (this.accounts[creator_row].value.address, inputs.value());
        let info = &mut this.state(creator_row).info;
        let nonce = info.nonce;
        if info.balance < value || nonce == u64::MAX {
            return fail(InstructionResult::OutOfFunds);
        }
        info.nonce += 1;
        push_in_place(&mut this.journal().journal, || JournalEntry::NonceBump { address: creator.0 });
        let row = this.row_of_address(&inputs.created_address(nonce));
        this.load(row, false)?;
        let address = this.accounts[row].value.address;
        let checkpoint =
            match this.journal().create_account_checkpoint(creator.0, address.0, value, this.spec) {
                Ok(checkpoint) => checkpoint,
                Err(error) => return fail(error.into()),
            };
        let undo_len = this.undo.len();

        let bytecode = Bytecode::new_legacy(inputs.init_code().clone());
        let frame = this.frames.at(depth);
        (*frame).core.address = this.accounts[row].key;
        (*frame).core.caller = this.accounts[creator_row].key;
        (*frame).core.value = value;
        (*frame).core.code = code_of(&bytecode);
        (*frame).core.input = Data::EMPTY;
        (*frame).account = row;
        (*frame).is_static = false;
        (*frame).tracker = *end.gas.tracker();
        end.result = Engine::run(engine, frame, this.program.interpreter.0);
        (end.output, *end.gas.tracker_mut()) = (output_bytes(frame), (*frame).tracker);

        let this = &mut *engine;
        this.world().deposit_code(checkpoint, end, address.0);
        this.epoch += 1;
        if !end.is_ok() {
            this.undo_to(undo_len);
        }
        Ok(Some(row))
    }
}
