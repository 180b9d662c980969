//! What each opcode takes, gives, costs and touches. Names, stack effects and gas come from revm.

pub use revm::bytecode::opcode::*;
use revm::context_interface::cfg::{GasId, GasParams};
use revm::interpreter::instructions::{GasTable, gas_table_spec};
use revm::primitives::hardfork::SpecId;

use crate::Fork;

/// What an opcode does besides giving a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Its result follows from its operands and from what is fixed for the frame.
    Pure,
    /// Reads something that changes within the frame.
    Reads,
    /// Changes memory or the gas left, or may halt.
    Writes,
    /// Is seen outside the frame, so that it needs the exact gas and nothing moves across it.
    Host,
}

/// The positions of an offset and a length among an opcode's operands.
pub type MemoryRange = (usize, usize);

/// An opcode's row.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub first_fork: SpecId,
    pub effect: Effect,
    /// The ranges over which memory grows first. MLOAD and MSTORE grow it themselves.
    pub ranges: &'static [MemoryRange],
    /// The gas for each word in the first range.
    pub word_gas: u8,
    /// Roughly how many instructions it compiles to, for budgets.
    pub weight: u32,
}

pub const fn row(opcode: u8) -> Row {
    use Effect::{Host, Pure, Reads, Writes};
    use SpecId::*;
    let (first_fork, effect, ranges, word_gas, weight): (_, _, &[MemoryRange], _, _) = match opcode {
        ADD | SUB | LT | GT | SLT | SGT => (FRONTIER, Pure, &[], 0, 8),
        MUL => (FRONTIER, Pure, &[], 0, 30),
        DIV | SDIV | MOD | SMOD | ADDMOD | MULMOD | SIGNEXTEND | BYTE => (FRONTIER, Pure, &[], 0, 20),
        EXP => (FRONTIER, Writes, &[], 0, 12),
        EQ | AND | OR | XOR | NOT => (FRONTIER, Pure, &[], 0, 3),
        SHL | SHR | SAR => (PETERSBURG, Pure, &[], 0, 8),
        CLZ => (OSAKA, Pure, &[], 0, 10),
        KECCAK256 => (FRONTIER, Reads, &[(0, 1)], 6, 15),
        ADDRESS | ORIGIN | CALLER | CALLVALUE | CALLDATASIZE | CODESIZE | GASPRICE => {
            (FRONTIER, Pure, &[], 0, 3)
        }
        COINBASE | TIMESTAMP | NUMBER | DIFFICULTY | GASLIMIT => (FRONTIER, Pure, &[], 0, 3),
        CHAINID => (ISTANBUL, Pure, &[], 0, 3),
        BASEFEE => (LONDON, Pure, &[], 0, 3),
        BLOBBASEFEE => (CANCUN, Pure, &[], 0, 3),
        SLOTNUM => (AMSTERDAM, Pure, &[], 0, 3),
        CALLDATALOAD => (FRONTIER, Pure, &[], 0, 12),
        CALLDATACOPY | CODECOPY => (FRONTIER, Writes, &[(0, 2)], 3, 20),
        RETURNDATASIZE => (BYZANTIUM, Reads, &[], 0, 1),
        RETURNDATACOPY => (BYZANTIUM, Writes, &[(0, 2)], 3, 20),
        MCOPY => (CANCUN, Writes, &[(0, 2), (1, 2)], 3, 25),
        MLOAD | MSTORE | MSTORE8 => (FRONTIER, Writes, &[], 0, 10),
        MSIZE | GAS => (FRONTIER, Reads, &[], 0, 2),
        BALANCE | EXTCODESIZE | BLOCKHASH | SLOAD | SSTORE | SELFDESTRUCT => (FRONTIER, Host, &[], 0, 20),
        EXTCODECOPY => (FRONTIER, Host, &[(1, 3)], 3, 30),
        EXTCODEHASH => (PETERSBURG, Host, &[], 0, 20),
        SELFBALANCE => (ISTANBUL, Host, &[], 0, 12),
        BLOBHASH | TLOAD | TSTORE => (CANCUN, Host, &[], 0, 20),
        LOG0..=LOG4 => (FRONTIER, Host, &[(0, 1)], 0, 30),
        CREATE => (FRONTIER, Host, &[(1, 2)], 0, 30),
        CREATE2 => (PETERSBURG, Host, &[(1, 2)], 0, 30),
        CALL | CALLCODE => (FRONTIER, Host, &[(3, 4), (5, 6)], 0, 45),
        DELEGATECALL => (HOMESTEAD, Host, &[(2, 3), (4, 5)], 0, 45),
        STATICCALL => (BYZANTIUM, Host, &[(2, 3), (4, 5)], 0, 45),
        RETURN => (FRONTIER, Writes, &[(0, 1)], 0, 12),
        REVERT => (BYZANTIUM, Writes, &[(0, 1)], 0, 12),
        STOP | JUMPI => (FRONTIER, Writes, &[], 0, 4),
        PUSH0 => (SHANGHAI, Pure, &[], 0, 0),
        DUPN | SWAPN | EXCHANGE => (AMSTERDAM, Pure, &[], 0, 0),
        _ => (FRONTIER, Pure, &[], 0, 0),
    };
    Row { first_fork, effect, ranges, word_gas, weight }
}

