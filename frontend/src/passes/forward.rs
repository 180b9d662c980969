//! Reuses words that are known to be in memory or storage, and hashes that were already taken.
//!
//! Every store still happens, unless it writes what is there, so memory is exact at any exit. A word is
//! forgotten at a write that is not proven to miss it. A load that goes is of a range that was paid for,
//! or of a slot that is warm, so no gas and no read of the state changes.

use cranelift_entity::SecondaryMap;
use evm2llvm_runtime::U256;

use super::Context;
use super::tidy::Aliases;
use crate::facts::Facts;
use crate::ir::{Block, Function, Inst, Op, Value};
use crate::opcode::{self, *};

/// The most things remembered at once.
const MAX_KNOWN: usize = 24;
/// A loop of more blocks than this is taken to overwrite everything.
const MAX_LOOP_BLOCKS: usize = 300;

/// A word as a value plus a constant.
type Sum = (Option<Value>, U256);

/// A range of memory.
#[derive(Clone, Copy, Debug)]
struct Span {
    start: Sum,
    /// The most that its length can be.
    len: u64,
    /// It lies within `floor..ceiling`.
    floor: u64,
    ceiling: u64,
}

impl Span {
    fn may_overlap(&self, other: &Self) -> bool {
        let is_before = |a: &Self, b: &Self| {
            let distance = b.start.1.wrapping_sub(a.start.1);
            a.ceiling <= b.floor
                || (a.start.0 == b.start.0 && !distance.bit(255) && distance >= U256::from(a.len))
        };
        !(is_before(self, other) || is_before(other, self))
    }
}

#[derive(Clone, Copy, Debug)]
enum Place {
    Word(Span),
    Slot(Sum),
    Hash(Value, Value),
    ReturnSize,
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Word(a), Self::Word(b)) => a.start == b.start,
            (Self::Slot(a), Self::Slot(b)) => a == b,
            (Self::Hash(a, b), Self::Hash(c, d)) => (a, b) == (c, d),
            (Self::ReturnSize, Self::ReturnSize) => true,
            _ => false,
        }
    }
}

/// What an instruction may overwrite.
#[derive(Clone, Copy)]
enum Write {
    Memory(Span),
    Slot(Sum),
    /// A call that cannot change storage.
    ReturnData,
    /// Any other call, or a creation.
    AnySlot,
    Anything,
}

impl Write {
    fn may_change(&self, place: &Place) -> bool {
        match (self, place) {
            (_, Place::Hash(..)) => false,
            (Self::Memory(written), Place::Word(word)) => written.may_overlap(word),
            (Self::Slot(written), Place::Slot(key)) => written.0 != key.0 || written.1 == key.1,
            (Self::ReturnData | Self::AnySlot, Place::ReturnSize) => true,
            (Self::AnySlot, Place::Slot(_)) | (Self::Anything, _) => true,
            _ => false,
        }
    }
}

/// Oldest first.
#[derive(Clone, Default)]
struct Known(Vec<(Place, Value)>);

impl Known {
    fn get(&self, place: Place) -> Option<Value> {
        self.0.iter().find(|known| known.0 == place).map(|known| known.1)
    }

    fn insert(&mut self, place: Place, value: Value) {
        if self.0.len() == MAX_KNOWN {
            self.0.remove(0);
        }
        self.0.push((place, value));
    }

    fn forget(&mut self, write: Write) {
        self.0.retain(|(place, _)| !write.may_change(place));
    }

    /// Keeps what is known on another path too.
    fn intersect(&mut self, other: &Self) {
        self.0.retain_mut(|known| {
            let same = other.0.iter().find(|other| *other == known);
            if let (Place::Word(own), Some((Place::Word(other), _))) = (&mut known.0, same) {
                (own.floor, own.ceiling) = (own.floor.min(other.floor), own.ceiling.max(other.ceiling));
            }
            same.is_some()
        });
    }
}

pub fn run(function: &mut Function, context: &Context<'_>) {
    let facts = Facts::new(function);
    let mut pass =
        Forwarder { function, facts: &facts, aliases: Aliases::default(), writes: SecondaryMap::new() };
    for &block in &facts.order.blocks {
        let insts = (facts.order.start[block]..).zip(&pass.function.blocks[block].insts);
        pass.writes[block] =
            insts.flat_map(|(position, inst)| pass.writes_of(inst, position)).flatten().collect();
    }
    let mut at_end: SecondaryMap<Block, Known> = SecondaryMap::new();
    for &block in &facts.order.blocks {
        let mut known = pass.known_at_start(block, &at_end);
        if context.is_root && block == Function::ENTRY {
            // Tight code uses it as a cheap zero.
            known.insert(Place::ReturnSize, pass.function.constant(U256::ZERO));
        }
        let mut kept = Vec::new();
        for (position, mut inst) in
            (facts.order.start[block]..).zip(std::mem::take(&mut pass.function.blocks[block].insts))
        {
            pass.aliases.apply(&mut inst.args);
            match pass.instruction(&inst, position, &mut known) {
                None => kept.push(inst),
                Some(_) if inst.results.is_empty() => kept.extend(context.checked.then_some(inst)),
                Some(same) => {
                    pass.aliases.set(inst.results[0], same);
                    kept.extend(
                        context.checked.then(|| super::assert_same(inst, same)).into_iter().flatten(),
                    );
                }
            }
        }
        pass.function.blocks[block].insts = kept;
        at_end[block] = known;
    }
}

