//! Decides where compiled code exits so that memory can [turn round](evm2llvm_runtime::Order) for long ranges.
//!
//! Only speed depends on these guards. An exit leaves the rest of its function to the interpreter, so only a
//! function that does little but repeat such ranges keeps the guard before each. In any other, a loop that does
//! little else exits before a vast range, and every loop exits at its top once the frame has reversed a lot, if
//! its ranges are dearer than interpreting it.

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

/// A range this long is vast.
const VAST: usize = 16 << 10;

/// Sums over some instructions, and over the functions that they call.
#[derive(Clone, Copy, Default)]
struct Work {
    weight: u64,
    /// Those that may be long.
    ranges: u64,
}

impl Work {
    fn is_light(self, own_ranges: u64) -> bool {
        self.weight <= LIGHT_BESIDES + LIGHT_PER_RANGE * own_ranges
    }

    fn plus(self, other: Self) -> Self {
        Self {
            weight: self.weight.saturating_add(other.weight),
            ranges: self.ranges.saturating_add(other.ranges),
        }
    }
}

fn guards_range(inst: &Inst) -> bool {
    matches!(inst.op, Op::Guard(Condition::Allowance { .. }))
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
    let mut is_in_light_loop = SecondaryMap::<Block, bool>::new();
    for &header in order.blocks.iter().filter(|&&block| order.is_loop_header(block)) {
        let body = loop_body(&order, header);
        let work = body.iter().map(|&block| of_blocks[block]).fold(Work::default(), Work::plus);
        body.iter().for_each(|&block| is_in_light_loop[block] |= work.is_light(work.ranges));
        let insts = &mut function.blocks[header].insts;
        repeats |= work.ranges != 0;
        if work.ranges != 0 && matches!(insts[0].op, Op::Guard(Condition::Small(_))) {
            let len = (work.weight / work.ranges).saturating_mul(BYTES_PER_WEIGHT).min(ALWAYS_WORTH_AN_EXIT);
            insts.insert(1, Inst { op: Op::Guard(Condition::Overdraft(len as usize)), ..insts[0].clone() });
        }
    }
    let is_light = repeats && whole.is_light(own_ranges);
    let mut places = (0..guard_weight.div_ceil(MAX_GUARD_WEIGHT)).cycle();
    for &block in &order.blocks {
        function.blocks[block].insts.retain_mut(|inst| {
            let Op::Guard(Condition::Allowance { least, .. }) = &mut inst.op else { return true };
            *least = (*least).max(if is_light { 0 } else { VAST });
            *least != usize::MAX && (is_light || is_in_light_loop[block]) && places.next() == Some(0)
        });
    }
    whole
}

fn loop_body(order: &Order, header: Block) -> Vec<Block> {
    let (mut body, mut is_seen) = (vec![header], SecondaryMap::<Block, bool>::new());
    is_seen[header] = true;
    let mut next = 0;
    while let Some(&block) = body.get(next) {
        let inside = order.predecessors[block].iter().filter(|&&from| order.is_back_edge(from, header));
        body.extend(inside.filter(|&&from| !std::mem::replace(&mut is_seen[from], true)));
        next += 1;
    }
    body
}
