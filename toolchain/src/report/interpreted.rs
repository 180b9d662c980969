//! Why code ran in the interpreter.

use std::cmp::Reverse;

use revm::bytecode::{OpCode, opcode as op};

use super::Report;
use crate::emulator::Handover;

impl Report<'_> {
    /// Each way into the interpreter with its reason, the one that ran the most opcodes first.
    pub(super) fn interpreted(&self) -> Vec<(Handover, String)> {
        let handovers = self.replayed.ours.handovers.iter();
        let mut found = Vec::from_iter(handovers.map(|handover| (*handover, self.reason(handover))));
        found.sort_by_key(|(handover, _)| Reverse(handover.opcodes));
        found
    }

    fn reason(&self, handover: &Handover) -> String {
        let compiled = self.program.contracts.iter().find(|contract| contract.hash == handover.code_hash);
        let Some((contract, pc)) = compiled.zip(handover.exit_pc) else {
            return match self.deployed.get(&handover.code_hash) {
                Some(_) if compiled.is_none() => "No object was compiled for this code",
                _ => "Creation code, which is never compiled",
            }
            .to_owned();
        };
        let opcode = contract.code.get(pc as usize).copied().unwrap_or(op::STOP);
        let cause = match opcode {
            _ if contract.over_budget => "the contract is over budget, so parts of it are not compiled",
            op::JUMP | op::JUMPI => "a jump to a target that was not foreseen, or a failed guard",
            _ => "a path that can only revert, or a value too large for a guard",
        };
        format!("Exit at pc {pc:#06x} ({}): {cause}", OpCode::name_by_op(opcode))
    }
}
