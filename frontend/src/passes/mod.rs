//! The passes, and the order in which they run.

mod algebra;
mod bounds;
mod forward;
mod gas;
mod ranges;
mod simplify;
mod speculate;
mod switches;
mod tables;
mod tidy;

use crate::Settings;
use crate::code::Code;
use crate::facts::Facts;
use crate::ir::{BrokenIr, EntryFacts, Function, FunctionId, Inst, Op, Order, Program, Value, verify};

/// The passes that can be switched off.
pub const PASSES: [&str; 6] = ["speculate", "simplify", "forward", "switches", "tables", "bounds"];

/// What a pass may need besides its function.
pub(crate) struct Context<'a> {
    pub code: &'a Code<'a>,
    pub checked: bool,
    pub is_root: bool,
}

type Pass = fn(&mut Function, &Context<'_>);

const SIMPLIFY: (&str, Pass) = ("simplify", simplify::run);
const FORWARD: (&str, Pass) = ("forward", forward::run);

/// Forwarding makes constants and equal values, which make more offsets known, and so on.
const PIPELINE: [(&str, Pass); 10] = [
    SIMPLIFY,
    FORWARD,
    SIMPLIFY,
    FORWARD,
    SIMPLIFY,
    FORWARD,
    SIMPLIFY,
    ("switches", switches::run),
    ("tables", tables::run),
    SIMPLIFY,
];

pub(crate) fn run(program: &mut Program, code: &Code<'_>, settings: &Settings) -> Result<(), BrokenIr> {
    let is_on = |name: &str| settings.optimize && !settings.disabled_passes.iter().any(|off| off == name);
    let check = |function: &Function, name| if settings.checked { verify(function, name) } else { Ok(()) };
    let stops_after = |name: &str| settings.stop_after.as_deref() == Some(name);
    if stops_after("lift") {
        return Ok(());
    }
    if is_on("speculate") {
        speculate::run(program, code, &settings.guide);
    }
    ranges::run(program);
    let last_pass = PIPELINE.iter().position(|(name, _)| stops_after(name));
    let pipeline = if stops_after("speculate") {
        &[]
    } else {
        &PIPELINE[..last_pass.map_or(PIPELINE.len(), |last| last + 1)]
    };
    for id in program.functions.keys() {
        let context = Context { code, checked: settings.checked, is_root: id == Program::ROOT };
        let function = &mut program.functions[id];
        if !context.is_root && !function.is_recursive && function.entry_facts.is_none() {
            // Nothing calls it any more.
            function.blocks[Function::ENTRY].insts = vec![Inst::new(function.pc, Op::Unreachable, &[])];
            continue;
        }
        check(function, "lifting")?;
        tidy::run(function);
        let optimize = |function: &mut Function, passes: &[(&'static str, Pass)]| {
            passes.iter().filter(|(name, _)| is_on(name)).try_for_each(|(name, pass)| {
                pass(function, &context);
                check(function, name)?;
                tidy::run(function);
                Ok(())
            })
        };
        if is_on("speculate") {
            speculate::drop_needless(function, |trial| optimize(trial, &PIPELINE[..5]))?;
            tidy::run(function);
        }
        optimize(function, pipeline)?;
        let facts = Facts::new(function);
        let calls = calls(function, &facts);
        let least_memory = if is_on("bounds") && (settings.stop_after.is_none() || stops_after("bounds")) {
            bounds::run(function, &facts, &context)
        } else {
            Vec::new()
        };
        tidy::run(function);
        if settings.stop_after.is_none() {
            gas::run(function);
        }
        verify(function, "the last pass")?;
        for (index, (callee, mut entry)) in calls.into_iter().enumerate() {
            entry.least_memory = least_memory.get(index).copied().unwrap_or(0);
            note_call(&mut program.functions[callee], entry);
        }
    }
    drop_loops_unless_needed(program);
    Ok(())
}

/// Only an exit that goes on for a while can lead to the copy of a loop.
fn drop_loops_unless_needed(program: &mut Program) {
    let may_exit = |function: &Function| {
        let mut insts =
            Order::new(function).blocks.into_iter().flat_map(|block| &function.blocks[block].insts);
        insts.any(|inst| matches!(inst.op, Op::Guard(_) | Op::Exit { last: false }))
    };
    let is_own = |function: &Function| function.loop_height.is_none();
    if !program.functions.values().filter(|function| is_own(function)).any(may_exit) {
        let functions = std::mem::take(&mut program.functions).into_iter().map(|(_, function)| function);
        program.functions = functions.take_while(is_own).collect();
    }
}

/// The calls in order, each with what is known of its arguments.
fn calls(function: &Function, facts: &Facts) -> Vec<(FunctionId, EntryFacts)> {
    let mut calls = Vec::new();
    for &block in &facts.order.blocks {
        for (position, inst) in (facts.order.start[block]..).zip(&function.blocks[block].insts) {
            if let Op::Call { function: callee, .. } = inst.op {
                let params = inst.args.iter().map(|&arg| facts.at(function, arg, position)).collect();
                calls.push((callee, EntryFacts { params, least_memory: 0 }));
            }
        }
    }
    calls
}

fn note_call(callee: &mut Function, entry: EntryFacts) {
    let Some(known) = &mut callee.entry_facts else {
        callee.entry_facts = Some(entry);
        return;
    };
    known.least_memory = known.least_memory.min(entry.least_memory);
    known.params.iter_mut().zip(entry.params).for_each(|(known, fact)| *known = known.join(&fact));
}

/// For a checking build: an instruction that a pass replaced with `same`, and the assertion that it could.
fn assert_same(original: Inst, same: Value) -> [Inst; 2] {
    let assertion = Inst::new(original.pc, Op::AssertEqual, &[original.results[0], same]);
    [original, assertion]
}
