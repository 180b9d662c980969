//! Splits bytecode into instructions, for people to read. Data is split as if it were code.

use std::{fmt, iter};

use alloy_primitives::{U256, hex};
use revm::bytecode::{OpCode, opcode as op};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction<'a> {
    pub pc: usize,
    pub opcode: u8,
    pub immediate: &'a [u8],
}

pub(crate) fn disassemble(code: &[u8]) -> impl Iterator<Item = Instruction<'_>> {
    let at = move |pc: usize| {
        let (&opcode, rest) = code.get(pc..)?.split_first()?;
        let length = if (op::PUSH1..=op::PUSH32).contains(&opcode) { opcode - op::PUSH0 } else { 0 };
        Some(Instruction { pc, opcode, immediate: &rest[..rest.len().min(length.into())] })
    };
    iter::successors(at(0), move |last| at(last.pc + 1 + last.immediate.len()))
}

impl Instruction<'_> {
    /// The immediate of a PUSH, if it is small enough to be an offset.
    pub fn pushed(&self) -> Option<usize> {
        usize::try_from(U256::from_be_slice(self.immediate)).ok().filter(|_| !self.immediate.is_empty())
    }
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(OpCode::name_by_op(self.opcode))?;
        match self.immediate {
            [] => Ok(()),
            bytes => write!(out, " {}", hex::encode_prefixed(bytes)),
        }
    }
}
