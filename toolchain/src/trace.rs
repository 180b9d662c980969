//! EIP-3155 traces.

use alloy_primitives::{Bytes, U64, U256};
use evm2llvm_protocol::Step;
use revm::{
    bytecode::opcode::{OpCode, RETURN, REVERT},
    context_interface::cfg::GasParams,
    interpreter::instructions::gas_table_spec,
};
use serde::Serialize;

use crate::Fork;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Line<'a> {
    pub pc: usize,
    pub op: u8,
    pub gas: U64,
    /// For a call or creation, this includes what the callee used.
    pub gas_cost: U64,
    pub mem_size: usize,
    pub stack: &'a [U256],
    pub depth: usize,
    pub return_data: &'a Bytes,
    pub refund: i64,
    pub op_name: &'static str,
}

/// The lines for the steps of one transaction.
pub fn lines(steps: &[Step], fork: Fork) -> Vec<Line<'_>> {
    // Walking backwards, the gas at the next step of each frame that is still open.
    let mut next_gas: Vec<Option<u64>> = Vec::new();
    let mut lines = Vec::with_capacity(steps.len());
    for step in steps.iter().rev() {
        next_gas.resize(step.depth + 1, None);
        let next = next_gas[step.depth].replace(step.gas);
        lines.push(Line {
            pc: step.pc,
            op: step.opcode,
            gas: U64::from(step.gas),
            gas_cost: U64::from(
                next.map_or_else(|| last_step_cost(step, fork), |next| step.gas.saturating_sub(next)),
            ),
            mem_size: step.memory_size,
            stack: &step.stack,
            depth: step.depth + 1,
            return_data: &step.return_data,
            refund: step.refund,
            op_name: OpCode::name_by_op(step.opcode),
        });
    }
    lines.reverse();
    lines
}

/// No step follows the one that ends a frame, so its cost is its fixed gas and the memory it returns.
fn last_step_cost(step: &Step, fork: Fork) -> u64 {
    let memory_end = match (step.opcode, &step.stack[..]) {
        (RETURN | REVERT, [.., length, offset]) if !length.is_zero() => {
            offset.saturating_add(*length).saturating_to()
        }
        _ => 0u32,
    };
    let cost = |bytes: usize| GasParams::new_spec(fork.0).memory_cost(bytes.div_ceil(32));
    u64::from(gas_table_spec(fork.0)[usize::from(step.opcode)])
        + cost(memory_end as usize).saturating_sub(cost(step.memory_size))
}

#[cfg(test)]
mod tests {
    use revm::bytecode::opcode::{CALL, PUSH0, STOP};

    use super::*;

    #[test]
    fn a_step_costs_what_its_own_frame_loses() {
        let step = |opcode, depth, gas| Step {
            opcode,
            depth,
            gas,
            stack: vec![U256::from(64), U256::ZERO],
            ..Step::default()
        };
        let steps = [
            step(CALL, 0, 1000),
            step(PUSH0, 1, 500),
            step(STOP, 1, 498),
            step(CALL, 0, 898),
            step(STOP, 1, 9),
            step(RETURN, 0, 798),
        ];
        let costs: Vec<u64> = lines(&steps, Fork::default()).iter().map(|line| line.gas_cost.to()).collect();
        assert_eq!(costs, [102, 2, 0, 100, 0, 6]);
    }
}
