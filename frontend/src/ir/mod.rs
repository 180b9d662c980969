//! The SSA form of a contract. Every value is a 256-bit word; [facts](crate::facts) say which are narrower.

mod dot;
mod order;
mod print;
mod verify;

use cranelift_entity::{PrimaryMap, entity_impl};
pub use dot::Dot;
use evm2llvm_runtime::abi::SHORT_RANGE;
use evm2llvm_runtime::{Status, U256};
pub use order::Order;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
pub use verify::{BrokenIr, verify};

use crate::code::Pc;
use crate::facts::Fact;
use crate::opcode::{self, Effect};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "b");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "f");

pub type Values = SmallVec<[Value; 3]>;

/// A guard's values must be below this. Sums of a few such still fit 32 bits.
pub const GUARD_LIMIT: u64 = 1 << 27;

/// That one of a guard's arguments is at least `least`, and below [`GUARD_LIMIT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bound {
    pub slot: usize,
    pub least: u64,
    /// The value that it was made for, which names it however the argument is rewritten.
    pub origin: Value,
    /// It is at the top of a loop.
    pub is_in_loop: bool,
}

/// The ranges for which a guard leaves compiled code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Long,
    Vast,
    /// Long, and vast together with the memory that there is.
    MakesMemoryVast,
    /// Vast, and no shorter than memory, so that turning costs no more than reversing it.
    Whole,
}

impl Extent {
    pub const VAST: usize = 8 << 10;

    pub fn least_len(self) -> usize {
        match self {
            Self::Long | Self::MakesMemoryVast => SHORT_RANGE + 1,
            Self::Vast | Self::Whole => Self::VAST,
        }
    }
}

