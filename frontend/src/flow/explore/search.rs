//! Visits the nodes of one graph, nearest first, within a budget.

use std::collections::VecDeque;

use cranelift_entity::{EntityRef, SecondaryMap};
use evm2llvm_runtime::Status;
use evm2llvm_runtime::abi::STACK_LIMIT;
use rustc_hash::FxHashMap;

use super::{Callees, Explorer, Open, Scope};
use crate::code::Pc;
use crate::flow::doomed::Doomed;
use crate::flow::walk::{Context, Stop, Walk};
use crate::flow::{End, Graph, Node, NodeId, Slot};

/// The steps, of instructions and of stack slots copied, that one function's graph may take.
const FUNCTION_STEPS: u64 = 1_500_000;
/// The steps that all the walks over a contract may take.
const CONTRACT_STEPS: u64 = 30_000_000;
/// Copies of a block that differ only in the stack's height mostly come from a wrong guess at a jump. Only
/// small blocks get more than a few.
const MAX_HEIGHTS: u32 = 3;
const MAX_HEIGHTS_WEIGHT: u32 = 1000;
/// A loop that grows the stack is followed for this many turns, if it is no longer than this many nodes.
const MAX_GROWING_TURNS: u32 = 3;
const MAX_LOOP_NODES: usize = 1000;
const MAX_NEAR_NODES: usize = 400;

impl Explorer<'_> {
    pub(super) fn explore(
        &mut self,
        scope: Scope<'_>,
        pc: Pc,
        stack: Vec<Slot>,
        callees: &mut dyn Callees,
    ) -> Result<Graph, Open> {
        let mut search = Search {
            explorer: self,
            callees,
            scope,
            graph: Graph::default(),
            known: FxHashMap::default(),
            copies: FxHashMap::default(),
            heights: FxHashMap::default(),
            pending: VecDeque::new(),
            computed: Vec::new(),
            parents: SecondaryMap::new(),
            current: None,
            steps: 0,
        };
        search.node(pc, Context::of(stack));
        while let Some((id, context)) = search.pending.pop_front() {
            search.visit(id, &context)?;
        }
        search.share_targets();
        Ok(search.graph)
    }
}

pub(super) struct Search<'s, 'a> {
    pub explorer: &'s mut Explorer<'a>,
    pub callees: &'s mut dyn Callees,
    pub scope: Scope<'s>,
    pub graph: Graph,
    /// By pc, context, and whether it is doomed.
    pub known: FxHashMap<(Pc, Context, bool), NodeId>,
    copies: FxHashMap<Pc, u32>,
    /// How many nodes differ only in the stack's height, and their weight.
    heights: FxHashMap<(Pc, Context), (u32, u32)>,
    pending: VecDeque<(NodeId, Context)>,
    /// The node from which each was first reached, and the one being visited.
    parents: SecondaryMap<NodeId, Option<NodeId>>,
    pub current: Option<NodeId>,
    /// The nodes that end in a computed jump, each with the context after it.
    pub computed: Vec<(NodeId, Context)>,
    steps: u64,
}

impl Search<'_, '_> {
    pub fn spend(&mut self, steps: usize) {
        self.steps += steps as u64;
        self.explorer.steps += steps as u64;
    }

    pub fn is_over_budget(&self) -> bool {
        self.steps > FUNCTION_STEPS || self.explorer.steps > CONTRACT_STEPS
    }

    fn is_function(&self) -> bool {
        matches!(self.scope, Scope::Function(_))
    }

    /// Fails if this is a function, which must not do what the contract's root may.
    pub fn require_root(&self, reason: Open) -> Result<(), Open> {
        if self.is_function() { Err(reason) } else { Ok(()) }
    }

    pub fn node(&mut self, pc: Pc, context: Context) -> NodeId {
        self.intern(pc, context, false)
    }

    fn intern(&mut self, pc: Pc, context: Context, is_doomed: bool) -> NodeId {
        self.spend(context.stack.len() + 4);
        *self.known.entry((pc, context, is_doomed)).or_insert_with_key(|(_, context, _)| {
            let end = if is_doomed { End::Doomed } else { End::Exit };
            let id = self.graph.nodes.push(Node {
                pc,
                stack: context.stack.clone(),
                untouched: 0,
                end_pc: pc,
                end,
                weight: 3,
                is_cold: false,
            });
            self.parents[id] = self.current;
            self.pending.extend((!is_doomed).then(|| (id, context.clone())));
            id
        })
    }

    /// The node for one side of a branch.
    pub fn side(&mut self, pc: Pc, context: Context) -> NodeId {
        let height = context.stack.len();
        if let Some(Doomed { depth, growth }) = self.explorer.doomed(pc)
            && let Some(below) = height.checked_sub(depth)
            && height + growth <= STACK_LIMIT
            && !context.stack[below..].contains(&Slot::Return)
        {
            self.graph.max_height = self.graph.max_height.max(height + growth);
            return self.intern(pc, Context::of(context.stack[below..].to_vec()), true);
        }
        self.node(pc, context)
    }

