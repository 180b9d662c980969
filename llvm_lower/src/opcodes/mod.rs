//! What each opcode means, for compiled code and for the interpreter alike.
//!
//! Operands come top first. Static gas, growing memory over an opcode's ranges, and gas per word are
//! separate steps, which the IR holds as instructions of their own and the interpreter takes in order.

mod arithmetic;
mod bitwise;
mod compare;
mod environment;
mod host;
mod memory;

use evm2llvm_frontend::facts::{Fact, result_of};
use evm2llvm_frontend::opcode::{self, *};

use crate::emit::{Emitter, Word};

impl<'ctx> Emitter<'ctx> {
    /// Runs any opcode but those that push constants, rearrange the stack or jump, and returns its result.
    /// `in_bounds` says that an MLOAD or MSTORE need not grow memory, or that CODECOPY stays within the code.
    pub fn operate(&self, opcode: u8, args: &[Word<'ctx>], in_bounds: bool) -> Option<Word<'ctx>> {
        let facts: Vec<Fact> = args.iter().map(|arg| arg.fact).collect();
        let fact = result_of(opcode, &facts);
        if let Some(word) = fact.constant().filter(|_| opcode::row(opcode).effect == Effect::Pure) {
            return Some(self.constant(word));
        }
        let bits = self.width(&fact).bits;
        let int = match opcode {
            ADD..=EXP => self.arithmetic(opcode, args, bits),
            LT..=ISZERO => self.comparison(opcode, args),
            SIGNEXTEND | AND..=CLZ => self.bitwise(opcode, args, bits),
            MLOAD | MSTORE | MSTORE8 => self.access(opcode, args, in_bounds)?,
            KECCAK256 => self.keccak(args),
            CALLDATALOAD => self.load_input(&args[0]),
            CALLDATACOPY | CODECOPY | RETURNDATACOPY | MCOPY => {
                self.copy(opcode, args, in_bounds);
                return None;
            }
            _ if opcode::ends_frame(opcode) => {
                self.finish_frame(opcode, args);
                return None;
            }
            _ if opcode::row(opcode).effect == Effect::Host => {
                self.ask_host(opcode, args);
                (opcode::arity(opcode).1 == 1).then(|| self.result(bits))?
            }
            _ => self.environment(opcode, bits),
        };
        Some(self.word(int, fact))
    }
}
