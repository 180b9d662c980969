//! Decoding bytecode.

use evm2llvm_runtime::U256;

use crate::opcode::{self, Schedule, Shuffle};
use crate::{Fork, Shape};

pub type Pc = u32;

/// Bytecode, with its jump destinations and the fork that gives it meaning.
pub struct Code<'a> {
    pub bytes: &'a [u8],
    pub schedule: Schedule,
    is_jumpdest: Vec<bool>,
    /// Whether each byte may be another in the code that runs. Empty unless this stands for a family.
    varies: Vec<bool>,
    /// Where the bytes start that may not even be the same instructions.
    trailer: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// PUSH, and the opcodes whose result the code alone fixes.
    Push(U256),
    /// A PUSH whose immediate varies within the family.
    PushVarying,
    Shuffle(Shuffle),
    Operate,
    /// Not an instruction on this fork.
    Invalid,
    /// Lies in the family's trailer, so it could be anything.
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub pc: Pc,
    pub opcode: u8,
    pub action: Action,
    pub gas: u64,
    pub next: Pc,
}

impl Instruction {
    /// How many slots it needs, and how many it leaves in their place.
    pub fn arity(&self) -> (usize, usize) {
        match self.action {
            Action::Push(_) | Action::PushVarying => (0, 1),
            Action::Shuffle(shuffle) => shuffle.arity(),
            Action::Operate => opcode::arity(self.opcode),
            Action::Invalid | Action::Unknown => (0, 0),
        }
    }

    /// Whether the next instruction can follow this one without a jump.
    pub fn falls_through(&self) -> bool {
        self.action != Action::Invalid && self.opcode != opcode::JUMP && !opcode::ends_frame(self.opcode)
    }
}

pub(crate) fn push_len(opcode: u8) -> usize {
    if (opcode::PUSH1..=opcode::PUSH32).contains(&opcode) { usize::from(opcode - opcode::PUSH0) } else { 0 }
}

/// The places where instructions start. Only PUSH hides the bytes after it.
pub(crate) fn starts(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let after = |&pc: &usize| Some(pc + 1 + push_len(*bytes.get(pc)?));
    std::iter::successors(Some(0), after).take_while(|&pc| pc < bytes.len())
}

/// The earliest fork on which every opcode in `bytes` costs and does what it does on `fork`, as far as
/// compiled code can tell.
pub fn equivalent_fork(bytes: &[u8], fork: Fork) -> Fork {
    let mut is_used = [false; 256];
    starts(bytes).for_each(|pc| is_used[usize::from(bytes[pc])] = true);
    let wanted = Schedule::new(fork);
    let agrees = |other: &Fork| {
        let other = Schedule::new(*other);
        (0..=u8::MAX).all(|opcode| !is_used[usize::from(opcode)] || wanted.agrees_on(&other, opcode))
    };
    Fork::all().find(agrees).unwrap_or(fork)
}

impl<'a> Code<'a> {
    pub fn new(bytes: &'a [u8], fork: Fork) -> Self {
        let mut is_jumpdest = vec![false; bytes.len()];
        starts(bytes).for_each(|pc| is_jumpdest[pc] = bytes[pc] == opcode::JUMPDEST);
        Self { bytes, schedule: Schedule::new(fork), is_jumpdest, varies: Vec::new(), trailer: bytes.len() }
    }

    /// The same, standing for every member of the family of this shape, if there is one.
    pub fn of_family(mut self, shape: Option<&Shape>) -> Self {
        if let Some(shape) = shape {
            self.trailer = self.trailer.min(shape.trailer as usize);
            self.is_jumpdest.truncate(self.trailer);
            self.varies = vec![true; self.bytes.len()];
            shape
                .fixed_ranges(self.bytes)
                .into_iter()
                .for_each(|range| self.varies[range.start as usize..range.end as usize].fill(false));
        }
        self
    }

    /// Whether `len` bytes from `start` are the same in all the code that this stands for.
    pub fn is_fixed(&self, start: usize, len: usize) -> bool {
        !self.varies.iter().skip(start).take(len).any(|&varies| varies)
    }

    /// Whether a jump to `word` is valid or not according to the member of the family.
    pub fn is_in_trailer(&self, word: U256) -> bool {
        (self.trailer..self.bytes.len()).contains(&word.saturating_to())
    }

    pub fn is_jumpdest(&self, pc: Pc) -> bool {
        self.is_jumpdest.get(pc as usize) == Some(&true)
    }

    /// The JUMPDEST that a word names, if any.
    pub fn destination(&self, word: U256) -> Option<Pc> {
        Pc::try_from(word).ok().filter(|&pc| self.is_jumpdest(pc))
    }

    /// Code goes on in zeros.
    fn byte(&self, index: usize) -> u8 {
        self.bytes.get(index).copied().unwrap_or(0)
    }

    /// The big-endian number in `len` bytes, at most 32, from `start`.
    pub fn number(&self, start: usize, len: usize) -> U256 {
        let mut bytes = [0; 32];
        (0..len).for_each(|index| bytes[32 - len + index] = self.byte(start.saturating_add(index)));
        U256::from_be_bytes(bytes)
    }

    pub fn at(&self, pc: Pc) -> Instruction {
        let opcode = self.byte(pc as usize);
        let gas = self.schedule.gas(opcode);
        let mut immediate = push_len(opcode);
        let shuffle = || Shuffle::of(opcode, self.byte(pc as usize + 1));
        let action = match opcode {
            _ if self.is_in_trailer(U256::from(pc)) => Action::Unknown,
            _ if gas.is_none() => Action::Invalid,
            opcode::PUSH20 | opcode::PUSH32 if !self.is_fixed(pc as usize + 1, immediate) => {
                Action::PushVarying
            }
            _ if !self.is_fixed(pc as usize + 1, immediate) => Action::Unknown,
            opcode::DUPN | opcode::SWAPN | opcode::EXCHANGE if !self.is_fixed(pc as usize + 1, 1) => {
                Action::Unknown
            }
            opcode::PUSH0..=opcode::PUSH32 => Action::Push(self.number(pc as usize + 1, immediate)),
            opcode::PC => Action::Push(U256::from(pc)),
            opcode::CODESIZE => Action::Push(U256::from(self.bytes.len())),
            opcode::DUPN | opcode::SWAPN | opcode::EXCHANGE => {
                // No valid immediate is a PUSH or a JUMPDEST, so skipping one changes no other start.
                immediate = shuffle().is_some().into();
                shuffle().map_or(Action::Invalid, Action::Shuffle)
            }
            _ => shuffle().map_or(Action::Operate, Action::Shuffle),
        };
        Instruction { pc, opcode, action, gas: gas.unwrap_or(0), next: pc + 1 + immediate as Pc }
    }

    /// Every instruction in order, data included.
    pub fn instructions(&self) -> impl Iterator<Item = Instruction> {
        self.instructions_from(0)
    }

    pub fn instructions_from(&self, pc: Pc) -> impl Iterator<Item = Instruction> {
        std::iter::successors(Some(self.at(pc)), |last| Some(self.at(last.next)))
            .take_while(|instruction| (instruction.pc as usize) < self.bytes.len())
    }
}

/// The hash by which Ethereum knows this code.
pub fn hash(bytes: &[u8]) -> [u8; 32] {
    revm::primitives::keccak256(bytes).0
}
