//! Splits the interpreter's instructions by purpose, going by the registers that each one uses.

use evm2llvm_runtime::abi::{CODE_REGISTER, GAS_REGISTERS, TOP_REGISTER};

use crate::{Outcome, Program, emulator::Role};

const LOAD: u32 = 0x03;
const ADD_OR_SHIFT_IMMEDIATE: u32 = 0x13;
const STORE: u32 = 0x23;
const BRANCH: u32 = 0x63;
const JUMP_TO_REGISTER: u32 = 0x67;
const RETURN_ADDRESS: u8 = 1;
const COPY_REGISTER: u8 = 10;
const HANDLERS_REGISTER: u8 = 31;

/// The instructions of the interpreter's handlers. What they call is not included.
#[derive(Clone, Copy, Debug, Default)]
pub struct InterpreterCost {
    /// Fetching the next opcode and jumping to its handler.
    pub dispatch: u64,
    /// Static gas, and the limits of the stack.
    pub checks: u64,
    pub stack_traffic: u64,
    pub computation: u64,
}

#[derive(Clone, Copy)]
struct Instruction {
    kind: u32,
    destination: Option<u8>,
    sources: [u8; 2],
}

impl Instruction {
    fn decode(word: u32) -> Self {
        let (kind, register) = (word & 0x7f, |shift: u32| (word >> shift & 31) as u8);
        let has_immediate = matches!(kind, LOAD | ADD_OR_SHIFT_IMMEDIATE | JUMP_TO_REGISTER);
        Self {
            kind,
            destination: (!matches!(kind, STORE | BRANCH)).then(|| register(7)),
            sources: [register(15), register(if has_immediate { 15 } else { 20 })],
        }
    }
}

impl InterpreterCost {
    /// `outcome` must come from a profiled run of `program`.
    pub fn new(program: &Program, outcome: &Outcome) -> Self {
        let (image, mut cost) = (&program.image, Self::default());
        for block in &outcome.profile {
            if let Some(handler) =
                image.function_at(block.address).filter(|function| function.role == Role::Interpreter)
            {
                let words: Vec<u32> =
                    block.addresses().filter_map(|address| image.word_at(address)).collect();
                // Such a handler starts with the address of a slot in a register of its own.
                let has_copy = handler.address == block.address && handler.name.contains(".CopyOn");
                cost.add_block(&words, block.hits.code, if has_copy { COPY_REGISTER } else { TOP_REGISTER });
            }
        }
        cost
    }

    fn add_block(&mut self, words: &[u32], hits: u64, slot_register: u8) {
        // Walking backwards, the register on which the jump to the next handler depends.
        let mut feeds_jump = None;
        for Instruction { kind, destination, sources } in
            words.iter().rev().map(|&word| Instruction::decode(word))
        {
            let is_dispatch = match kind {
                JUMP_TO_REGISTER => destination == Some(0) && sources[0] != RETURN_ADDRESS,
                _ => destination.is_some() && destination == feeds_jump,
            };
            let is_limited = |register: &u8| *register == TOP_REGISTER || *register == GAS_REGISTERS[0];
            let counter = if is_dispatch {
                let source = sources.into_iter().find(|&source| source != HANDLERS_REGISTER);
                feeds_jump = source.filter(|_| destination != Some(CODE_REGISTER));
                &mut self.dispatch
            } else if destination == Some(GAS_REGISTERS[0])
                || kind == BRANCH && sources.iter().any(is_limited)
            {
                &mut self.checks
            } else if destination == Some(TOP_REGISTER)
                || matches!(kind, LOAD | STORE) && [TOP_REGISTER, slot_register].contains(&sources[0])
            {
                &mut self.stack_traffic
            } else {
                &mut self.computation
            };
            *counter += hits;
        }
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::bytes;

    use super::*;
    use crate::{Engine, Options, Toolchain, call_job};

    #[test]
    fn shuffling_is_all_dispatch_checks_and_stack_traffic() {
        let (toolchain, options) = (Toolchain::new().unwrap(), Options::default());
        let cost = |code| {
            let jobs = [call_job(options.fork, code, bytes!(""), 100_000)];
            let program = toolchain.program(&jobs, &options, Engine::Interpreted).unwrap();
            InterpreterCost::new(&program, &program.run_one(&jobs[0], toolchain.run_options(true)).unwrap())
        };
        // CALLVALUE, and then nothing or DUP1 POP
        let (before, after) = (cost(bytes!("34")), cost(bytes!("348050")));
        assert_eq!(after.dispatch - before.dispatch, 12);
        assert_eq!(after.checks - before.checks, 4);
        assert_eq!(after.stack_traffic - before.stack_traffic, 5);
        assert_eq!(after.computation, before.computation);
    }
}
