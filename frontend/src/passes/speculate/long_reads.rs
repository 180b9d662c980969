//! Lets a loop that hashes or logs long ranges exit when the frame wants a [mirror](evm2llvm_runtime::Mirror).
//!
//! Only speed depends on these guards: the mirror is off while compiled code runs.

use cranelift_entity::SecondaryMap;
use evm2llvm_runtime::U256;
use evm2llvm_runtime::abi::SHORT_READ;

use crate::ir::{Block, Condition, Function, FunctionId, Inst, Op, Order};
use crate::opcode::{self, EXTCODECOPY, Effect, KECCAK256};

/// Given which of its callees may make a long read, returns whether this function may.
pub fn guard_loops(function: &mut Function, order: &Order, callees: &SecondaryMap<FunctionId, bool>) -> bool {
    let reads = |inst: &Inst| match inst.op {
        Op::Call { function, .. } => callees[function],
        Op::Evm(opcode) => read_len(opcode).is_some_and(|len| {
            function.as_constant(inst.args[len]).is_none_or(|len| len > U256::from(SHORT_READ))
        }),
        _ => false,
    };
    let mut has_read = SecondaryMap::new();
    order.blocks.iter().for_each(|&block| has_read[block] = function.blocks[block].insts.iter().any(reads));
    if !has_read.values().any(|&has_read| has_read) {
        return false;
    }
    for &header in order.blocks.iter().filter(|&&block| order.is_loop_header(block)) {
        let insts = &mut function.blocks[header].insts;
        if matches!(insts[0].op, Op::Guard(_)) && loop_includes(order, header, &has_read) {
            insts.insert(1, Inst { op: Op::Guard(Condition::NoMirror), ..insts[0].clone() });
        }
    }
    true
}

/// Which operand is the length of the bytes that an opcode may need in their usual order.
fn read_len(opcode: u8) -> Option<usize> {
    let row = opcode::row(opcode);
    let reads = opcode == KECCAK256 || (row.effect == Effect::Host && opcode != EXTCODECOPY);
    row.ranges.first().filter(|_| reads).map(|&(_, len)| len)
}

fn loop_includes(order: &Order, header: Block, wanted: &SecondaryMap<Block, bool>) -> bool {
    let (mut pending, mut is_seen) = (vec![header], SecondaryMap::<Block, bool>::new());
    while let Some(block) = pending.pop() {
        if wanted[block] {
            return true;
        }
        let inside = order.predecessors[block].iter().filter(|&&from| order.is_back_edge(from, header));
        pending.extend(inside.filter(|&&from| !std::mem::replace(&mut is_seen[from], true)));
    }
    false
}
