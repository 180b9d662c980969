//! Builds the graph of one function, copying a block for each context in which it is reached.

mod jumps;
mod search;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::doomed::{Doomed, doomed};
use super::hints::Hints;
use super::{Callee, Graph, Signature, Slot};
use crate::Guide;
use crate::code::{Code, Pc};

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

    fn doomed(&mut self, pc: Pc) -> Option<Doomed> {
        let Self { code, hints, doomed: known, steps, .. } = self;
        *known.as_mut()?.entry(pc).or_insert_with(|| doomed(code, hints, pc, steps))
    }
}
