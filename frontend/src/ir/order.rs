//! A function's reachable blocks in order, with their predecessors and dominators.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::{Block, Function};

/// The blocks in a preorder of the dominator tree in which only an edge that closes a cycle goes back.
///
/// Instructions are numbered in that order too, so the *positions* that a point dominates are a range.
pub struct Order {
    pub blocks: Vec<Block>,
    pub predecessors: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    /// `None` for the entry.
    pub dominator: SecondaryMap<Block, Option<Block>>,
    /// The position of each block's first instruction.
    pub start: SecondaryMap<Block, u32>,
    /// The position after the last that each block dominates.
    pub end: SecondaryMap<Block, u32>,
}

fn reverse_postorder(function: &Function) -> Vec<Block> {
    let successors = |block: Block| (block, function.blocks[block].terminator().op.successors().into_iter());
    let mut seen = vec![false; function.blocks.len()];
    let (mut path, mut blocks) = (vec![successors(Function::ENTRY)], Vec::new());
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|next| !std::mem::replace(&mut seen[next.index()], true)) {
            Some(next) => path.push(successors(next)),
            None => {
                blocks.push(*block);
                path.pop();
            }
        }
    }
    blocks.reverse();
    blocks
}

impl Order {
    pub fn new(function: &Function) -> Self {
        let reachable = reverse_postorder(function);
        let mut predecessors: SecondaryMap<Block, SmallVec<[Block; 2]>> = SecondaryMap::new();
        let mut graph = petgraph::Graph::<(), ()>::new();
        let mut nodes = SecondaryMap::new();
        reachable.iter().for_each(|&block| nodes[block] = graph.add_node(()));
        for &block in &reachable {
            for next in function.blocks[block].terminator().op.successors() {
                predecessors[next].push(block);
                graph.add_edge(nodes[block], nodes[next], ());
            }
        }
        let tree = petgraph::algo::dominators::simple_fast(&graph, nodes[Function::ENTRY]);
        let mut dominator = SecondaryMap::new();
        let mut children: SecondaryMap<Block, Vec<Block>> = SecondaryMap::new();
        for &block in &reachable[1..] {
            let parent = reachable[tree.immediate_dominator(nodes[block]).expect("it is reachable").index()];
            dominator[block] = Some(parent);
            children[parent].push(block);
        }

        let (mut start, mut end) = (SecondaryMap::new(), SecondaryMap::new());
        let (mut blocks, mut pending, mut position) = (Vec::new(), vec![Function::ENTRY], 0);
        while let Some(block) = pending.pop() {
            blocks.push(block);
            start[block] = position;
            position += function.blocks[block].insts.len() as u32;
            end[block] = position;
            pending.extend(children[block].iter().rev());
        }
        for &block in blocks.iter().rev() {
            if let Some(parent) = dominator[block] {
                end[parent] = u32::max(end[parent], end[block]);
            }
        }
        Self { blocks, predecessors, dominator, start, end }
    }

    pub fn dominates(&self, upper: Block, lower: Block) -> bool {
        (self.start[upper]..self.end[upper]).contains(&self.start[lower])
    }

    /// Every cycle has such an edge.
    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.start[to] <= self.start[from]
    }

    /// The `ends`, and the blocks that reach one through blocks that all pass `test`.
    pub fn leading_to(&self, ends: &[Block], test: impl Fn(Block) -> bool) -> Vec<Block> {
        let mut is_seen = SecondaryMap::<Block, bool>::new();
        let mut is_new = |block: &&Block| !std::mem::replace(&mut is_seen[**block], true);
        let (mut blocks, mut next): (Vec<Block>, usize) =
            (ends.iter().filter(&mut is_new).copied().collect(), 0);
        while let Some(&block) = blocks.get(next) {
            blocks.extend(self.predecessors[block].iter().filter(|&&from| test(from)).filter(&mut is_new));
            next += 1;
        }
        blocks
    }

    pub fn is_loop_header(&self, block: Block) -> bool {
        self.predecessors[block].iter().any(|&from| self.is_back_edge(from, block))
    }
}
