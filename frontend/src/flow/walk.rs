//! Running straight-line code on a stack of what is known.

use evm2llvm_runtime::abi::STACK_LIMIT;
use evm2llvm_runtime::{Status, U256};
use smallvec::SmallVec;

use super::Slot;
use super::hints::Hints;
use crate::code::{Action, Code, Instruction, Pc};
use crate::evaluate::evaluate;
use crate::opcode::{self, DUP1, EXP, ISZERO, JUMP, JUMPDEST, JUMPI, MLOAD, MSTORE, PC, PUSH1, PUSH32};

/// Long blocks are cut, so that no one node is beyond the budget.
const MAX_NODE_INSTRUCTIONS: usize = 1000;
const MAX_LABELS_IN_MEMORY: usize = 8;
const MAX_COUNTER_TURNS: u32 = 96;

/// What is known of a slot within a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    Slot(Slot),
    /// A constant that is forgotten when the node ends.
    Number(U256),
    /// A constant that becomes a label if something is added to it that gives a JUMPDEST.
    Here(U256),
}

const UNKNOWN: Known = Known::Slot(Slot::Unknown);

impl Known {
    pub fn constant(self) -> Option<U256> {
        match self {
            Self::Number(number) | Self::Here(number) => Some(number),
            Self::Slot(Slot::Label(pc)) => Some(U256::from(pc)),
            Self::Slot(_) => None,
        }
    }

    /// Whether it is nonzero, if that is known.
    pub fn truth(self) -> Option<bool> {
        if let Self::Slot(Slot::Flag(truth)) = self {
            Some(truth)
        } else {
            self.constant().map(|word| !word.is_zero())
        }
    }

    fn slot(self) -> Slot {
        match self {
            Self::Slot(Slot::Flag(_)) | Self::Number(_) | Self::Here(_) => Slot::Unknown,
            Self::Slot(slot) => slot,
        }
    }
}

/// The state that tells one copy of a block from another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context {
    pub stack: Vec<Slot>,
    /// Labels last seen stored at these addresses, where older Vyper keeps its return addresses.
    pub memory: Vec<(u32, Pc)>,
    pub counter: Option<Counter>,
}

/// A word of memory whose value is certain, and that a loop moves by 32 at a time. Older Vyper pushes and
/// pops its variables in such loops, so the stack's height is known only if the count is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counter {
    address: u32,
    count: u32,
    turns: u32,
}

impl Context {
    pub fn of(stack: Vec<Slot>) -> Self {
        Self { stack, ..Self::default() }
    }
}

/// Why a walk stopped at its last instruction.
pub enum Stop {
    /// It starts the next node.
    Boundary,
    /// It is a JUMP to this target, and has been run.
    Jump(Known),
    /// It is a JUMPI to this target on this condition, and has been run.
    Branch(Known, Known),
    Finish,
    Halt(Status),
    /// Only the interpreter can tell what it does. It has not been run.
    Unknown,
}

pub struct Walk {
    stack: Vec<Known>,
    memory: Vec<(u32, Pc)>,
    counter: Option<Counter>,
    /// It is forgotten by the first node that does more than jump and has no use for it.
    used_counter: bool,
    /// The opcodes before the last, latest first.
    history: [u8; 3],
    pub last: Instruction,
    pub steps: u32,
    pub weight: u32,
    pub max_height: usize,
    /// The fewest slots at the bottom that no instruction looked at.
    pub untouched: usize,
    pub reaches_host: bool,
    /// The return address was an operand of something other than a jump's target.
    pub uses_return: bool,
    /// Labels that were operands of something other than a jump.
    pub escaped: Vec<Pc>,
}

impl Walk {
    /// Runs one node's instructions.
    pub fn run(code: &Code<'_>, hints: &Hints, pc: Pc, context: &Context) -> (Self, Stop) {
        let mut walk = Self {
            stack: context.stack.iter().copied().map(Known::Slot).collect(),
            memory: context.memory.clone(),
            counter: context.counter,
            used_counter: false,
            history: [0; 3],
            last: code.at(pc),
            steps: 0,
            weight: 0,
            max_height: context.stack.len(),
            untouched: context.stack.len(),
            reaches_host: false,
            uses_return: false,
            escaped: Vec::new(),
        };
        loop {
            if let Some(stop) = walk.step(code, hints) {
                return (walk, stop);
            }
            walk.history = [walk.last.opcode, walk.history[0], walk.history[1]];
            walk.last = code.at(walk.last.next);
            if code.is_jumpdest(walk.last.pc) || walk.steps as usize == MAX_NODE_INSTRUCTIONS {
                return (walk, Stop::Boundary);
            }
        }
    }

