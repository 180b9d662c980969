//! Removes the tests for memory growth that earlier accesses have made needless.
//!
//! Memory never shrinks, so a range below the end of one that was used is in bounds. From the start of a
//! frame the size is known exactly for a while, and growth to a constant is then static gas.

use cranelift_entity::SecondaryMap;
use evm2llvm_runtime::U256;
use evm2llvm_runtime::abi::{INITIAL_MEMORY, MEMORY_LIMIT, memory_gas};

use super::Context;
use crate::code::Pc;
use crate::facts::Facts;
use crate::ir::{Block, Function, Inst, Op, Value};
use crate::opcode::{CODECOPY, Effect, MLOAD, MSIZE, MSTORE, MSTORE8};

const MAX_ENDS: usize = 16;

#[derive(Clone, Default)]
struct Size {
    least: u64,
    is_exact: bool,
    /// Sums of a value and a constant that memory reaches.
    ends: Vec<(Value, i64)>,
}

impl Size {
    fn reaches(&self, base: Value, end: i64) -> bool {
        self.ends.iter().any(|known| known.0 == base && known.1 >= end)
    }

    fn join(&mut self, other: &Self) {
        self.is_exact &= other.is_exact && self.least == other.least;
        self.least = self.least.min(other.least);
        self.ends.retain(|&(base, end)| other.reaches(base, end));
    }
}

/// Returns the least size of memory at each call, in order.
pub fn run(function: &mut Function, facts: &Facts, context: &Context<'_>) -> Vec<u64> {
    let order = &facts.order;
    let known = function.entry_facts.as_ref().filter(|_| !function.is_recursive);
    let at_entry = Size {
        least: known.map_or(0, |entry| entry.least_memory),
        is_exact: context.is_root,
        ends: Vec::new(),
    };
    let (mut at_end, mut at_calls) = (SecondaryMap::<Block, Size>::new(), Vec::new());
    for &block in &order.blocks {
        let mut size = match order.dominator[block] {
            None => at_entry.clone(),
            Some(above) if order.is_loop_header(block) => Size { is_exact: false, ..at_end[above].clone() },
            Some(_) => {
                grow_before_join(function, facts, block, &mut at_end);
                let mut size = at_end[order.predecessors[block][0]].clone();
                order.predecessors[block].iter().for_each(|&from| size.join(&at_end[from]));
                size
            }
        };
        let mut out = Output::default();
        for (position, inst) in (order.start[block]..).zip(std::mem::take(&mut function.blocks[block].insts))
        {
            if let Op::Call { .. } = inst.op {
                at_calls.push(size.least);
                size.is_exact = false;
            }
            if inst.op == Op::Evm(CODECOPY) {
                let [from, len] = [1, 2].map(|index| facts.at(function, inst.args[index], position).max());
                let is_within = from.saturating_add(len) <= U256::from(context.code.bytes.len());
                out.push(if is_within { Inst { op: Op::InBounds(CODECOPY), ..inst } } else { inst });
                continue;
            }
            if !matches!(inst.op, Op::Evm(MLOAD | MSTORE | MSTORE8) | Op::Expand) {
                out.push(inst);
                continue;
            }
            let access = Access::new(function, facts, &inst, position);
            match (access.is_some_and(|access| access.is_in_bounds(&mut size, &mut out, &inst)), &inst.op) {
                (true, &Op::Evm(opcode)) => out.push(Inst { op: Op::InBounds(opcode), ..inst }),
                (true, _) => {}
                (false, _) => {
                    size.is_exact = false;
                    out.push(inst);
                }
            }
        }
        function.blocks[block].insts = out.insts;
        at_end[block] = size;
    }
    at_calls
}