/// What must hold for compiled code to go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    Small(Vec<Bound>),
    /// The EVM stack has room for this many slots above the function's base, and the native stack for a call.
    Room(usize),
    /// The frame's [allowance](evm2llvm_runtime::Memory::allowance) is more than the length in this slot, or
    /// that is not of the given extent.
    Allowance {
        slot: usize,
        extent: Extent,
    },
    /// The frame's [overdraft](evm2llvm_runtime::Order::overdraft) is at most this.
    Overdraft(usize),
    /// The function that was just called has not [left memory forward](Function::may_return_forward).
    BackToFront,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Switch {
    pub cases: Vec<(U256, Block)>,
    pub default: Block,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Op {
    /// An opcode, top operand first, less its static gas and what its [row](opcode::Row) lists.
    Evm(u8),
    /// MLOAD, MSTORE or MSTORE8 where memory is known to be large enough, or CODECOPY from within the code.
    InBounds(u8),
    /// The immediate, of this many bytes, of the PUSH at the instruction's pc in the code at hand.
    Immediate(u8),
    /// Grows memory over an offset and a length.
    Expand,
    /// Sets the size of memory, which is paid for and within the part that starts ready.
    SetMemorySize(u32),
    /// Charges this gas for each word in a length, and checks the gas.
    ChargeWords(u8),
    /// Static gas, until the `gas` pass moves it into [`Inst::gas`].
    Charge(u64),
    /// Halts if the gas has run out.
    CheckGas,
    /// For `a` and `b`, whether `b <= DIV(2^256 - 1, a)` has this truth. Checked multiplication asks that.
    ProductFits(bool),
    /// Unless the condition holds, exits to the instruction's pc. The arguments are the stack, bottom first.
    Guard(Condition),
    /// `base` is added to the frame's stack base during the call.
    Call {
        function: FunctionId,
        base: usize,
    },
    /// Reports the state before this opcode. The arguments are the stack.
    Trace(u8),
    /// In a checking build, two values that a pass took to be the same.
    AssertEqual,

    // Terminators, as are the opcodes that end the frame.
    Jump(Block),
    /// To the first block unless the argument is zero.
    Branch([Block; 2]),
    Switch(Box<Switch>),
    Return,
    Halt(Status),
    /// To the interpreter, at the instruction's pc, with the arguments as its stack. In a function that may
    /// return, the interpreter runs only that far, unless the exit is `last`.
    Exit {
        last: bool,
    },
    /// After a call that never returns.
    Unreachable,
}

impl Op {
    pub fn is_terminator(&self) -> bool {
        match *self {
            Self::Evm(opcode) => opcode::ends_frame(opcode),
            Self::Jump(_) | Self::Branch(_) | Self::Switch(_) | Self::Return | Self::Halt(_) => true,
            Self::Exit { .. } | Self::Unreachable => true,
            _ => false,
        }
    }

    pub fn effect(&self) -> Effect {
        match *self {
            Self::Evm(opcode) => opcode::row(opcode).effect,
            Self::InBounds(opcode::MLOAD) => Effect::Reads,
            Self::ProductFits(_) | Self::Immediate(_) => Effect::Pure,
            Self::Call { .. } | Self::Trace(_) => Effect::Host,
            _ => Effect::Writes,
        }
    }

    /// The opcode that it runs, whether or not in bounds.
    pub fn opcode(&self) -> Option<u8> {
        if let Self::Evm(opcode) | Self::InBounds(opcode) = *self { Some(opcode) } else { None }
    }

    pub fn successors(&self) -> SmallVec<[Block; 2]> {
        match self {
            Self::Jump(block) => SmallVec::from_slice(&[*block]),
            Self::Branch(blocks) => SmallVec::from_slice(blocks),
            Self::Switch(switch) => switch.cases.iter().map(|case| case.1).chain([switch.default]).collect(),
            _ => SmallVec::new(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub pc: Pc,
    pub op: Op,
    pub args: Values,
    pub results: SmallVec<[Value; 1]>,
    /// Static gas to charge first. A guard charges it only when it exits.
    pub gas: u64,
}

impl Inst {
    pub fn new(pc: Pc, op: Op, args: &[Value]) -> Self {
        Self { pc, op, args: args.into(), results: SmallVec::new(), gas: 0 }
    }

    /// Roughly how many machine instructions it becomes.
    pub fn weight(&self) -> u64 {
        match self.op {
            Op::Evm(opcode) | Op::InBounds(opcode) => opcode::row(opcode).weight.into(),
            Op::Charge(_) | Op::Jump(_) => 0,
            _ => 2 + self.args.len() as u64,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub pc: Pc,
    /// It is a side of a branch that a profile has never seen taken.
    pub is_rare: bool,
    pub params: Vec<Value>,
    /// The last is the terminator.
    pub insts: Vec<Inst>,
}

impl BlockData {
    pub fn terminator(&self) -> &Inst {
        self.insts.last().expect("a block has a terminator")
    }

    pub fn terminator_mut(&mut self) -> &mut Inst {
        self.insts.last_mut().expect("a block has a terminator")
    }
}

/// What is known of a function when it is entered.
#[derive(Clone, Debug, Default)]
pub struct EntryFacts {
    pub params: Vec<Fact>,
    pub least_memory: u64,
}

/// The contract's own code, an internal function, or the copy of a loop.
///
/// The first block is the entry, and nothing jumps to it. The target of a branch or a switch has no other
/// predecessor and no parameters. Blocks that the entry does not reach mean nothing.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub pc: Pc,
    pub blocks: PrimaryMap<Block, BlockData>,
    /// The constant that each value is, if it is one.
    values: PrimaryMap<Value, Option<U256>>,
    constants: FxHashMap<U256, Value>,
    /// `None` if it never returns.
    pub outputs: Option<usize>,
    pub is_recursive: bool,
    /// After an exit, it returns with memory in either order. A call that no guard follows turns it back.
    pub may_return_forward: bool,
    /// If it is the copy of a loop, the most slots that it ever has. The interpreter calls it at its pc with
    /// the top of the stack, and every exit goes back there.
    pub loop_height: Option<usize>,
    /// `None` until a call to it has been analysed.
    pub entry_facts: Option<EntryFacts>,
    /// A throwaway copy, optimised only to see which guards are worth having.
    pub is_trial: bool,
}

impl Function {
    pub const ENTRY: Block = Block(0);

    pub fn variable(&mut self) -> Value {
        self.values.push(None)
    }

    pub fn constant(&mut self, word: U256) -> Value {
        *self.constants.entry(word).or_insert_with(|| self.values.push(Some(word)))
    }

    pub fn as_constant(&self, value: Value) -> Option<U256> {
        self.values[value]
    }

    pub fn add_block(&mut self, pc: Pc) -> Block {
        self.blocks.push(BlockData { pc, ..BlockData::default() })
    }
}

/// A contract. Callers come before their callees, recursion aside, so the first function is the root.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub functions: PrimaryMap<FunctionId, Function>,
    /// Some code was left to the interpreter for want of budget.
    pub over_budget: bool,
}

impl Program {
    pub const ROOT: FunctionId = FunctionId(0);
}
