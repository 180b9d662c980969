//! Which slots of the stack some path goes on to use, in a function as it was lifted.

use evm2llvm_runtime::U256;

use super::{MAX_ROUNDS, Marks};
use crate::ir::{Block, Condition, Function, Op, Order, Value};

/// Walks a node's blocks backwards. Calls `at_guard` with each guard's index and what is live after it, and
/// returns what is live at the top.
fn walk_live(
    function: &Function,
    block: Block,
    live_params: &Marks,
    at_guard: &mut dyn FnMut(usize, &[Value]),
) -> Vec<Value> {
    let mut live = Vec::new();
    let add = |live: &mut Vec<Value>, value: Value| {
        if let Err(place) = live.binary_search(&value) {
            live.insert(place, value);
        }
    };
    for (index, inst) in function.blocks[block].insts.iter().enumerate().rev() {
        match &inst.op {
            Op::Guard(Condition::Small(slots)) => {
                slots.iter().for_each(|bound| add(&mut live, inst.args[bound.slot]));
                at_guard(index, &live);
            }
            // The opcode that follows uses the length.
            Op::Guard(Condition::Allowance { .. }) => at_guard(index, &live),
            &Op::Jump(target) => {
                let passed = inst.args.iter().zip(&function.blocks[target].params);
                passed.filter(|&(_, &param)| live_params[param]).for_each(|(&arg, _)| add(&mut live, arg));
            }
            op => {
                // The sides of a branch use the node's values directly.
                for side in op.successors() {
                    live.extend(walk_live(function, side, live_params, &mut |_, _| {}));
                }
                live.extend(&inst.args);
                live.sort_unstable();
                live.dedup();
            }
        }
    }
    live
}

/// The parameters that some path goes on to use.
pub fn live_params(function: &Function, order: &Order) -> Marks {
    let mut is_live = Marks::new();
    for _ in 0..MAX_ROUNDS {
        let mut changed = false;
        for &block in order.blocks.iter().rev().filter(|&&block| !function.blocks[block].params.is_empty()) {
            let live = walk_live(function, block, &is_live, &mut |_, _| {});
            for &param in &function.blocks[block].params {
                changed |=
                    live.binary_search(&param).is_ok() && !std::mem::replace(&mut is_live[param], true);
            }
        }
        if !changed {
            return is_live;
        }
    }
    Marks::with_default(true)
}

/// Puts zero in place of each slot that the interpreter would only move or drop.
pub fn drop_dead_slots(function: &mut Function, block: Block, live_params: &Marks) {
    let mut dead = Vec::new();
    walk_live(function, block, live_params, &mut |index, live| {
        let args = function.blocks[block].insts[index].args.iter().enumerate();
        let is_dead = |&(_, arg): &(usize, &Value)| {
            function.as_constant(*arg).is_none() && live.binary_search(arg).is_err()
        };
        dead.extend(args.filter(is_dead).map(|(slot, _)| (index, slot)));
    });
    let zero = function.constant(U256::ZERO);
    dead.into_iter().for_each(|(index, slot)| function.blocks[block].insts[index].args[slot] = zero);
}
