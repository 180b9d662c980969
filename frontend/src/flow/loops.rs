//! Finds the loops by which the interpreter can get back into compiled code after an exit.
//!
//! Each is a graph of its own that knows nothing of the stack and calls nothing, so it serves however the
//! loop was reached. Every way out of it is an exit.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{EntityRef, SecondaryMap};

use super::explore::Explorer;
use super::{End, Graph, NodeId, Target};
use crate::Guide;
use crate::code::{Action, Code, Pc};
use crate::opcode::{JUMP, JUMPI};

/// The most slots that a loop may use from those that it starts with.
const MAX_INPUTS: usize = 24;
/// Their table grows as the square of this.
const MAX_LOOPS: usize = 24;

/// The lightest loops, up to `budget` in all. None starts at one of the `functions`.
pub fn loops(code: &Code<'_>, guide: &Guide, functions: &BTreeSet<Pc>, mut budget: u64) -> Vec<Graph> {
    let mut explorer = Explorer::new(code, guide, false);
    // For each pc, the tops of the loops that it is in. An inner loop must not go round those.
    let mut outer: BTreeMap<Pc, BTreeSet<Pc>> = BTreeMap::new();
    let mut loops = Vec::new();
    for top in backward_targets(code).difference(functions).copied().filter(|&pc| guide.is_hot(pc)) {
        let mut graph = explorer.near(top, MAX_INPUTS, &outer.remove(&top).unwrap_or_default());
        let body = body(&graph);
        if body.values().any(|&is_inside| is_inside) {
            let inside = graph.nodes.iter().filter(|&(id, _)| body[id]);
            inside.for_each(|(_, node)| _ = outer.entry(node.pc).or_default().insert(top));
            trim(&mut graph, &body);
            loops.push(graph);
        }
    }
    loops.sort_by_key(Graph::weight);
    loops.truncate(MAX_LOOPS);
    loops.retain(|graph| budget.checked_sub(graph.weight()).map(|left| budget = left).is_some());
    loops
}

fn backward_targets(code: &Code<'_>) -> BTreeSet<Pc> {
    let pairs = code.instructions().zip(code.instructions().skip(1));
    let targets = pairs.filter_map(|(push, jump)| match (push.action, jump.opcode) {
        (Action::Push(word), JUMP | JUMPI) => code.destination(word).filter(|&pc| pc < jump.pc),
        _ => None,
    });
    targets.collect()
}

fn successors(end: &End) -> Vec<NodeId> {
    let (target, fall) = match end {
        End::Fall(next) => (None, Some(*next)),
        End::Jump(target) => (Some(target), None),
        End::Branch { taken, fall } => (taken.as_ref(), *fall),
        _ => (None, None),
    };
    match target {
        Some(Target::Node(node)) => fall.into_iter().chain([*node]).collect(),
        Some(Target::Computed(cases)) => fall.into_iter().chain(cases.iter().map(|case| case.1)).collect(),
        _ => fall.into_iter().collect(),
    }
}

/// The nodes from which the first can be reached again.
fn body(graph: &Graph) -> SecondaryMap<NodeId, bool> {
    let mut predecessors: SecondaryMap<NodeId, Vec<NodeId>> = SecondaryMap::new();
    for (id, node) in &graph.nodes {
        successors(&node.end).into_iter().for_each(|next| predecessors[next].push(id));
    }
    let (mut pending, mut is_inside) = (predecessors[NodeId::new(0)].clone(), SecondaryMap::new());
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_inside[id], true) {
            pending.extend(&predecessors[id]);
        }
    }
    is_inside
}

/// Makes exits of the nodes outside the body, and leaves out the slots that the body never looks at.
fn trim(graph: &mut Graph, body: &SecondaryMap<NodeId, bool>) {
    let inside = graph.nodes.iter().filter(|&(id, _)| body[id]);
    let untouched = inside.map(|(_, node)| node.untouched).min().unwrap_or(0);
    graph.max_height -= untouched;
    for (id, node) in &mut graph.nodes {
        node.stack.drain(..untouched.min(node.stack.len()));
        if !body[id] {
            (node.end_pc, node.end, node.weight) = (node.pc, End::Exit, 0);
        }
    }
}
