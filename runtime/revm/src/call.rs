//! Message calls, from one frame straight into the next.
//!
//! A function here that runs a frame takes the engine and frames as pointers, since that frame's hooks
//! use them too. All are unsafe for the same reason: those must be live, with a world attached.

use evm2llvm_runtime::arithmetic::is_zero;
use evm2llvm_runtime::{Data, U256};
use revm::bytecode::opcode::{CALL, CALLCODE, DELEGATECALL, STATICCALL};
use revm::handler::handle_reservoir_remaining_gas;
use revm::interpreter::{Gas, GasTracker, InstructionResult, InterpreterResult};
use revm::primitives::Bytes;
use revm::primitives::constants::CALL_STACK_LIMIT;
use revm::primitives::hardfork::SpecId;

use crate::accounts::AccountRow;
use crate::engine::Engine;
use crate::frames::CallFrame;
use crate::words::mask_address;
use crate::world::Fault;

pub const MAX_DEPTH: usize = CALL_STACK_LIMIT as usize;

pub fn interpreter_result(
    result: InstructionResult,
    output: Bytes,
    tracker: GasTracker,
) -> InterpreterResult {
    let mut gas = Gas::default();
    *gas.tracker_mut() = tracker;
    InterpreterResult { result, output, gas }
}

/// The frame's output as revm wants it.
pub unsafe fn output_bytes(frame: *const CallFrame) -> Bytes {
    // SAFETY: the output lies in the frame's memory.
    unsafe {
        if (*frame).core.output.is_empty() { Bytes::new() } else { (*frame).core.output.to_vec().into() }
    }
}

/// A call that its caller has paid for.
struct Callee {
    /// The row of the account that the opcode names.
    named: AccountRow,
    /// The row of the account whose code runs.
    code: AccountRow,
    gas_limit: u64,
    /// What the caller paid for a new account, and gets back if the call fails.
    state_gas: u64,
}

impl Engine {
    /// Loads the callee, and takes from the frame's tracker the call's price and the gas to pass on.
    #[inline(always)]
    fn pay_for_call(
        &mut self,
        frame: &mut CallFrame,
        opcode: u8,
        sends_value: bool,
    ) -> Result<Callee, Fault> {
        let [asked, address, ..] = &frame.core.operands;
        let tracker = &mut frame.tracker;
        if sends_value {
            if opcode == CALL && frame.is_static {
                return Err(Fault::Halt);
            }
            charge(tracker, self.prices.transfer_value_cost())?;
        }
        let named = self.account_row(&mask_address(address));
        let cold_gas = self.prices.cold_account_additional_cost();
        let skip_cold = tracker.remaining() < cold_gas;
        let is_spurious_dragon = self.since(SpecId::SPURIOUS_DRAGON);
        let may_pay_for_account = opcode == CALL && (sends_value || !is_spurious_dragon);
        if self.load_code(named, skip_cold)? {
            charge(tracker, cold_gas)?;
        }

        let (mut code, mut state_gas) = (named, 0);
        if may_pay_for_account && self.is_absent(named) {
            charge(tracker, self.prices.new_account_cost(is_spurious_dragon, sends_value))?;
            state_gas = self.prices.new_account_state_gas();
            tracker.record_state_cost(state_gas).then_some(()).ok_or(Fault::Halt)?;
        } else if let Some(delegate) = self.accounts[named].value.delegate {
            charge(tracker, self.prices.warm_storage_read_cost())?;
            tracker.set_remaining(self.access(delegate, tracker.remaining() as i64, true)? as u64);
            code = delegate;
        }

        let [low, high @ ..] = *asked.as_limbs();
        let asked = if high[0] | high[1] | high[2] == 0 { low } else { u64::MAX };
        let mut gas_limit =
            if self.since(SpecId::TANGERINE) { asked.min(self.passable(tracker)) } else { asked };
        charge(tracker, gas_limit)?;
        if sends_value {
            gas_limit += self.prices.call_stipend();
        }
        Ok(Callee { named, code, gas_limit, state_gas })
    }

    /// All of the gas left but the part that EIP-150 holds back.
    #[inline(always)]
    pub fn passable(&self, tracker: &GasTracker) -> u64 {
        self.prices.call_stipend_reduction(tracker.remaining())
    }
}

