//! Tells code that is not yet as it will be on chain, and whose hash would therefore never match.
//!
//! The signs are read from the code, because hex files and Hardhat's artifacts carry nothing else. They
//! lead to warnings only, since deployed code may show them too.

use evm2llvm_lower::disassemble::{Instruction, disassemble};
use revm::bytecode::opcode as op;

const FETCH: &str = "get the deployed code with `evm2llvm fetch ADDRESS`";

pub(super) fn warning(code: &[u8]) -> Option<String> {
    let instructions: Vec<_> = disassemble(code).collect();
    if code.is_empty() {
        Some(format!("is empty. If it should not be, {FETCH}"))
    } else if is_creation_code(code, &instructions) {
        Some(format!(
            "looks like creation code, whose hash no contract on chain has. Use solc's --bin-runtime or \
             Vyper's -f bytecode_runtime, or {FETCH}"
        ))
    } else if lacks_own_address(&instructions) {
        Some(format!(
            "is a library without the address that deploying writes into it, so its hash will not match on \
             chain: {FETCH}"
        ))
    } else {
        unset_immutable(code, &instructions).map(|pc| {
            format!(
                "seems to have an immutable still unset, at pc {pc:#x}. If the constructor sets it, this \
                 hash will not match on chain: {FETCH}"
            )
        })
    }
}

/// A constructor reads no calldata, and returns a copy of code that starts after its own.
fn is_creation_code(code: &[u8], instructions: &[Instruction<'_>]) -> bool {
    let Some(end) = instructions.iter().position(|i| i.opcode == op::RETURN) else { return false };
    let (constructor, return_pc) = (&instructions[..end], instructions[end].pc);
    let last = |opcode| constructor.iter().rposition(|i| i.opcode == opcode);
    let starts_code = |offset: usize| {
        (return_pc + 1..code.len()).contains(&offset)
            && (offset == return_pc + 1 || [op::INVALID, op::REVERT, op::STOP].contains(&code[offset - 1]))
    };
    last(op::CALLDATALOAD).is_none()
        // A clone copies its arguments from its code, but only to pass them on.
        && last(op::CODECOPY) > last(op::DELEGATECALL)
        && constructor.iter().filter_map(Instruction::pushed).any(starts_code)
}

fn lacks_own_address(instructions: &[Instruction<'_>]) -> bool {
    matches!(instructions, [push, next, ..]
        if push.opcode == op::PUSH20 && push.pushed() == Some(0) && next.opcode == op::ADDRESS)
}

/// solc leaves a PUSH32 of zeros, and Vyper a copy from just past the end of the code.
fn unset_immutable(code: &[u8], instructions: &[Instruction<'_>]) -> Option<usize> {
    // solc pushes no constant with leading zeros, so this is an immutable, and the constructor has run.
    let is_set = |i: &Instruction<'_>| {
        i.opcode == op::PUSH32 && i.immediate.starts_with(&[0]) && i.pushed() != Some(0)
    };
    if instructions.iter().any(is_set) {
        return None;
    }
    let is_unset = |window: &&[Instruction<'_>]| match (window[0].opcode, window[0].pushed()) {
        (op::PUSH32, Some(0)) => true,
        (op::PUSH2, Some(offset)) => offset == code.len() && window[2].opcode == op::CODECOPY,
        _ => false,
    };
    instructions.windows(3).find(is_unset).map(|window| window[0].pc)
}
