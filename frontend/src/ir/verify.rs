//! The invariants of the IR.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::{Block, Condition, Function, Inst, Op, Order, Value};
use crate::opcode;

/// A fault of the compiler's own.
#[derive(Debug, thiserror::Error)]
#[error("after {pass}, block {block} of the function at pc {pc:#x} is broken: {problem}")]
pub struct BrokenIr {
    pass: &'static str,
    pc: u32,
    block: Block,
    problem: &'static str,
}

/// Checks `function` as the pass of this name left it.
pub fn verify(function: &Function, pass: &'static str) -> Result<(), BrokenIr> {
    let order = Order::new(function);
    // The positions at which each value may be used.
    let mut scopes: SecondaryMap<Value, Range<u32>> = SecondaryMap::new();
    for &block in &order.blocks {
        let require = |holds: bool, problem| {
            holds.then_some(()).ok_or(BrokenIr { pass, pc: function.pc, block, problem })
        };
        let data = &function.blocks[block];
        let is_entry = block == Function::ENTRY;
        require(is_entry == order.predecessors[block].is_empty(), "something jumps to the entry")?;
        data.params.iter().for_each(|&param| scopes[param] = order.start[block]..order.end[block]);
        for (index, inst) in data.insts.iter().enumerate() {
            let position = order.start[block] + index as u32;
            let is_defined =
                |&arg: &Value| function.as_constant(arg).is_some() || scopes[arg].contains(&position);
            require(inst.args.iter().all(is_defined), "a use is not dominated by its definition")?;
            require(
                inst.op.is_terminator() == (index + 1 == data.insts.len()),
                "a terminator is out of place",
            )?;
            require(has_right_arity(function, inst), "an instruction has too many or too few values")?;
            for &result in &inst.results {
                require(scopes[result].is_empty(), "a value is defined twice")?;
                scopes[result] = position + 1..order.end[block];
            }
        }
        if let op @ (Op::Branch(_) | Op::Switch(_)) = &data.terminator().op {
            let is_own = |&next: &Block| {
                order.predecessors[next].len() == 1 && function.blocks[next].params.is_empty()
            };
            require(op.successors().iter().all(is_own), "a branch's target is shared or has parameters")?;
        }
    }
    Ok(())
}

fn has_right_arity(function: &Function, inst: &Inst) -> bool {
    let expected = match &inst.op {
        Op::Evm(opcode) | Op::InBounds(opcode) => opcode::arity(*opcode),
        Op::Expand | Op::AssertEqual => (2, 0),
        Op::Immediate(_) => (0, 1),
        Op::ProductFits(_) => (2, 1),
        Op::ChargeWords(_) | Op::Branch(_) | Op::Switch(_) => (1, 0),
        Op::SetMemorySize(_) | Op::Charge(_) | Op::CheckGas | Op::Halt(_) | Op::Unreachable => (0, 0),
        Op::Jump(block) => (function.blocks[*block].params.len(), 0),
        Op::Return => return function.outputs == Some(inst.args.len()),
        Op::Guard(Condition::Small(slots)) => return slots.iter().all(|bound| bound.slot < inst.args.len()),
        Op::Guard(Condition::Allowance { slot, .. }) => return *slot < inst.args.len(),
        Op::Guard(_) | Op::Call { .. } | Op::Trace(_) | Op::Exit { .. } => return true,
    };
    (inst.args.len(), inst.results.len()) == expected
}
