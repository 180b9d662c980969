//! Guards words that go on to be offsets or lengths, so that the arithmetic on them can be narrow.
//!
//! A guard that fails exits with the exact state, so nothing here needs to be right. Guards go where
//! such a word first appears: after a load, at a function's entry or return, and at the top of a loop.
//! Those whose words turn out to be small anyway are then dropped. Slots that no path uses are left out of an exit.

use cranelift_entity::SecondaryMap;
use evm2llvm_runtime::U256;

use crate::code::{Action, Code};
use crate::ir::{Block, Bound, BrokenIr, Condition, Function, FunctionId, Inst, Op, Order, Program, Value};
use crate::opcode::{ADD, AND, CALLDATACOPY, CALLDATALOAD, GT, LT, MLOAD, MSTORE, MSTORE8, MUL, SHL, SUB};

/// Where Solidity keeps its free-memory pointer, and the least that the pointer is. With that bound, what
/// is stored through the pointer cannot overwrite it.
const FREE_POINTER: U256 = U256::from_limbs([0x40, 0, 0, 0]);
const HEAP_START: u64 = 0x60;

const MAX_ROUNDS: usize = 8;

type Marks = SecondaryMap<Value, bool>;

pub fn run(program: &mut Program, code: &Code<'_>) {
    let has_free_pointer = has_free_pointer(code);
    let mut offset_params: SecondaryMap<FunctionId, Vec<bool>> = SecondaryMap::new();
    for (id, function) in program.functions.iter_mut().rev() {
        let order = Order::new(function);
        let mut search = Search { function, offset_params: &offset_params, has_free_pointer, marks: Marks::new() };
        for _ in 0..MAX_ROUNDS {
            if !order.blocks.iter().rev().fold(false, |changed, &block| search.block(block) | changed) {
                break;
            }
        }
        let offsets = search.marks;
        offset_params[id] = function.blocks[Function::ENTRY].params.iter().map(|&param| offsets[param]).collect();
        let live_params = live_params(function, &order);
        for &block in &order.blocks {
            fill_guards(function, block, order.is_loop_header(block), &offsets, has_free_pointer);
            drop_dead_slots(function, block, &live_params);
        }
    }
}

/// Drops the bounds that `optimize` finds no use for. That is judged on a copy, since once a pass has
/// relied on a guard it must stay.
pub fn drop_needless(function: &mut Function, optimize: impl FnOnce(&mut Function) -> Result<(), BrokenIr>) -> Result<(), BrokenIr> {
    let mut trial = function.clone();
    trial.is_trial = true;
    optimize(&mut trial)?;
    let mut is_needed = Marks::new();
    for inst in Order::new(&trial).blocks.iter().flat_map(|&block| &trial.blocks[block].insts) {
        if let Op::Guard(Condition::Small(bounds)) = &inst.op {
            bounds.iter().for_each(|bound| is_needed[bound.origin] = true);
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

/// Marks, backwards, the values that look like offsets and lengths.
struct Search<'a> {
    function: &'a Function,
    offset_params: &'a SecondaryMap<FunctionId, Vec<bool>>,
    has_free_pointer: bool,
    marks: Marks,
}

impl Search<'_> {
    /// Returns whether it marked anything.
    fn block(&mut self, block: Block) -> bool {
        let mut changed = false;
        for inst in self.function.blocks[block].insts.iter().rev() {
            for (index, &arg) in inst.args.iter().enumerate() {
                if !self.marks[arg] && self.function.as_constant(arg).is_none() && self.is_offset(inst, index) {
                    (self.marks[arg], changed) = (true, true);
                }
            }
        }
        changed
    }

    fn is_offset(&self, inst: &Inst, index: usize) -> bool {
        let other = || self.function.as_constant(inst.args[1 - index]);
        let gives_offset = || self.marks[inst.results[0]];
        match inst.op {
            Op::Evm(MSTORE) if index == 1 => self.has_free_pointer && other() == Some(FREE_POINTER),
            Op::Evm(MLOAD | MSTORE | MSTORE8 | CALLDATALOAD) => index == 0,
            Op::Evm(CALLDATACOPY) | Op::Expand => true,
            Op::Evm(ADD | SUB) => gives_offset(),
            Op::Evm(MUL) => gives_offset() && other().is_some_and(|factor| factor.bit_len() <= 12),
            Op::Evm(SHL) => index == 1 && gives_offset() && other().is_some_and(|count| count <= U256::from(12)),
            // Rounding to a multiple of a word.
            Op::Evm(AND) => gives_offset() && other().is_none_or(|mask| mask.bit_len() > 32),
            Op::Evm(LT | GT) => self.marks[inst.args[1 - index]],
            Op::Jump(target) => self.marks[self.function.blocks[target].params[index]],
            Op::Call { function, .. } => self.offset_params[function].get(index) == Some(&true),
            _ => false,
        }
    }
}

/// Gives each guard the marked values that appear just before it.
fn fill_guards(function: &mut Function, block: Block, is_loop: bool, offsets: &Marks, has_free_pointer: bool) {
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
                let reads_pointer = inst.op == Op::Evm(MLOAD) && function.as_constant(inst.args[0]) == Some(FREE_POINTER);
                least = if reads_pointer && has_free_pointer { HEAP_START } else { 0 };
                fresh = inst.results.to_vec();
            }
        }
    }
}

/// Walks a node's blocks backwards. Calls `at_guard` with each guard's index and what is live after it, and
/// returns what is live at the top.
fn walk_live(function: &Function, block: Block, live_params: &Marks, at_guard: &mut dyn FnMut(usize, &[Value])) -> Vec<Value> {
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
fn live_params(function: &Function, order: &Order) -> Marks {
    let mut is_live = Marks::new();
    for _ in 0..MAX_ROUNDS {
        let mut changed = false;
        for &block in order.blocks.iter().rev().filter(|&&block| !function.blocks[block].params.is_empty()) {
            let live = walk_live(function, block, &is_live, &mut |_, _| {});
            for &param in &function.blocks[block].params {
                changed |= live.binary_search(&param).is_ok() && !std::mem::replace(&mut is_live[param], true);
            }
        }
        if !changed {
            return is_live;
        }
    }
    Marks::with_default(true)
}

fn drop_dead_slots(function: &mut Function, block: Block, live_params: &Marks) {
    let mut dead = Vec::new();
    walk_live(function, block, live_params, &mut |index, live| {
        let args = function.blocks[block].insts[index].args.iter().enumerate();
        let is_dead = |&(_, arg): &(usize, &Value)| function.as_constant(*arg).is_none() && live.binary_search(arg).is_err();
        dead.extend(args.filter(is_dead).map(|(slot, _)| (index, slot)));
    });
    let zero = function.constant(U256::ZERO);
    dead.into_iter().for_each(|(index, slot)| function.blocks[block].insts[index].args[slot] = zero);
}