struct Forwarder<'a> {
    function: &'a mut Function,
    facts: &'a Facts,
    aliases: Aliases,
    writes: SecondaryMap<Block, Vec<Write>>,
}

impl Forwarder<'_> {
    fn sum(&self, value: Value) -> Sum {
        let (base, offset) = self.facts.split(self.function, value);
        let Some(base) = base.map(|base| self.aliases.resolve(base)) else { return (None, offset) };
        let (base, more) = self.facts.split(self.function, base);
        (base.map(|base| self.aliases.resolve(base)), offset.wrapping_add(more))
    }

    /// The range at `offset` that the instruction at `position` uses, if it does not halt.
    fn span(&self, offset: Value, len: u64, position: u32) -> Span {
        let start = self.sum(offset);
        let fact = self.facts.at(self.function, offset, position + 1);
        let (low, high) = if start.0.is_none() { (start.1, start.1) } else { (fact.min(), fact.max()) };
        Span {
            start,
            len,
            floor: low.saturating_to(),
            ceiling: high.saturating_to::<u64>().saturating_add(len),
        }
    }

    fn writes_of(&self, inst: &Inst, position: u32) -> [Option<Write>; 2] {
        let Some(opcode) = inst.op.opcode() else {
            return [matches!(inst.op, Op::Call { .. }).then_some(Write::Anything), None];
        };
        let greatest =
            |len: usize| self.facts.at(self.function, inst.args[len], position).max().saturating_to();
        let memory = opcode::written(opcode, greatest)
            .map(|(offset, len)| Write::Memory(self.span(inst.args[offset], len, position)));
        let other = match opcode {
            STATICCALL => Some(Write::ReturnData),
            CALL | CALLCODE | DELEGATECALL | CREATE | CREATE2 => Some(Write::AnySlot),
            SSTORE => Some(Write::Slot(self.sum(inst.args[0]))),
            _ => None,
        };
        [memory, other]
    }

    fn known_at_start(&self, block: Block, at_end: &SecondaryMap<Block, Known>) -> Known {
        let order = &self.facts.order;
        let (back, forward): (Vec<Block>, Vec<Block>) =
            order.predecessors[block].iter().partition(|&&from| order.is_back_edge(from, block));
        let mut known = forward.first().map(|&first| at_end[first].clone()).unwrap_or_default();
        forward.iter().skip(1).for_each(|&from| known.intersect(&at_end[from]));
        if !back.is_empty() {
            let Some(body) = self.loop_body(block, back) else { return Known::default() };
            body.iter().flat_map(|&block| &self.writes[block]).for_each(|&write| known.forget(write));
        }
        known
    }

    /// The blocks of the loop that `latches` close, unless it is large or has another way in.
    fn loop_body(&self, header: Block, mut latches: Vec<Block>) -> Option<Vec<Block>> {
        let mut body = vec![header];
        while let Some(block) = latches.pop() {
            if body.len() == MAX_LOOP_BLOCKS || !self.facts.order.dominates(header, block) {
                return None;
            }
            if !body.contains(&block) {
                body.push(block);
                latches.extend(&self.facts.order.predecessors[block]);
            }
        }
        Some(body)
    }

    /// Updates what is known, and returns the value that makes this instruction needless, if there is one.
    fn instruction(&self, inst: &Inst, position: u32, known: &mut Known) -> Option<Value> {
        let word = || Place::Word(self.span(inst.args[0], 32, position));
        let subject = match inst.op.opcode() {
            Some(MLOAD) => Some((word(), inst.results[0])),
            Some(MSTORE) => Some((word(), inst.args[1])),
            Some(SLOAD) => Some((Place::Slot(self.sum(inst.args[0])), inst.results[0])),
            Some(SSTORE) => Some((Place::Slot(self.sum(inst.args[0])), inst.args[1])),
            Some(RETURNDATASIZE) => Some((Place::ReturnSize, inst.results[0])),
            Some(KECCAK256) => self.hashed_pair(inst, position, known).map(|pair| (pair, inst.results[0])),
            _ => None,
        };
        if let Some((place, value)) = subject
            && let Some(old) = known.get(place)
            && (!inst.results.is_empty() || (old == value && inst.op.opcode() == Some(MSTORE)))
        {
            return Some(old);
        }
        self.writes_of(inst, position).into_iter().flatten().for_each(|write| known.forget(write));
        if let Some((place, value)) = subject {
            known.insert(place, value);
        }
        None
    }

    fn hashed_pair(&self, inst: &Inst, position: u32, known: &Known) -> Option<Place> {
        let first = self.span(inst.args[0], 32, position);
        let second = Span { start: (first.start.0, first.start.1.wrapping_add(U256::from(32))), ..first };
        let is_pair = self.function.as_constant(inst.args[1]) == Some(U256::from(64));
        is_pair.then_some(Place::Hash(known.get(Place::Word(first))?, known.get(Place::Word(second))?))
    }
}
