//! Decides where compiled code exits so that memory can [turn round](evm2llvm_runtime::Order) for long ranges.
//!
//! Only speed depends on these guards. An exit leaves the rest of its function to the interpreter, so only a
//! function that does little but repeat such ranges keeps the guard before each. Otherwise a loop with a range
//! exits at its top, once the frame has reversed a lot, and if its ranges are dearer than interpreting it.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Condition, Function, FunctionId, Inst, Op, Order, Program};

/// The most weight that counts as little: for each range, and besides.
const LIGHT_PER_RANGE: u64 = 100;
const LIGHT_BESIDES: u64 = 400;
/// With no loop, this many ranges count as repeating.
const UNROLLED_RANGES: u64 = 16;
/// A function whose guards would weigh more keeps only one in so many.
const MAX_GUARD_WEIGHT: u64 = 2000;
/// Interpreting a unit of weight costs about as much as reversing this many bytes.
const BYTES_PER_WEIGHT: u64 = 3;
/// Ranges this long are worth an exit from any loop, whose weight may lie in paths that never run.
const ALWAYS_WORTH_AN_EXIT: u64 = 8 << 10;

/// Sums over some instructions, and over the functions that they call.
#[derive(Clone, Copy, Default)]
struct Work {
    weight: u64,
    /// Those that may be long.
    ranges: u64,
}

impl Work {
    fn plus(self, other: Self) -> Self {
        Self {
            weight: self.weight.saturating_add(other.weight),
            ranges: self.ranges.saturating_add(other.ranges),
        }
    }
}

fn guards_range(inst: &Inst) -> bool {
    matches!(inst.op, Op::Guard(Condition::Allowance(_)))
}

pub fn run(program: &mut Program) {
    let mut of_functions = SecondaryMap::new();
    for (id, function) in program.functions.iter_mut().rev() {
        of_functions[id] = place_guards(function, id == Program::ROOT, &of_functions);
    }
}

fn place_guards(function: &mut Function, is_root: bool, callees: &SecondaryMap<FunctionId, Work>) -> Work {
    let order = Order::new(function);
    let (mut of_blocks, mut whole) = (SecondaryMap::<Block, Work>::new(), Work::default());
    for &block in &order.blocks {
        let work = |inst: &Inst| match inst.op {
            Op::Call { function, .. } => callees[function],
            Op::Guard(_) | Op::Exit { .. } | Op::Trace(_) => {
                Work { weight: 0, ranges: guards_range(inst).into() }
            }
            _ => Work { weight: inst.weight(), ranges: 0 },
        };
        of_blocks[block] = function.blocks[block].insts.iter().map(work).fold(Work::default(), Work::plus);
        whole = whole.plus(of_blocks[block]);
    }
    if whole.ranges == 0 {
        return whole;
    }

    let insts = order.blocks.iter().flat_map(|&block| &function.blocks[block].insts);
    let guards: Vec<u64> = insts.filter(|inst| guards_range(inst)).map(Inst::weight).collect();
    let (own_ranges, guard_weight) = (guards.len() as u64, guards.iter().sum::<u64>());
    // A whole frame may be what a caller repeats.
    let mut repeats = is_root || own_ranges >= UNROLLED_RANGES;
    for &header in order.blocks.iter().filter(|&&block| order.is_loop_header(block)) {
        let (work, insts) = (loop_work(&order, header, &of_blocks), &mut function.blocks[header].insts);
        repeats |= work.ranges != 0;
        if work.ranges != 0 && matches!(insts[0].op, Op::Guard(Condition::Small(_))) {
            let len = (work.weight / work.ranges).saturating_mul(BYTES_PER_WEIGHT).min(ALWAYS_WORTH_AN_EXIT);
            insts.insert(1, Inst { op: Op::Guard(Condition::Overdraft(len as usize)), ..insts[0].clone() });
        }
    }
    let is_light = repeats && whole.weight <= LIGHT_BESIDES + LIGHT_PER_RANGE * own_ranges;
    let mut keeps = (0..guard_weight.div_ceil(MAX_GUARD_WEIGHT)).cycle().map(|place| is_light && place == 0);
    for &block in &order.blocks {
        function.blocks[block].insts.retain(|inst| !guards_range(inst) || keeps.next() == Some(true));
    }
    whole
}

fn loop_work(order: &Order, header: Block, of_blocks: &SecondaryMap<Block, Work>) -> Work {
    let (mut pending, mut is_seen) = (vec![header], SecondaryMap::<Block, bool>::new());
    let mut work = Work::default();
    is_seen[header] = true;
    while let Some(block) = pending.pop() {
        work = work.plus(of_blocks[block]);
        let inside = order.predecessors[block].iter().filter(|&&from| order.is_back_edge(from, header));
        pending.extend(inside.filter(|&&from| !std::mem::replace(&mut is_seen[from], true)));
    }
    work
}
