//! Builds the graph of one function, copying a block for each context in which it is reached.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use cranelift_entity::{EntityRef, SecondaryMap};
use evm2llvm_runtime::abi::{RETURN_SENTINEL, STACK_LIMIT};
use evm2llvm_runtime::{Status, U256};
use rustc_hash::FxHashMap;

use super::doomed::{Doomed, doomed};
use super::hints::Hints;
use super::walk::{Context, Known, Stop, Walk};
use super::{CallSite, Callee, End, Graph, Node, NodeId, Signature, Slot, Target};
use crate::Guide;
use crate::code::{Code, Pc};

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
/// The most that a function takes or returns.
const MAX_SIGNATURE_SLOTS: usize = 24;
/// A rough weight for passing one slot to or from a function.
const SLOT_WEIGHT: u32 = 4;
const CASE_WEIGHT: u32 = 4;
const MAX_NEAR_NODES: usize = 400;

/// Why a function is not closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Open {
    /// It may be closed with more inputs.
    NeedsMore,
    /// What was taken for its return address is used as a number.
    UsesReturn,
    Other,
}

/// Decides which jumps are calls.
pub trait Callees {
    fn signature(&mut self, explorer: &mut Explorer<'_>, callee: Callee) -> Result<Signature, Open>;

    /// Whether to ask about a jump that passes on the function's own return address. Most such jumps stay
    /// within the function.
    fn calls_in_tail_position(&self) -> bool;
}

/// The verdicts on the functions that are to stay calls, and on those that cannot be.
#[derive(Default)]
pub struct Chosen(pub BTreeMap<Callee, Result<Signature, Open>>);

impl Callees for Chosen {
    fn signature(&mut self, _: &mut Explorer<'_>, callee: Callee) -> Result<Signature, Open> {
        self.0.get(&callee).copied().unwrap_or(Err(Open::Other))
    }

    fn calls_in_tail_position(&self) -> bool {
        true
    }
}

/// What a graph is of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope<'a> {
    Root,
    Function(Callee),
    /// The first few nodes from some place, short of these pcs.
    Near(&'a BTreeSet<Pc>),
}

/// What the graphs of one contract share.
pub struct Explorer<'a> {
    code: &'a Code<'a>,
    guide: &'a Guide,
    hints: Hints,
    /// `None` where doomed paths are compiled like any other.
    doomed: Option<FxHashMap<Pc, Option<Doomed>>>,
    steps: u64,
}

impl<'a> Explorer<'a> {
    pub fn new(code: &'a Code<'a>, guide: &'a Guide, interpret_doomed: bool) -> Self {
        Self {
            code,
            guide,
            hints: Hints::new(code),
            doomed: interpret_doomed.then(FxHashMap::default),
            steps: 0,
        }
    }

    /// Starts a phase with a fresh budget.
    pub fn reset_steps(&mut self) {
        self.steps = 0;
    }

    /// The graph of the contract outside its functions.
    pub fn root(&mut self, callees: &mut dyn Callees) -> Graph {
        self.explore(Scope::Root, 0, Vec::new(), callees).expect("only a function can be open")
    }

    /// The graph of the code near `pc` and short of the `stops`, with no calls, on a stack of which nothing is known.
    pub fn near(&mut self, pc: Pc, height: usize, stops: &BTreeSet<Pc>) -> Graph {
        self.explore(Scope::Near(stops), pc, vec![Slot::Unknown; height], &mut Chosen::default())
            .expect("only a function can be open")
    }

    pub fn function(
        &mut self,
        callee: Callee,
        inputs: usize,
        callees: &mut dyn Callees,
    ) -> Result<Graph, Open> {
        let mut stack = vec![Slot::Unknown; inputs];
        stack[inputs - 1 - callee.return_depth] = Slot::Return;
        self.explore(Scope::Function(callee), callee.pc, stack, callees)
    }

    fn explore(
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

    fn doomed(&mut self, pc: Pc) -> Option<Doomed> {
        let Self { code, hints, doomed: known, steps, .. } = self;
        *known.as_mut()?.entry(pc).or_insert_with(|| doomed(code, hints, pc, steps))
    }
}

struct Search<'s, 'a> {
    explorer: &'s mut Explorer<'a>,
    callees: &'s mut dyn Callees,
    scope: Scope<'s>,
    graph: Graph,
    /// By pc, context, and whether it is doomed.
    known: FxHashMap<(Pc, Context, bool), NodeId>,
    copies: FxHashMap<Pc, u32>,
    /// How many nodes differ only in the stack's height, and their weight.
    heights: FxHashMap<(Pc, Context), (u32, u32)>,
    pending: VecDeque<(NodeId, Context)>,
    /// The node from which each was first reached, and the one being visited.
    parents: SecondaryMap<NodeId, Option<NodeId>>,
    current: Option<NodeId>,
    /// The nodes that end in a computed jump, each with the context after it.
    computed: Vec<(NodeId, Context)>,
    steps: u64,
}

impl Search<'_, '_> {
    fn spend(&mut self, steps: usize) {
        self.steps += steps as u64;
        self.explorer.steps += steps as u64;
    }

    fn is_over_budget(&self) -> bool {
        self.steps > FUNCTION_STEPS || self.explorer.steps > CONTRACT_STEPS
    }

    fn is_function(&self) -> bool {
        matches!(self.scope, Scope::Function(_))
    }

    /// Fails if this is a function, which must not do what the contract's root may.
    fn require_root(&self, reason: Open) -> Result<(), Open> {
        if self.is_function() { Err(reason) } else { Ok(()) }
    }