    pub fn context(&self) -> Context {
        let stack = self.stack.iter().map(|known| known.slot()).collect();
        Context {
            stack,
            memory: self.memory.clone(),
            counter: self
                .counter
                .filter(|_| self.used_counter || (self.steps <= 2 && self.last.opcode == JUMP)),
        }
    }

    /// The context in which the node at `pc` starts. `is_taken` tells the side, if this one ends in a branch.
    pub fn context_at(&self, code: &Code<'_>, pc: Pc, is_taken: Option<bool>) -> Context {
        let learnt = match self.history {
            [PUSH1..=PUSH32, DUP1, _] => is_taken,
            [PUSH1..=PUSH32, ISZERO, DUP1] => is_taken.map(|is_taken| !is_taken),
            _ => None,
        };
        let mut context = self.context();
        if let Some(top @ Slot::Unknown) = context.stack.last_mut()
            && let Some(truth) = learnt.or(self.stack.last().and_then(|known| known.truth()))
            && branches_on_top(code, pc)
        {
            *top = Slot::Flag(truth);
        }
        context
    }

    fn step(&mut self, code: &Code<'_>, hints: &Hints) -> Option<Stop> {
        let instruction = self.last;
        let (inputs, outputs) = instruction.arity();
        self.steps += 1;
        if matches!(instruction.opcode, JUMP | JUMPI)
            && self
                .stack
                .last()
                .and_then(|top| top.constant())
                .is_some_and(|target| code.is_in_trailer(target))
        {
            return Some(Stop::Unknown);
        }
        let Some(below) = self.stack.len().checked_sub(inputs) else {
            return Some(Stop::Halt(Status::StackUnderflow));
        };
        if below + outputs > STACK_LIMIT {
            return Some(Stop::Halt(Status::StackOverflow));
        }
        self.untouched = self.untouched.min(below);
        self.max_height = self.max_height.max(below + outputs);
        match instruction.action {
            Action::Invalid => return Some(Stop::Halt(Status::InvalidOpcode)),
            Action::Unknown => return Some(Stop::Unknown),
            Action::PushVarying => {
                self.weight += 8;
                self.stack.push(UNKNOWN);
            }
            Action::Shuffle(shuffle) => shuffle.apply(&mut self.stack),
            Action::Push(number) if instruction.opcode == PC => self.stack.push(Known::Here(number)),
            Action::Push(number) => self.stack.push(match code.destination(number) {
                Some(pc) if hints.pushes_labels(instruction.opcode) => Known::Slot(Slot::Label(pc)),
                _ => Known::Number(number),
            }),
            Action::Operate => {
                let operands: SmallVec<[Known; 7]> = self.stack.drain(below..).rev().collect();
                return self.operate(code, instruction.opcode, &operands, outputs);
            }
        }
        None
    }

    fn operate(&mut self, code: &Code<'_>, opcode: u8, operands: &[Known], outputs: usize) -> Option<Stop> {
        let row = opcode::row(opcode);
        let data = if matches!(opcode, JUMP | JUMPI) { &operands[1..] } else { operands };
        self.uses_return |= data.contains(&Known::Slot(Slot::Return));
        self.reaches_host |= row.effect == opcode::Effect::Host;
        let result = self.result(code, opcode, operands);
        // Anything else that writes memory could write the count.
        if opcode == opcode::MSTORE8 || !row.ranges.is_empty() {
            self.counter = None;
        }
        if result.constant().is_none() {
            self.weight += row.weight;
            // A label is stored as it is, or packed into a word first.
            let stored = if opcode == MSTORE { &data[1..] } else { data };
            if matches!(opcode, MSTORE | opcode::SSTORE | opcode::OR) {
                self.escaped.extend(stored.iter().filter_map(|known| match known {
                    Known::Slot(Slot::Label(pc)) => Some(*pc),
                    _ => None,
                }));
            }
        }
        match opcode {
            JUMP => return Some(Stop::Jump(operands[0])),
            JUMPI => return Some(Stop::Branch(operands[0], operands[1])),
            _ if opcode::ends_frame(opcode) => return Some(Stop::Finish),
            MSTORE => self.store(code, operands[0], operands[1]),
            _ => self.stack.extend((outputs == 1).then_some(result)),
        }
        None
    }

