//! Finds short paths that can only revert.
//!
//! They are a good part of a contract's bytes and almost none of its work, so the interpreter runs them.

use evm2llvm_runtime::abi::RETURN_SENTINEL;
use evm2llvm_runtime::{Status, U256};

use super::Slot;
use super::hints::Hints;
use super::walk::{Context, Known, Stop, Walk};
use crate::code::{Code, Pc};
use crate::opcode::REVERT;

/// Over all of a region's paths. A loop never comes in under it.
const MAX_STEPS: u32 = 400;
/// The deepest slot that a region may use.
const MAX_DEPTH: usize = 24;

/// How a doomed region uses the stack.
#[derive(Clone, Copy, Debug)]
pub struct Doomed {
    /// How many slots it looks at.
    pub depth: usize,
    /// How far the stack rises.
    pub growth: usize,
}

/// A jump to the sentinel would look like a return to the interpreter.
fn known_target(target: Known) -> Option<U256> {
    target.constant().filter(|&number| number != U256::from(RETURN_SENTINEL))
}

/// Whether every path from `pc` soon reverts or halts without reaching the host, whatever the stack
/// holds. Adds the steps that it took to `steps`.
pub fn doomed(code: &Code<'_>, hints: &Hints, pc: Pc, steps: &mut u64) -> Option<Doomed> {
    let mut pending = vec![(pc, Context::of(vec![Slot::Unknown; MAX_DEPTH]))];
    let mut region = Doomed { depth: 0, growth: 0 };
    let limit = *steps + u64::from(MAX_STEPS);
    while let Some((pc, context)) = pending.pop() {
        let (walk, stop) = Walk::run(code, hints, pc, &context);
        *steps += u64::from(walk.steps);
        if walk.reaches_host || *steps > limit {
            return None;
        }
        region.depth = region.depth.max(MAX_DEPTH.saturating_sub(walk.untouched));
        region.growth = region.growth.max(walk.max_height.saturating_sub(MAX_DEPTH));
        let mut go = |pc: Option<Pc>| pending.extend(pc.map(|pc| (pc, walk.context())));
        match stop {
            Stop::Boundary => go(Some(walk.last.pc)),
            Stop::Jump(target) => go(code.destination(known_target(target)?)),
            Stop::Branch(target, _) => {
                go(code.destination(known_target(target)?));
                go(Some(walk.last.next));
            }
            Stop::Finish if walk.last.opcode == REVERT => {}
            Stop::Halt(Status::InvalidOpcode) => {}
            Stop::Finish | Stop::Halt(_) | Stop::Unknown => return None,
        }
    }
    Some(region)
}