#[inline(always)]
pub fn charge(tracker: &mut GasTracker, gas: u64) -> Result<(), Fault> {
    if tracker.record_regular_cost(gas) { Ok(()) } else { Err(Fault::Halt) }
}

/// CALL, CALLCODE, DELEGATECALL or STATICCALL. Leaves the callee's output in the frame's return data.
#[inline(always)]
pub unsafe fn call(frame: *mut CallFrame, gas: i64, input: Data, opcode: u8) -> Result<i64, Fault> {
    // SAFETY: see the module's note.
    unsafe {
        let (engine, parent) = ((*frame).engine, &mut *frame);
        let sends_value = matches!(opcode, CALL | CALLCODE) && !is_zero(&parent.core.operands[2]);
        parent.tracker.set_remaining(gas as u64);
        let callee = (*engine).pay_for_call(parent, opcode, sends_value)?;

        let depth = parent.core.depth.0 + 1;
        let child = (*engine).frames.at(depth);
        (*child).tracker = GasTracker::new(callee.gas_limit, callee.gas_limit, parent.tracker.reservoir());
        (*child).core.output = Data::EMPTY;
        let result = if depth > MAX_DEPTH {
            InstructionResult::CallTooDeep
        } else {
            let checkpoint = (*engine).checkpoint();
            inherit(&mut *child, parent, &*engine, &callee, opcode, sends_value);
            (*child).core.input = input;
            let result = enter(engine, frame, child, &callee, opcode, sends_value)?;
            (*engine).settle(checkpoint, result.is_ok());
            result
        };

        let parent = &mut *frame;
        parent.core.return_data = (*child).core.output;
        parent.core.operands[0] = U256::from_limbs([result.is_ok().into(), 0, 0, 0]);
        Ok(take_back_gas(
            parent,
            &mut (*child).tracker,
            result,
            if result.is_ok() { 0 } else { callee.state_gas },
        ))
    }
}

/// Gives a frame what its child left, and the `state_gas` that it paid in vain. Returns its gas.
#[inline(always)]
pub unsafe fn take_back_gas(
    parent: &mut CallFrame,
    child: &mut GasTracker,
    result: InstructionResult,
    state_gas: u64,
) -> i64 {
    handle_reservoir_remaining_gas(result, &mut parent.tracker, child);
    if state_gas != 0 {
        parent.tracker.refill_reservoir(state_gas);
    }
    // SAFETY: see the module's note.
    if unsafe { (*parent.engine).abort.is_some() } { -1 } else { parent.tracker.remaining() as i64 }
}

/// Sets whose account, caller and value the child sees.
#[inline(always)]
fn inherit(
    child: &mut CallFrame,
    parent: &CallFrame,
    engine: &Engine,
    callee: &Callee,
    opcode: u8,
    sends_value: bool,
) {
    child.is_static = parent.is_static || opcode == STATICCALL;
    child.account = if matches!(opcode, CALL | STATICCALL) { callee.named } else { parent.account };
    child.core.address = engine.accounts[child.account].key;
    if opcode == DELEGATECALL {
        child.core.caller = parent.core.caller;
        child.core.value = parent.core.value;
    } else {
        child.core.caller = parent.core.address;
        child.core.value = if sends_value { parent.core.operands[2] } else { U256::ZERO };
    }
}

/// Moves the value and runs the callee.
#[inline(always)]
unsafe fn enter(
    engine: *mut Engine,
    parent: *mut CallFrame,
    child: *mut CallFrame,
    callee: &Callee,
    opcode: u8,
    sends_value: bool,
) -> Result<InstructionResult, Fault> {
    // SAFETY: see the module's note.
    unsafe {
        let this = &mut *engine;
        let (target, is_precompile) = ((*child).account, this.accounts[callee.named].value.is_precompile);
        if !sends_value {
            this.touch(target);
        } else if let Err(failure) = this.transfer((*parent).account, target, &(*child).core.value) {
            return Ok(failure);
        }
        if is_precompile {
            return this.call_precompile(&mut *child, callee.named, opcode);
        }
        let account = &this.accounts[callee.code].value;
        if account.code.len.0 == 0 {
            return Ok(InstructionResult::Stop);
        }
        (*child).core.code = account.code;
        let entry = this.entry(callee.code);
        let result = Engine::run(engine, child, entry);
        (*parent).core.memory.count_callee(&(*child).core.memory, (*child).core.input.len());
        Ok(result)
    }
}
