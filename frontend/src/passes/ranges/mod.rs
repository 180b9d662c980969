//! Decides where compiled code exits so that memory can [turn round](evm2llvm_runtime::Order) for long ranges.
//!
//! Only speed depends on these guards. An exit leaves the rest of its function to the interpreter, so only a
//! function that does little but repeat such ranges keeps the guard before each. In any other:
//!
//! - A loop that does little else exits before a vast range, and any loop before it reads all of a vast memory.
//! - A loop that does nothing but read ranges keeps every guard, and the copies before it exit once they make
//!   memory vast.
//! - Every loop exits at its top once the frame has reversed a lot, if its ranges are dearer than interpreting it.
//!
//! The first two hold in the functions that such code calls, and then it exits after the call as well.

mod survey;

use cranelift_entity::SecondaryMap;
use survey::{Range, Role, Survey, guarded_range};

use crate::ir::{Condition, Extent, Function, FunctionId, Inst, Op, Program};

/// With no loop, this many ranges count as repeating.
const UNROLLED_RANGES: u64 = 16;
/// A function whose guards would weigh more keeps only one in so many.
const MAX_GUARD_WEIGHT: u64 = 2000;
/// Interpreting a unit of weight costs about as much as reversing this many bytes.
const BYTES_PER_WEIGHT: u64 = 3;
/// Ranges this long are worth an exit from any loop, whose weight may lie in paths that never run.
const ALWAYS_WORTH_AN_EXIT: u64 = 8 << 10;

pub fn run(program: &mut Program) {
    let mut surveys = SecondaryMap::<FunctionId, Survey>::new();
    for (id, function) in program.functions.iter().rev() {
        surveys[id] = Survey::new(function, &surveys);
    }
    let mut of_callers = SecondaryMap::<FunctionId, Role>::new();
    for (id, function) in &mut program.functions {
        let (survey, inherited) = (&mut surveys[id], of_callers[id]);
        survey.roles.resize(function.blocks.len());
        survey.roles.values_mut().for_each(|role| *role = role.or(inherited));
        function.may_return_forward = inherited != Role::default();
        choose_ranges(function, survey, id == Program::ROOT);
        guard_loops(function, survey);
        guard_calls(function, id, &surveys, &mut of_callers);
    }
}

fn choose_ranges(function: &mut Function, survey: &Survey, is_root: bool) {
    let is_guard = |inst: &&Inst| matches!(inst.op, Op::Guard(Condition::Allowance { .. }));
    let insts = survey.blocks.iter().flat_map(|&block| &function.blocks[block].insts);
    let weights: Vec<u64> = insts.filter(is_guard).map(Inst::weight).collect();
    let own_ranges = weights.len() as u64;
    // A whole frame may be what a caller repeats.
    let repeats = is_root || own_ranges >= UNROLLED_RANGES || !survey.loops.is_empty();
    let is_light = repeats && survey.whole.is_light(own_ranges);
    let mut places = (0..weights.iter().sum::<u64>().div_ceil(MAX_GUARD_WEIGHT)).cycle();
    for &block in &survey.blocks {
        let (insts, role) = (&function.blocks[block].insts, survey.roles[block]);
        let ranges: Vec<Range> =
            (0..insts.len()).filter_map(|index| guarded_range(function, &insts[index..])).collect();
        let mut ranges = ranges.into_iter();
        function.blocks[block].insts.retain_mut(|inst| {
            let Op::Guard(Condition::Allowance { extent, .. }) = &mut inst.op else { return true };
            *extent = match ranges.next() {
                None | Some(Range::Passed) => return false,
                _ if is_light || role.is_in_bare_loop => Extent::Long,
                Some(Range::Filled) if role.feeds_loop => Extent::MakesMemoryVast,
                _ if role.is_in_light_loop => Extent::Vast,
                Some(Range::Read) if role.is_in_loop => Extent::Whole,
                _ => return false,
            };
            places.next() == Some(0)
        });
    }
}

/// Puts a guard where lifting has offered one, which holds the stack.
fn add_guard(insts: &mut Vec<Inst>, offer: usize, condition: Condition) {
    if matches!(insts[offer].op, Op::Guard(Condition::Small(_))) {
        insts.insert(offer, Inst { op: Op::Guard(condition), ..insts[offer].clone() });
    }
}

fn guard_loops(function: &mut Function, survey: &Survey) {
    for &(header, work) in &survey.loops {
        let len = (work.weight / work.ranges).saturating_mul(BYTES_PER_WEIGHT).min(ALWAYS_WORTH_AN_EXIT);
        add_guard(&mut function.blocks[header].insts, 0, Condition::Overdraft(len as usize));
    }
}

/// Passes roles on to the callees that have ranges, and so may return with memory forward.
fn guard_calls(
    function: &mut Function,
    id: FunctionId,
    surveys: &SecondaryMap<FunctionId, Survey>,
    of_callers: &mut SecondaryMap<FunctionId, Role>,
) {
    for &block in &surveys[id].blocks {
        let (insts, role) = (&mut function.blocks[block].insts, surveys[id].roles[block]);
        for index in (0..insts.len()).rev() {
            if let Op::Call { function: callee, .. } = insts[index].op
                && role != Role::default()
                && surveys[callee].whole.ranges != 0
            {
                of_callers[callee] = of_callers[callee].or(role);
                add_guard(insts, index + 1, Condition::BackToFront);
            }
        }
    }
}
