//! The order of the functions, and which calls must test for room on the stack.
//!
//! Without recursion the stack's greatest height is known, and nearly always within the limit. Only the
//! functions on the way to a call where that fails keep count of the slots below them.

use std::collections::BTreeMap;

use evm2llvm_runtime::abi::STACK_LIMIT;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use crate::flow::{CallSite, Callee, Plan};

#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub is_recursive: bool,
    /// The slots that it needs, with the callees that it does not test for.
    pub slots: usize,
    /// It tests for room, and so must be told its base.
    pub counts_base: bool,
}

pub struct Calls {
    /// Callers first.
    pub order: Vec<Callee>,
    pub needs: BTreeMap<Callee, Needs>,
}

impl Calls {
    pub fn new(plan: &Plan) -> Self {
        let mut graph = DiGraphMap::<Callee, ()>::new();
        for (&caller, (_, body)) in &plan.functions {
            graph.add_node(caller);
            body.calls.iter().for_each(|site| _ = graph.add_edge(caller, site.callee, ()));
        }
        let mut calls = Self { order: Vec::new(), needs: BTreeMap::new() };
        for cycle in tarjan_scc(&graph) {
            let is_recursive = cycle.len() > 1 || graph.contains_edge(cycle[0], cycle[0]);
            let start = Needs { is_recursive, slots: 0, counts_base: is_recursive };
            calls.needs.extend(cycle.iter().map(|&callee| (callee, start)));
            for &callee in &cycle {
                let body = &plan.functions[&callee].1;
                let mut needs = Needs { slots: body.max_height, ..start };
                for &site in &body.calls {
                    match calls.room_to_test(site) {
                        Some(_) => needs.counts_base = true,
                        None => needs.slots = needs.slots.max(site.base + calls.needs[&site.callee].slots),
                    }
                }
                calls.needs.insert(callee, needs);
            }
            calls.order.extend(cycle);
        }
        calls.order.reverse();
        calls
    }

    /// The slots above the caller's base that this call needs, unless they are certainly there.
    pub fn room_to_test(&self, site: CallSite) -> Option<usize> {
        let needs = self.needs[&site.callee];
        let slots = site.base + needs.slots;
        (needs.counts_base || slots > STACK_LIMIT).then_some(slots)
    }
}