/// Keeps the size exact where paths meet, if all are about to grow memory to the same size anyway.
fn grow_before_join(
    function: &mut Function,
    facts: &Facts,
    join: Block,
    at_end: &mut SecondaryMap<Block, Size>,
) {
    let ways = &facts.order.predecessors[join];
    let mut insts = (facts.order.start[join]..).zip(&function.blocks[join].insts);
    let first = insts.find(|(_, inst)| inst.op.effect() != Effect::Pure && !matches!(inst.op, Op::Charge(_)));
    let Some((position, inst)) = first else { return };
    let Some(new) = Access::new(function, facts, inst, position).and_then(|access| access.exact_size())
    else {
        return;
    };
    let differ = ways.iter().any(|&from| at_end[from].least != at_end[ways[0]].least);
    if !differ || ways.iter().any(|&from| !at_end[from].is_exact || at_end[from].least > new) {
        return;
    }
    let pc = inst.pc;
    for &from in ways {
        let old = std::mem::replace(&mut at_end[from].least, new);
        let insts = &mut function.blocks[from].insts;
        let before_jump = insts.len() - 1;
        insts.splice(before_jump..before_jump, growth(pc, old, new).into_iter().filter(|_| old < new));
    }
}

fn growth(pc: Pc, old: u64, new: u64) -> [Inst; 2] {
    let gas = memory_gas(new) - memory_gas(old);
    [Op::SetMemorySize(new as u32), Op::Charge(gas)].map(|op| Inst::new(pc, op, &[]))
}

#[derive(Default)]
struct Output {
    insts: Vec<Inst>,
    /// The last instruction that set the size, while nothing since could have seen the size.
    unseen_setter: Option<usize>,
}

impl Output {
    fn push(&mut self, inst: Inst) {
        if matches!(inst.op, Op::Guard(_) | Op::Trace(_) | Op::Evm(MSIZE)) {
            self.unseen_setter = None;
        }
        self.insts.push(inst);
    }

    fn grow(&mut self, inst: &Inst, old: u64, new: u64) {
        let [setter, charge] = growth(inst.pc, old, new);
        match self.unseen_setter {
            Some(index) => self.insts[index] = setter,
            None => {
                self.unseen_setter = Some(self.insts.len());
                self.insts.push(setter);
            }
        }
        self.insts.push(charge);
    }
}

/// A range of known length, not zero.
struct Access {
    /// Bounds on where it ends.
    least_end: u64,
    greatest_end: u64,
    /// Its end, as a value plus a small constant.
    end: Option<(Value, i64)>,
}

impl Access {
    fn new(function: &Function, facts: &Facts, inst: &Inst, position: u32) -> Option<Self> {
        let len = match inst.op {
            Op::Evm(MLOAD | MSTORE) => U256::from(32),
            Op::Evm(MSTORE8) => U256::ONE,
            Op::Expand => facts.at(function, inst.args[1], position).constant()?,
            _ => return None,
        };
        let offset = inst.args[0];
        let len = u64::try_from(len).ok().filter(|len| (1..MEMORY_LIMIT).contains(len))?;
        let end = |start: U256| start.saturating_to::<u64>().saturating_add(len);
        let (base, addend) = facts.split(function, offset);
        let small = addend.wrapping_to::<u64>() as i64;
        let is_small = addend.bit_len() <= 32 || (!addend).bit_len() <= 32;
        Some(Self {
            least_end: end(facts.at(function, offset, position + 1).min()),
            greatest_end: end(facts.at(function, offset, position).max()),
            end: base.filter(|_| is_small).map(|base| (base, small + len as i64)),
        })
    }

    /// The size of a memory that just covers it, if that is known and starts ready.
    fn exact_size(&self) -> Option<u64> {
        let is_known = self.least_end == self.greatest_end && self.least_end <= INITIAL_MEMORY as u64;
        is_known.then(|| self.least_end.next_multiple_of(32))
    }

    /// Grows `size` over the range, and returns whether that leaves nothing to test at run time.
    fn is_in_bounds(&self, size: &mut Size, out: &mut Output, inst: &Inst) -> bool {
        // An offset below another is only in bounds if it has not wrapped to get there.
        let is_covered =
            self.greatest_end < u64::MAX && self.end.is_some_and(|(base, end)| size.reaches(base, end));
        if self.greatest_end <= size.least || is_covered {
            return true;
        }
        let (old, new) = (size.least, self.least_end.min(MEMORY_LIMIT).next_multiple_of(32));
        size.least = old.max(new);
        if size.is_exact && self.exact_size().is_some() {
            out.grow(inst, old, new);
            return true;
        }
        if size.ends.len() == MAX_ENDS {
            size.ends.remove(0);
        }
        size.ends.extend(self.end);
        false
    }
}
