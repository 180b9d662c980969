//! Control flow: which copy of which block each jump goes to, and which internal functions stay calls.
//!
//! A *node* is a block of bytecode together with the height of the stack and the code addresses on it, so
//! each node has known successors. What is a code address, a function or a likely target is guessed, but
//! a wrong guess costs only speed: every edge here is exact, and what is not resolved exits.

mod doomed;
mod explore;
mod hints;
mod loops;
mod outline;
mod survey;
mod walk;

use cranelift_entity::{PrimaryMap, entity_impl};
use evm2llvm_runtime::Status;
pub use outline::{Plan, plan};

use crate::code::Pc;

/// What is known of a stack slot where a node starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Unknown,
    /// Certainly this JUMPDEST.
    Label(Pc),
    /// Probably this JUMPDEST, since it came back from memory.
    Guess(Pc),
    /// Certainly zero, or certainly not, and about to be branched on. Solidity's `try` and `&&` meet with
    /// different stacks, and part again on such a flag.
    Flag(bool),
    /// The address to which the function returns.
    Return,
}

/// An internal function, as its callers see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Callee {
    pub pc: Pc,
    /// How many slots lie above the return address.
    pub return_depth: usize,
}

/// A function is *closed* if on every path it uses only its inputs, does nothing with its return address
/// but move it and jump to it, resolves every other jump, and returns with the same number of outputs.
/// The interpreter can then finish it without its callers' slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature {
    /// With the return address.
    pub inputs: usize,
    /// `None` if it never returns.
    pub outputs: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeId(u32);
entity_impl!(NodeId, "n");

/// Where a jump goes.
#[derive(Clone, Debug)]
pub enum Target {
    /// It takes as many slots, from the top, as it has.
    Node(NodeId),
    Invalid,
    Return,
    /// `then` is `None` if the callee never returns. A tail call's is [`Target::Return`].
    Call {
        callee: Callee,
        then: Option<Box<Target>>,
    },
    /// One of these, or else an exit.
    Computed(Vec<(Pc, NodeId)>),
}

/// What happens at the instruction that ends a node.
#[derive(Clone, Debug)]
pub enum End {
    /// It belongs to the next node.
    Fall(NodeId),
    Jump(Target),
    /// A side is `None` if it is never taken.
    Branch {
        taken: Option<Target>,
        fall: Option<NodeId>,
    },
    /// It ends the frame.
    Finish,
    Halt(Status),
    /// The interpreter takes over.
    Exit,
    /// The interpreter takes over, on a short path that can only revert and needs no deeper slot.
    Doomed,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub pc: Pc,
    /// Bottom first.
    pub stack: Vec<Slot>,
    /// How many slots at the bottom it does not look at.
    pub untouched: usize,
    pub end_pc: Pc,
    pub end: End,
    /// Roughly how many instructions it compiles to.
    pub weight: u32,
    /// The profile has never seen it run, so it exits at once.
    pub is_cold: bool,
}

/// A call, with the number of the caller's slots that lie below the callee's.
#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    pub callee: Callee,
    pub base: usize,
    /// Only the interpreter will make it.
    pub is_cold: bool,
}

/// The nodes of one function, or of the contract outside all functions. The first is its entry.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: PrimaryMap<NodeId, Node>,
    pub calls: Vec<CallSite>,
    pub outputs: Option<usize>,
    /// The most slots of its own that it ever has.
    pub max_height: usize,
    /// Some node exits because the walk ran out of steps.
    pub over_budget: bool,
}

impl Graph {
    pub fn weight(&self) -> u64 {
        self.nodes.values().map(|node| u64::from(node.weight)).sum()
    }
}
