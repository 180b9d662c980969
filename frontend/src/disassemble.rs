//! Splits bytecode into instructions, for people to read. Data is split as if it were code.

use std::fmt;

use revm::primitives::{U256, hex};

use crate::code::{push_len, starts};
use crate::opcode;

#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    pub pc: usize,
    pub opcode: u8,
    pub immediate: &'a [u8],
}

pub fn disassemble(code: &[u8]) -> impl Iterator<Item = Instruction<'_>> {
    starts(code).map(|pc| {
        let end = code.len().min(pc + 1 + push_len(code[pc]));
        Instruction { pc, opcode: code[pc], immediate: &code[pc + 1..end] }
    })
}

/// The instructions as text, with a line for every byte so that a line's number is its pc plus one.
pub fn listing(code: &[u8]) -> String {
    disassemble(code).map(|i| format!("{:#06x}  {i}\n{}", i.pc, "\n".repeat(i.immediate.len()))).collect()
}

/// Code ends in an implicit STOP.
pub fn mnemonic_at(code: &[u8], pc: usize) -> &'static str {
    opcode::name(code.get(pc).copied().unwrap_or(opcode::STOP))
}

impl Instruction<'_> {
    /// The immediate of a PUSH, if it is small enough to be an offset.
    pub fn pushed(&self) -> Option<usize> {
        usize::try_from(U256::from_be_slice(self.immediate)).ok().filter(|_| !self.immediate.is_empty())
    }
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(opcode::name(self.opcode))?;
        match self.immediate {
            [] => Ok(()),
            bytes => write!(out, " {}", hex::encode_prefixed(bytes)),
        }
    }
}
