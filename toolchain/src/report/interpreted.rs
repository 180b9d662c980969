//! Why code ran in the interpreter.

use std::cmp::Reverse;

use evm2llvm_lower::disassemble::mnemonic_at;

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
        let hash = handover.code_hash;
        let compiled = self.program.contracts.iter().find(|contract| {
            contract.hash == hash || contract.members.iter().flatten().any(|&member| member == hash)
        });
        let code = self.deployed.get(&hash).map(|&(_, code)| code);
        let Some(pc) = handover.exit_pc else {
            return match code {
                Some(_) if compiled.is_none() => "No object was compiled for this code",
                _ => "Creation code, which is never compiled",
            }
            .to_owned();
        };
        let opcode = mnemonic_at(code.map_or(&[], |code| code), pc as usize);
        let cause = match opcode {
            _ if compiled.is_some_and(|contract| contract.over_budget) => {
                "the contract is over budget, so parts of it are not compiled"
            }
            "JUMP" => "a jump to a target that was not foreseen, or a value too large for a guard",
            _ => "a path that only reverts or that the profile lacks, or a value too large for a guard",
        };
        format!("Exit at pc {pc:#06x} ({opcode}): {cause}")
    }
}