    fn node(&mut self, pc: Pc, context: Context) -> NodeId {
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
    fn side(&mut self, pc: Pc, context: Context) -> NodeId {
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

    fn jump(&mut self, id: NodeId, walk: &mut Walk, target: Known, is_branch: bool) -> Result<Target, Open> {
        let code = self.explorer.code;
        if let Some(number) = target.constant() {
            return match code.destination(number) {
                None if number == U256::from(RETURN_SENTINEL) => {
                    self.require_root(Open::Other).map(|()| Target::Invalid)
                }
                None => Ok(Target::Invalid),
                Some(pc) if is_branch => {
                    Ok(Target::Node(self.side(pc, walk.context_at(code, pc, Some(true)))))
                }
                Some(pc) => self.call_or_go(pc, walk.context_at(code, pc, None), &mut walk.weight),
            };
        }
        let mut context = walk.context();
        if target == Known::Slot(Slot::Return) {
            return self.leave(&context.stack);
        }
        self.require_root(Open::Other)?;
        let targets = match target {
            Known::Slot(Slot::Guess(pc)) => {
                context.memory.retain(|&(_, label)| label != pc);
                vec![pc]
            }
            _ => {
                self.computed.push((id, context.clone()));
                self.explorer.hints.targets(self.explorer.code, walk.last.pc)
            }
        };
        self.spend(1000);
        walk.weight += CASE_WEIGHT * targets.len() as u32;
        let case = |pc: Pc| (!self.is_over_budget()).then(|| (pc, self.node(pc, context.clone())));
        Ok(Target::Computed(targets.into_iter().map_while(case).collect()))
    }

    fn leave(&mut self, outputs: &[Slot]) -> Result<Target, Open> {
        let is_plain =
            outputs.len() <= MAX_SIGNATURE_SLOTS && outputs.iter().all(|&slot| slot == Slot::Unknown);
        let is_consistent = *self.graph.outputs.get_or_insert(outputs.len()) == outputs.len();
        if is_plain && is_consistent { Ok(Target::Return) } else { Err(Open::Other) }
    }

    fn call_or_go(&mut self, pc: Pc, mut context: Context, weight: &mut u32) -> Result<Target, Open> {
        let Some((callee, signature)) = self.find_callee(pc, &context.stack) else {
            return Ok(Target::Node(self.node(pc, context)));
        };
        let return_address = context.stack[context.stack.len() - 1 - callee.return_depth];
        let base = context.stack.len() - signature.inputs;
        let is_cold = self.current.is_some_and(|id| self.graph.nodes[id].is_cold);
        self.graph.calls.push(CallSite { callee, base, is_cold });
        *weight += SLOT_WEIGHT * (signature.inputs + signature.outputs.unwrap_or(0)) as u32;
        let Some(outputs) = signature.outputs else { return Ok(Target::Call { callee, then: None }) };
        context.counter = None;
        context.stack.truncate(base);
        context.stack.resize(base + outputs, Slot::Unknown);
        let then = match return_address {
            Slot::Label(pc) => self.call_or_go(pc, context, weight)?,
            _ => self.leave(&context.stack)?,
        };
        Ok(Target::Call { callee, then: Some(Box::new(then)) })
    }

    /// The function that a jump to `pc` calls, if any. Its return address is the highest label on the
    /// stack, or the next if that is an argument which only looks like one.
    fn find_callee(&mut self, pc: Pc, stack: &[Slot]) -> Option<(Callee, Signature)> {
        let near_top = stack.iter().rev().take(MAX_SIGNATURE_SLOTS).enumerate();
        for (return_depth, &slot) in
            near_top.filter(|(_, slot)| matches!(slot, Slot::Label(_) | Slot::Return)).take(2)
        {
            let callee = Callee { pc, return_depth };
            let is_tail = slot == Slot::Return;
            if is_tail && (!self.callees.calls_in_tail_position() || self.scope == Scope::Function(callee)) {
                return None;
            }
            let signature = match self.callees.signature(self.explorer, callee) {
                Err(Open::UsesReturn) if !is_tail => continue,
                signature => signature.ok()?,
            };
            let base = stack.len().checked_sub(signature.inputs)?;
            // A label below the return address would come back as a plain number.
            let keeps_labels =
                stack[base..stack.len() - 1 - return_depth].iter().all(|&slot| slot == Slot::Unknown);
            return (keeps_labels && base + signature.outputs.unwrap_or(0) <= STACK_LIMIT)
                .then_some((callee, signature));
        }
        None
    }

    /// Lets each computed jump go also to the unnamed JUMPDESTs that have a node for its context anyway.
    fn share_targets(&mut self) {
        for (id, context) in std::mem::take(&mut self.computed) {
            self.spend(self.explorer.hints.unnamed.len() * (context.stack.len() + 4) / 8);
            if self.is_over_budget() {
                return;
            }
            let mut key = (0, context, false);
            let node = &mut self.graph.nodes[id];
            let (End::Jump(Target::Computed(targets))
            | End::Branch { taken: Some(Target::Computed(targets)), .. }) = &mut node.end
            else {
                unreachable!("the node was listed for its computed jump")
            };
            let before = targets.len();
            targets.extend(self.explorer.hints.unnamed.iter().filter_map(|&pc| {
                key.0 = pc;
                Some((pc, *self.known.get(&key)?))
            }));
            targets.sort_unstable_by_key(|target| target.0);
            targets.dedup();
            node.weight += CASE_WEIGHT * (targets.len() - before) as u32;
        }
    }
}
