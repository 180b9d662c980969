//! Guards words that go on to be offsets or lengths, so that the arithmetic on them can be narrow.
//!
//! A guard that fails exits with the exact state, so nothing here needs to be right. Guards go where
//! such a word first appears: after a load, at a function's entry or return, and at the top of a loop.
//! Those whose words turn out to be small anyway are then dropped. Slots that no path uses are left out of an exit.

mod liveness;
mod offsets;

use cranelift_entity::SecondaryMap;
use evm2llvm_runtime::U256;

use liveness::{drop_dead_slots, live_params};
use offsets::Search;

use crate::Guide;
use crate::code::{Action, Code};
use crate::ir::{Block, Bound, BrokenIr, Condition, Function, FunctionId, Op, Order, Program, Value};
use crate::opcode::{CALLDATALOAD, MLOAD};

/// Where Solidity keeps its free-memory pointer, and the least that the pointer is. With that bound, what
/// is stored through the pointer cannot overwrite it.
const FREE_POINTER: U256 = U256::from_limbs([0x40, 0, 0, 0]);
const HEAP_START: u64 = 0x60;

const MAX_ROUNDS: usize = 8;

type Marks = SecondaryMap<Value, bool>;

pub fn run(program: &mut Program, code: &Code<'_>, guide: &Guide) {
    let has_free_pointer = has_free_pointer(code);
    let mut offset_params: SecondaryMap<FunctionId, Vec<bool>> = SecondaryMap::new();
    for (id, function) in program.functions.iter_mut().rev() {
        // The copy of a loop guesses nothing, since a wrong guess may be why it is needed.
        if function.loop_height.is_some() {
            continue;
        }
        let order = Order::new(function);
        let live_params = live_params(function, &order);
        let mut offsets = Search { function, offset_params: &offset_params, has_free_pointer }
            .offsets(&order, &live_params);
        for inst in function
            .blocks
            .values()
            .flat_map(|data| &data.insts)
            .filter(|inst| matches!(inst.op, Op::Evm(MLOAD | CALLDATALOAD)))
        {
            let is_small = &mut offsets[inst.results[0]];
            *is_small =
                (*is_small || guide.small_loads.contains(&inst.pc)) && !guide.wide_loads.contains(&inst.pc);
        }
        offset_params[id] =
            function.blocks[Function::ENTRY].params.iter().map(|&param| offsets[param]).collect();
        for &block in &order.blocks {
            fill_guards(function, block, order.is_loop_header(block), &offsets, has_free_pointer);
            drop_dead_slots(function, block, &live_params);
        }
    }
}

/// Drops the bounds that `optimize` finds no use for. That is judged on a copy, since once a pass has
/// relied on a guard it must stay.
pub fn drop_needless(
    function: &mut Function,
    optimize: impl FnOnce(&mut Function) -> Result<(), BrokenIr>,
) -> Result<(), BrokenIr> {
    let mut trial = function.clone();
    trial.is_trial = true;
    optimize(&mut trial)?;
    let mut is_needed = Marks::new();
    for inst in Order::new(&trial).blocks.iter().flat_map(|&block| &trial.blocks[block].insts) {
        if let Op::Guard(Condition::Small(bounds)) = &inst.op {
            // What a loop does not change was judged where it came from.
            let is_own = |bound: &&Bound| !bound.is_in_loop || inst.args[bound.slot] == bound.origin;
            bounds.iter().filter(is_own).for_each(|bound| is_needed[bound.origin] = true);
        }
    }
    for inst in function.blocks.values_mut().flat_map(|data| &mut data.insts) {
        if let Op::Guard(Condition::Small(bounds)) = &mut inst.op {
            bounds.retain(|bound| is_needed[bound.origin]);
        }
    }
    Ok(())
}

fn has_free_pointer(code: &Code<'_>) -> bool {
    let start: Vec<_> = code.instructions().take(4).collect();
    let sets_heap = matches!(start.first().map(|first| first.action), Some(Action::Push(word))
        if (U256::from(HEAP_START)..U256::from(1 << 16)).contains(&word));
    sets_heap && start.iter().any(|instruction| instruction.action == Action::Push(FREE_POINTER))
}

/// Gives each guard the marked values that appear just before it.
fn fill_guards(
    function: &mut Function,
    block: Block,
    is_loop: bool,
    offsets: &Marks,
    has_free_pointer: bool,
) {
    let data = &function.blocks[block];
    let mut fresh = if is_loop || block == Function::ENTRY { data.params.clone() } else { Vec::new() };
    let mut least = 0;
    for index in 0..data.insts.len() {
        let inst = &function.blocks[block].insts[index];
        match inst.op {
            Op::Charge(_) => {}
            Op::Guard(Condition::Small(_)) => {
                let wanted = fresh.drain(..).filter(|&value| offsets[value] || least != 0);
                let slots = wanted.filter_map(|origin| {
                    let slot = inst.args.iter().position(|&arg| arg == origin)?;
                    Some(Bound { slot, least, origin, is_in_loop: is_loop && index == 0 })
                });
                function.blocks[block].insts[index].op = Op::Guard(Condition::Small(slots.collect()));
            }
            _ => {
                let reads_pointer =
                    inst.op == Op::Evm(MLOAD) && function.as_constant(inst.args[0]) == Some(FREE_POINTER);
                least = if reads_pointer && has_free_pointer { HEAP_START } else { 0 };
                fresh = inst.results.to_vec();
            }
        }
    }
}
