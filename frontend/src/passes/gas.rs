//! Charges static gas as late as possible, and checks it as seldom as possible.
//!
//! What a path owes is a constant, carried along until something can see the gas, or paths that owe
//! different amounts meet. All exceptional halts look alike, so running on without gas is harmless up to
//! the next hook, which does nothing then, or the end of the frame. Checks only have to bound the work:
//! one on every cycle and call, and one every so often on a long straight path.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Function, Inst, Op, Order};
use crate::opcode::{self, Effect, GAS};

/// Roughly the most instructions that run between two checks.
const MAX_UNCHECKED_WEIGHT: u64 = 800;

#[derive(Clone, Copy, Default)]
struct Debt {
    gas: u64,
    unchecked_weight: u64,
}

fn sees_gas(op: &Op) -> bool {
    match *op {
        Op::Evm(opcode) if opcode::ends_frame(opcode) => true,
        Op::Evm(GAS) | Op::Return | Op::Exit { .. } | Op::CheckGas => true,
        _ => op.effect() == Effect::Host,
    }
}

pub fn run(function: &mut Function) {
    let order = Order::new(function);
    let mut at_end: SecondaryMap<Block, Debt> = SecondaryMap::new();
    for &block in &order.blocks {
        let forward =
            || order.predecessors[block].iter().copied().filter(|&from| !order.is_back_edge(from, block));
        let least = forward().map(|from| at_end[from].gas).min().filter(|_| !order.is_loop_header(block));
        let unchecked_weight = forward().map(|from| at_end[from].unchecked_weight).max().unwrap_or(0);
        let mut debt = Debt { gas: least.unwrap_or(0), unchecked_weight };
        // Only a jump can owe more, since the target of a branch has no other way in.
        for from in forward().filter(|&from| at_end[from].gas > debt.gas) {
            function.blocks[from].terminator_mut().gas = at_end[from].gas - debt.gas;
        }

        let mut insts = Vec::new();
        for mut inst in std::mem::take(&mut function.blocks[block].insts) {
            let must_check = match inst.op {
                Op::Charge(gas) => {
                    debt.gas += gas;
                    continue;
                }
                Op::Jump(target) if order.is_back_edge(block, target) => true,
                Op::Call { .. } | Op::Evm(GAS) | Op::Trace(_) => true,
                _ => debt.unchecked_weight > MAX_UNCHECKED_WEIGHT,
            };
            if must_check {
                insts.push(Inst {
                    gas: std::mem::take(&mut debt).gas,
                    ..Inst::new(inst.pc, Op::CheckGas, &[])
                });
            }
            if sees_gas(&inst.op) {
                inst.gas = std::mem::take(&mut debt.gas);
            } else if let Op::Guard(_) = inst.op {
                inst.gas = debt.gas;
            }
            debt.unchecked_weight +=
                if let Op::Call { .. } = inst.op { MAX_UNCHECKED_WEIGHT / 4 } else { inst.weight() };
            insts.push(inst);
        }
        function.blocks[block].insts = insts;
        at_end[block] = debt;
    }
}