/// The position of the offset at which an opcode writes memory, and the most bytes that it writes.
/// `greatest` gives the most that the operand at a position can be.
pub fn written(opcode: u8, greatest: impl FnOnce(usize) -> u64) -> Option<(usize, u64)> {
    let (offset, len) = match opcode {
        MSTORE => return Some((0, 32)),
        MSTORE8 => return Some((0, 1)),
        CALLDATACOPY | CODECOPY | RETURNDATACOPY | MCOPY | EXTCODECOPY => row(opcode).ranges[0],
        CALL | CALLCODE | DELEGATECALL | STATICCALL => row(opcode).ranges[1],
        _ => return None,
    };
    Some((offset, greatest(len))).filter(|range| range.1 != 0)
}

/// The positions of the lengths of the ranges that an opcode reads or fills at once, each only once.
pub fn moved_lengths(opcode: u8) -> impl Iterator<Item = usize> {
    let count = match opcode {
        RETURN | REVERT => 0,
        MCOPY => 1,
        _ => 2,
    };
    row(opcode).ranges.iter().take(count).map(|&(_, len)| len)
}

pub fn name(opcode: u8) -> &'static str {
    OpCode::new(opcode).map_or("INVALID", OpCode::as_str)
}

/// How many words an opcode pops and pushes. Not for those that only rearrange the stack.
pub fn arity(opcode: u8) -> (usize, usize) {
    OpCode::new(opcode).map_or((0, 0), |opcode| (opcode.inputs().into(), opcode.outputs().into()))
}

/// Whether the opcode is a way for a frame to end without an exceptional halt.
pub const fn ends_frame(opcode: u8) -> bool {
    matches!(opcode, STOP | RETURN | REVERT | SELFDESTRUCT)
}

/// A rearrangement of the stack, whose top is slot 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    Pop,
    Copy(usize),
    /// The shallower slot comes first.
    Swap(usize, usize),
}

impl Shuffle {
    /// The rearrangement for an opcode and the byte after it; `None` for other opcodes, and for a byte
    /// that EIP-8024 forbids.
    pub fn of(opcode: u8, next: u8) -> Option<Self> {
        let single = (next <= 90 || next >= 128).then(|| usize::from(next.wrapping_add(145)));
        let (high, low) = (usize::from((next ^ 143) / 16), usize::from((next ^ 143) % 16));
        match opcode {
            POP => Some(Self::Pop),
            DUP1..=DUP16 => Some(Self::Copy((opcode - DUP1).into())),
            SWAP1..=SWAP16 => Some(Self::Swap(0, usize::from(opcode - SWAP1) + 1)),
            DUPN => single.map(|depth| Self::Copy(depth - 1)),
            SWAPN => single.map(|depth| Self::Swap(0, depth)),
            EXCHANGE if (82..128).contains(&next) => None,
            EXCHANGE if high < low => Some(Self::Swap(high + 1, low + 1)),
            EXCHANGE => Some(Self::Swap(low + 1, 29 - high)),
            _ => None,
        }
    }

    /// How many slots it needs, and how many it leaves in their place.
    pub fn arity(self) -> (usize, usize) {
        match self {
            Self::Pop => (1, 0),
            Self::Copy(slot) => (slot + 1, slot + 2),
            Self::Swap(_, slot) => (slot + 1, slot + 1),
        }
    }

    /// Applies it to a stack that is deep enough, and whose top is last.
    pub fn apply<T: Copy>(self, stack: &mut Vec<T>) {
        let top = stack.len() - 1;
        match self {
            Self::Pop => stack.truncate(top),
            Self::Copy(slot) => stack.push(stack[top - slot]),
            Self::Swap(first, second) => stack.swap(top - first, top - second),
        }
    }
}

/// The opcodes and prices of one fork.
#[derive(Clone, Debug)]
pub struct Schedule {
    fork: Fork,
    gas: GasTable,
    /// The gas for each byte of EXP's exponent.
    pub exponent_byte_gas: u64,
}

impl Schedule {
    pub fn new(fork: Fork) -> Self {
        let exponent_byte_gas = GasParams::new_spec(fork.0).get(GasId::exp_byte_gas());
        Self { fork, gas: gas_table_spec(fork.0), exponent_byte_gas }
    }

    /// The opcode's static gas, or `None` if it halts on this fork.
    pub fn gas(&self, opcode: u8) -> Option<u64> {
        let exists = OpCode::new(opcode).is_some() && opcode != INVALID;
        (exists && self.fork.since(row(opcode).first_fork)).then(|| self.gas[usize::from(opcode)].into())
    }

    /// Whether compiled code for this opcode is the same under both.
    pub fn agrees_on(&self, other: &Self, opcode: u8) -> bool {
        self.gas(opcode) == other.gas(opcode)
            && (opcode != EXP || self.exponent_byte_gas == other.exponent_byte_gas)
    }
}