    /// How often the way to this node has been through its block with a lower stack, under the same call.
    /// That is a loop that leaves slots behind, or recursion that is being copied.
    fn growing_turns(&mut self, id: NodeId) -> u32 {
        let nodes = &self.graph.nodes;
        let labels = |node: &Node| -> Vec<Slot> {
            node.stack.iter().copied().filter(|slot| matches!(slot, Slot::Label(_))).collect()
        };
        let ancestors: Vec<NodeId> = std::iter::successors(self.parents[id], |&node| self.parents[node])
            .take(MAX_LOOP_NODES)
            .collect();
        let (node, steps) = (&nodes[id], ancestors.len());
        let own = labels(node);
        let earlier = ancestors
            .iter()
            .map(|&other| &nodes[other])
            .filter(|other| other.pc == node.pc && other.stack.len() < node.stack.len());
        // Calls that merely share their last block look like recursion, so that counts for less.
        let thirds = earlier.map(labels).filter(|other| own.starts_with(other) && own.last() == other.last());
        let turns = thirds.map(|other| if other.len() == own.len() { 3 } else { 1 }).sum::<usize>() / 3;
        self.spend(steps / 8);
        turns as u32
    }

    fn visit(&mut self, id: NodeId, context: &Context) -> Result<(), Open> {
        let (code, pc) = (self.explorer.code, self.graph.nodes[id].pc);
        self.current = Some(id);
        // The way on from a cold block matters only to the proof that a function is closed.
        let parent = self.parents[id].map(|parent| &self.graph.nodes[parent]);
        let starts_block =
            code.is_jumpdest(pc) || parent.is_none_or(|parent| !matches!(parent.end, End::Fall(_)));
        let is_cold = if starts_block {
            !self.explorer.guide.is_hot(pc)
        } else {
            parent.is_some_and(|parent| parent.is_cold)
        };
        self.graph.nodes[id].is_cold = is_cold;
        let is_far =
            matches!(self.scope, Scope::Near(stops) if stops.contains(&pc) || id.index() >= MAX_NEAR_NODES);
        if is_far || is_cold && !self.is_function() {
            return Ok(());
        }
        let calls = context
            .stack
            .iter()
            .copied()
            .filter(|slot| matches!(slot, Slot::Label(_) | Slot::Guess(_)))
            .collect();
        let kind = (pc, Context { stack: calls, ..context.clone() });
        let (heights, weight) = self.heights.get(&kind).copied().unwrap_or_default();
        let copies = *self.copies.entry(pc).and_modify(|copies| *copies += 1).or_insert(1);
        let grows_in_loop = copies > MAX_GROWING_TURNS
            && context.counter.is_none()
            && self.growing_turns(id) >= MAX_GROWING_TURNS;
        if grows_in_loop || (heights >= MAX_HEIGHTS && weight > MAX_HEIGHTS_WEIGHT) || self.is_over_budget() {
            self.graph.over_budget = true;
            return self.require_root(Open::Other);
        }

        let (mut walk, stop) = Walk::run(code, &self.explorer.hints, pc, context);
        self.spend(walk.steps as usize);
        self.heights.insert(kind, (heights + 1, weight + walk.weight + 4));
        self.explorer.hints.escaped.extend(&walk.escaped);
        self.graph.max_height = self.graph.max_height.max(walk.max_height);
        if walk.uses_return {
            return Err(Open::UsesReturn);
        }
        let end = match stop {
            Stop::Boundary => End::Fall(self.node(walk.last.pc, walk.context_at(code, walk.last.pc, None))),
            Stop::Jump(target) => End::Jump(self.jump(id, &mut walk, target, false)?),
            Stop::Branch(target, condition) => {
                let is_taken = condition.truth();
                let taken =
                    (is_taken != Some(false)).then(|| self.jump(id, &mut walk, target, true)).transpose()?;
                let fall = (is_taken != Some(true))
                    .then(|| self.side(walk.last.next, walk.context_at(code, walk.last.next, Some(false))));
                End::Branch { taken, fall }
            }
            Stop::Finish => End::Finish,
            Stop::Unknown => self.require_root(Open::Other).map(|()| End::Exit)?,
            Stop::Halt(Status::StackUnderflow) if self.is_function() => return Err(Open::NeedsMore),
            Stop::Halt(status) => {
                // A function that overflows by itself has not shown where it would with its callers' slots.
                if status == Status::StackOverflow {
                    self.require_root(Open::Other)?;
                }
                End::Halt(status)
            }
        };
        let node = &mut self.graph.nodes[id];
        node.untouched = walk.untouched;
        (node.end_pc, node.end, node.weight) = (walk.last.pc, end, if is_cold { 1 } else { walk.weight + 1 });
        Ok(())
    }
}