    fn result(&mut self, code: &Code<'_>, opcode: u8, operands: &[Known]) -> Known {
        if let (ISZERO, Some(truth)) = (opcode, operands.first().and_then(|known| known.truth())) {
            return Known::Number(U256::from(!truth));
        }
        let constants: Option<SmallVec<[U256; 7]>> = operands.iter().map(|known| known.constant()).collect();
        let Some(constants) = constants else { return UNKNOWN };
        if opcode == MLOAD {
            if let Some(counter) = self.counter.filter(|counter| U256::from(counter.address) == constants[0])
            {
                self.used_counter = true;
                return Known::Number(U256::from(counter.count));
            }
            let stored = self.memory.iter().find(|&&(address, _)| U256::from(address) == constants[0]);
            return stored.map_or(UNKNOWN, |&(_, pc)| Known::Slot(Slot::Guess(pc)));
        }
        // A long power takes too long to be worked out on every walk.
        let is_quick = opcode != EXP || constants[1].bit_len() <= 16;
        let Some(number) = is_quick.then(|| evaluate(opcode, &constants)).flatten() else { return UNKNOWN };
        let from_code = |known: &Known| matches!(known, Known::Here(_)) || known.slot() != Slot::Unknown;
        match code.destination(number) {
            Some(pc) if operands.iter().any(from_code) => Known::Slot(Slot::Label(pc)),
            _ => Known::Number(number),
        }
    }

    fn store(&mut self, code: &Code<'_>, address: Known, value: Known) {
        let small = |known: Known| known.constant().and_then(|word| u32::try_from(word).ok());
        let old = self.counter.take();
        let Some(address) = small(address) else { return };
        let moved = |count: u32| match old {
            Some(old) if old.address == address && old.count.abs_diff(count) == 32 => Some(old.turns + 1),
            _ => (count.is_multiple_of(32) && starts_counting(code, self.last.next, address)).then_some(0),
        };
        if let Some((count, turns @ ..MAX_COUNTER_TURNS)) =
            small(value).and_then(|count| Some((count, moved(count)?)))
        {
            (self.counter, self.used_counter) = (Some(Counter { address, count, turns }), true);
        } else {
            self.counter = old.filter(|old| old.address.abs_diff(address) >= 32);
        }
        self.memory.retain(|&(other, _)| other != address);
        // Such a return address follows a JUMP. Other numbers that look like labels mostly do not.
        if let Known::Slot(Slot::Label(pc) | Slot::Guess(pc)) = value
            && pc > 0
            && code.bytes[pc as usize - 1] == JUMP
            && address >= 0x80
            && self.memory.len() < MAX_LABELS_IN_MEMORY
        {
            self.memory.push((address, pc));
            self.memory.sort_unstable();
        }
    }
}

/// Whether the code at `pc` does nothing but branch on the top of the stack.
fn branches_on_top(code: &Code<'_>, pc: Pc) -> bool {
    let opcodes: SmallVec<[u8; 6]> =
        code.instructions_from(pc).take(6).map(|instruction| instruction.opcode).collect();
    let first = opcodes.iter().position(|opcode| ![JUMPDEST, DUP1, ISZERO].contains(opcode));
    first.is_some_and(|first| matches!(opcodes[first..], [PUSH1..=PUSH32, JUMPI, ..]))
}

/// Whether a loop may start at `pc` by loading the word at `address`.
fn starts_counting(code: &Code<'_>, pc: Pc, address: u32) -> bool {
    let start: SmallVec<[Instruction; 4]> = code.instructions_from(pc).take(4).collect();
    let loads =
        |pair: &[Instruction]| pair[0].action == Action::Push(U256::from(address)) && pair[1].opcode == MLOAD;
    code.is_jumpdest(pc) && start.windows(2).any(loads)
}
