//! CREATE, CREATE2 and transactions that create.
//!
//! As in [`call`](crate::call), these functions are unsafe because the engine and the frame must be
//! live, with a world attached.

use evm2llvm_runtime::{Data, U256};
use revm::context::JournalEntry;
use revm::interpreter::{
    CreateInputs, CreateOutcome, CreateScheme, GasTracker, InstructionResult, InterpreterResult,
};
use revm::primitives::hardfork::SpecId;
use revm::primitives::{Address, Bytes};
use revm::state::Bytecode;

use crate::accounts::code_of;
use crate::call::{MAX_DEPTH, charge, interpreter_result, output_bytes, take_back_gas};
use crate::engine::Engine;
use crate::frames::CallFrame;
use crate::words::address_to_word;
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
        let inputs = (*engine).pay_for_creation(&mut *frame, offset, len, salted)?;
        (*frame).core.return_data = Data::EMPTY;
        (*frame).core.operands[0] = U256::ZERO;
        let Some(inputs) = inputs else { return Ok((*frame).tracker.remaining() as i64) };

        let mut outcome = run(engine, &inputs, depth)?;
        let (parent, result) = (&mut *frame, outcome.result.result);
        let created = outcome.address.filter(|_| result.is_ok());
        if let Some(address) = created {
            parent.core.operands[0] = address_to_word(&address);
        } else if result == InstructionResult::Revert {
            parent.core.return_data = (*(*engine).frames.at(depth)).core.output;
        }
        let paid_in_vain = created.is_none() && inputs.charged_create_state_gas();
        let state_gas = if paid_in_vain { (*engine).prices.create_state_gas() } else { 0 };
        Ok(take_back_gas(parent, outcome.result.gas.tracker_mut(), result, state_gas))
    }
}

impl Engine {
    /// Takes from the frame's tracker the price and the gas to pass on. Gives `None` where Amsterdam fails
    /// the creation before that.
    unsafe fn pay_for_creation(
        &mut self,
        frame: &mut CallFrame,
        offset: usize,
        len: usize,
        salted: bool,
    ) -> Result<Option<CreateInputs>, Fault> {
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
        let mut inputs = CreateInputs::new(creator, scheme, value, init_code.into(), 0, 0);
        if self.since(SpecId::AMSTERDAM) {
            let info = &self.state(frame.account).info;
            if info.balance < value || info.nonce == u64::MAX || frame.core.depth.0 >= MAX_DEPTH {
                return Ok(None);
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
        Ok(Some(inputs))
    }
}

fn outcome(inputs: &CreateInputs, result: InterpreterResult, address: Option<Address>) -> CreateOutcome {
    CreateOutcome { result, address, charged_create_state_gas: inputs.charged_create_state_gas() }
}

fn full_tracker(inputs: &CreateInputs) -> GasTracker {
    GasTracker::new(inputs.gas_limit(), inputs.gas_limit(), inputs.reservoir())
}

fn not_started(inputs: &CreateInputs, result: InstructionResult) -> CreateOutcome {
    outcome(inputs, interpreter_result(result, Bytes::new(), full_tracker(inputs)), None)
}

/// Makes the account, runs the init code at `depth`, and stores the code that it returns.
pub unsafe fn run(engine: *mut Engine, inputs: &CreateInputs, depth: usize) -> Result<CreateOutcome, Fault> {
    if depth > MAX_DEPTH {
        return Ok(not_started(inputs, InstructionResult::CallTooDeep));
    }
    // SAFETY: see the module's note. `bytecode` outlives the frame that runs it.
    unsafe {
        let this = &mut *engine;
        let (creator, value) = (inputs.caller(), inputs.value());
        let creator_row = this.row_of_address(&creator);
        let info = &mut this.state(creator_row).info;
        let nonce = info.nonce;
        if info.balance < value || nonce == u64::MAX {
            return Ok(not_started(inputs, InstructionResult::OutOfFunds));
        }
        info.nonce += 1;
        this.journal().journal.push(JournalEntry::NonceBump { address: creator });
        let address = inputs.created_address(nonce);
        let row = this.row_of_address(&address);
        this.load(row, false)?;
        let checkpoint = match this.journal().create_account_checkpoint(creator, address, value, this.spec) {
            Ok(checkpoint) => checkpoint,
            Err(error) => return Ok(not_started(inputs, error.into())),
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
        (*frame).tracker = full_tracker(inputs);
        let result = Engine::run(engine, frame, this.program.interpreter.0);

        let this = &mut *engine;
        let mut result = interpreter_result(result, output_bytes(frame), (*frame).tracker);
        this.world().deposit_code(checkpoint, &mut result, address);
        this.epoch += 1;
        if !result.result.is_ok() {
            this.undo_to(undo_len);
        }
        Ok(outcome(inputs, result, Some(address)))
    }
}
