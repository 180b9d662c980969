//! Splits the counted instructions into contract code and host, as control passes between them.

use std::{
    iter::Sum,
    ops::{AddAssign, SubAssign},
};

use revm::bytecode::opcode as op;
use serde::{Deserialize, Serialize};

use super::{Image, Role};

/// The instructions of one or more transactions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub total: u64,
    /// The part of `total` spent on contract code.
    pub code: u64,
    /// Opcodes run by the generated interpreter, or in the baseline by revm's.
    pub interpreted_opcodes: u64,
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |a, b| Self {
            total: a.total + b.total,
            code: a.code + b.code,
            interpreted_opcodes: a.interpreted_opcodes + b.interpreted_opcodes,
        })
    }
}

/// A count, by which side it falls on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    pub code: u64,
    pub host: u64,
}

impl Split {
    pub fn total(self) -> u64 {
        self.code + self.host
    }

    #[inline(always)]
    fn add(&mut self, in_code: bool, count: u64) {
        *(if in_code { &mut self.code } else { &mut self.host }) += count;
    }
}

impl AddAssign for Split {
    fn add_assign(&mut self, other: Self) {
        self.code += other.code;
        self.host += other.host;
    }
}

impl SubAssign for Split {
    fn sub_assign(&mut self, other: Self) {
        self.code -= other.code;
        self.host -= other.host;
    }
}

/// How often a straight run of instructions was executed while counting. Runs may overlap.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct BlockProfile {
    pub address: u64,
    pub instructions: u32,
    pub hits: Split,
    /// If the run belongs to an opcode, the instructions of the routines, helpers and hooks that followed.
    pub callees: Split,
}

impl BlockProfile {
    /// The instructions executed in the run itself.
    pub fn own(&self) -> Split {
        let length = u64::from(self.instructions);
        Split { code: self.hits.code * length, host: self.hits.host * length }
    }

    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        (self.address..).step_by(4).take(self.instructions as usize)
    }
}

/// What entering a block does to the count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Event {
    None,
    /// Generated code of one opcode, which starts this many interpreted opcodes.
    Opcode(u8),
    Routine,
    Hook,
    CodeFunction,
    RevmHandler {
        is_code: bool,
    },
    /// Where a code function or one of revm's handlers returns to the host.
    Return,
}

/// A block's part of the meter.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tally {
    event: Event,
    pub profile: BlockProfile,
}

impl Tally {
    pub fn new(image: &Image, address: u64, instructions: u32) -> Self {
        let event = image.function_at(address).map_or(Event::None, |function| match function.role {
            Role::Contract | Role::Interpreter => Event::Opcode(image.steps_at(address) as u8),
            Role::Routine if image.steps_at(address) > 0 => Event::Opcode(image.steps_at(address) as u8),
            Role::Routine => Event::Routine,
            _ if function.address != address => Event::None,
            Role::Helper => Event::None,
            Role::Hook => Event::Hook,
            Role::CodeFunction => Event::CodeFunction,
            Role::RevmHandler(opcode) => Event::RevmHandler { is_code: !is_host_opcode(opcode) },
        });
        Self { event, profile: BlockProfile { address, instructions, ..BlockProfile::default() } }
    }

    pub fn mark_as_return(&mut self) {
        if self.event == Event::None {
            self.event = Event::Return;
        }
    }

    /// Takes the profile, and forgets what one job taught, so that the next is counted on its own.
    pub fn reset(&mut self) -> BlockProfile {
        let profile = self.profile;
        (self.profile.hits, self.profile.callees) = Default::default();
        if self.event == Event::Return {
            self.event = Event::None;
        }
        profile
    }
}

/// The opcodes whose handlers in revm are not contract code.
fn is_host_opcode(opcode: u8) -> bool {
    matches!(opcode, op::SLOAD | op::SSTORE | op::TLOAD | op::TSTORE | op::LOG0..=op::LOG4)
        || matches!(opcode, op::BALANCE | op::SELFBALANCE | op::BLOCKHASH | op::SELFDESTRUCT)
        || matches!(opcode, op::EXTCODESIZE | op::EXTCODEHASH | op::EXTCODECOPY)
        || matches!(
            opcode,
            op::CALL | op::CALLCODE | op::DELEGATECALL | op::STATICCALL | op::CREATE | op::CREATE2
        )
}

#[derive(Debug, Default)]
pub(super) struct Meter {
    pub counting: bool,
    in_code: bool,
    /// The block of the opcode that is running.
    owner: Option<usize>,
    instructions: Split,
    interpreted_opcodes: u64,
    /// The host's count when a handler of revm's last returned.
    returned_at: Option<u64>,
    /// The fewest instructions seen between two of revm's handlers: its dispatch loop, which is inlined
    /// into the host and so has no symbol.
    dispatch_cost: Option<u64>,
    transactions: Vec<Counts>,
}

impl Meter {
    /// Counts one execution of a block. Returns whether the block's return address leads back to the host.
    #[inline(always)]
    pub fn enter<B: AsMut<Tally>>(&mut self, blocks: &mut [B], index: usize) -> bool {
        let tally = blocks[index].as_mut();
        let mut called_by_host = false;
        match tally.event {
            Event::None => {}
            Event::Opcode(steps) => {
                (self.in_code, self.owner) = (true, Some(index));
                self.interpreted_opcodes += u64::from(steps);
            }
            Event::Routine => self.in_code = true,
            Event::Hook => self.in_code = false,
            Event::CodeFunction => called_by_host = !std::mem::replace(&mut self.in_code, true),
            // One handler may call another.
            Event::RevmHandler { .. } if self.owner.is_some() => {}
            Event::RevmHandler { is_code } => {
                if let Some(returned_at) = self.returned_at {
                    let gap = self.instructions.host - returned_at;
                    self.dispatch_cost = Some(self.dispatch_cost.map_or(gap, |cost| cost.min(gap)));
                }
                (self.in_code, self.owner, called_by_host) = (is_code, Some(index), true);
                self.interpreted_opcodes += 1;
            }
            Event::Return => {
                (self.in_code, self.owner, self.returned_at) = (false, None, Some(self.instructions.host))
            }
        }
        let length = u64::from(tally.profile.instructions);
        tally.profile.hits.add(self.in_code, 1);
        self.instructions.add(self.in_code, length);
        if let Some(owner) = self.owner.filter(|&owner| owner != index) {
            blocks[owner].as_mut().profile.callees.add(self.in_code, length);
        }
        called_by_host
    }

    pub fn stop(&mut self) {
        let Self { instructions, interpreted_opcodes, dispatch_cost, mut transactions, .. } =
            std::mem::take(self);
        transactions.push(Counts {
            total: instructions.total(),
            code: instructions.code,
            interpreted_opcodes,
        });
        *self = Self { dispatch_cost, transactions, ..Self::default() };
    }

    /// Each transaction's counts, and the cost of revm's dispatch loop.
    pub fn finish(mut self) -> (Vec<Counts>, u64) {
        let dispatch_cost = self.dispatch_cost.unwrap_or(0);
        for counts in &mut self.transactions {
            counts.code += dispatch_cost * counts.interpreted_opcodes;
        }
        (self.transactions, dispatch_cost)
    }
}
