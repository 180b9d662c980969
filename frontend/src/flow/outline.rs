//! Chooses the functions that stay calls, and builds the final graphs.
//!
//! Copying a function into its caller saves the call and lets facts through, so the smallest functions
//! are copied until the contract has grown by as much as it may.

use std::collections::BTreeMap;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use super::explore::{Chosen, Explorer};
use super::loops::loops;
use super::survey::{Summary, Survey, survey};
use super::{Callee, Graph, Signature};
use crate::Settings;
use crate::code::Code;

/// A function of this weight is no larger than a call to it.
const CALL_WEIGHT: u64 = 24;
/// After this many functions turn out not to be closed, no function stays a call.
const MAX_RETRIES: usize = 8;
/// A contract may grow as if it were larger by this much, so that a small one is not held back.
const SMALL_CONTRACT_WEIGHT: u64 = 4000;

/// The graphs that will be lifted.
pub struct Plan {
    pub root: Graph,
    pub functions: BTreeMap<Callee, (Signature, Graph)>,
    /// Copies of [loops](super::loops), for the interpreter.
    pub loops: Vec<Graph>,
}

pub fn plan(code: &Code<'_>, settings: &Settings) -> Plan {
    let mut explorer = Explorer::new(code, &settings.guide, !settings.trace);
    // A trace shows the whole stack, which a function or a loop does not have.
    if settings.trace {
        return build_closed(&mut explorer, Chosen::default());
    }
    let survey = survey(&mut explorer);
    let mut plan = build_closed(&mut explorer, choose(&survey, settings.growth_percent));
    if settings.loop_percent > 0 && !settings.guide.is_brief {
        let returning =
            survey.signatures.iter().filter(|(_, verdict)| verdict.is_ok_and(|own| own.outputs.is_some()));
        let weight =
            plan.root.weight() + plan.functions.values().map(|(_, graph)| graph.weight()).sum::<u64>();
        let budget =
            (weight + 4 * SMALL_CONTRACT_WEIGHT).min(settings.max_weight) * settings.loop_percent / 100;
        plan.loops = loops(code, &settings.guide, &returning.map(|(callee, _)| callee.pc).collect(), budget);
    }
    plan
}

/// Builds the graphs, doing without the functions that turn out not to be closed.
fn build_closed(explorer: &mut Explorer<'_>, mut chosen: Chosen) -> Plan {
    for retry in 0.. {
        if retry == MAX_RETRIES {
            chosen.0.clear();
        }
        explorer.reset_steps();
        match build(explorer, &mut chosen) {
            Ok(plan) => return plan,
            Err(open) => chosen.0.remove(&open),
        };
    }
    unreachable!("a plan with no functions cannot fail")
}

/// Builds every graph that the root reaches, or names a function that is not as the survey thought.
fn build(explorer: &mut Explorer<'_>, chosen: &mut Chosen) -> Result<Plan, Callee> {
    let mut plan = Plan { root: explorer.root(chosen), functions: BTreeMap::new(), loops: Vec::new() };
    let mut pending = plan.root.calls.clone();
    while let Some(site) = pending.pop() {
        if plan.functions.contains_key(&site.callee) {
            continue;
        }
        let signature = chosen.0[&site.callee].map_err(|_| site.callee)?;
        let graph = explorer.function(site.callee, signature.inputs, chosen).map_err(|_| site.callee)?;
        if graph.outputs.is_some() && graph.outputs != signature.outputs {
            return Err(site.callee);
        }
        pending.extend(&graph.calls);
        plan.functions.insert(site.callee, (signature, graph));
    }
    Ok(plan)
}

/// The functions that the root reaches, callees first.
struct CallOrder {
    /// Each with whether it is recursive.
    functions: Vec<(Callee, bool)>,
    sites: BTreeMap<Callee, usize>,
}

impl CallOrder {
    fn new(survey: &Survey) -> Self {
        let (mut calls, mut sites) = (DiGraphMap::<Callee, ()>::new(), BTreeMap::new());
        let mut pending = vec![(None, &survey.root)];
        while let Some((caller, summary)) = pending.pop() {
            for callee in summary.calls.iter().map(|site| site.callee) {
                let Some(summary) = survey.summaries.get(&callee) else { continue };
                calls.add_node(callee);
                if let Some(caller) = caller {
                    calls.add_edge(caller, callee, ());
                }
                if *sites.entry(callee).and_modify(|count| *count += 1).or_insert(1) == 1 {
                    pending.push((Some(callee), summary));
                }
            }
        }
        let mark = |cycle: Vec<Callee>| {
            let is_recursive = cycle.len() > 1 || calls.contains_edge(cycle[0], cycle[0]);
            cycle.into_iter().map(move |callee| (callee, is_recursive))
        };
        Self { functions: tarjan_scc(&calls).into_iter().flat_map(mark).collect(), sites }
    }

    /// The functions that stay calls if those up to `threshold` are copied, and the contract's weight.
    fn outline_above(&self, survey: &Survey, threshold: u64) -> (Vec<Callee>, u64) {
        let mut copied: BTreeMap<Callee, u64> = BTreeMap::new();
        let weigh = |summary: &Summary, copied: &BTreeMap<Callee, u64>| {
            let callees = summary.calls.iter().filter_map(|site| copied.get(&site.callee));
            callees.fold(summary.weight, |total, weight| {
                total.saturating_add(weight.saturating_sub(CALL_WEIGHT / 2))
            })
        };
        let (mut outlined, mut total) = (Vec::new(), 0u64);
        for &(callee, is_recursive) in &self.functions {
            let weight = weigh(&survey.summaries[&callee], &copied);
            if self.sites[&callee] == 1 || (!is_recursive && weight <= threshold) {
                copied.insert(callee, weight);
            } else {
                outlined.push(callee);
                total = total.saturating_add(weight);
            }
        }
        (outlined, total.saturating_add(weigh(&survey.root, &copied)))
    }
}

fn choose(survey: &Survey, growth_percent: u64) -> Chosen {
    let order = CallOrder::new(survey);
    let (mut outlined, smallest) = order.outline_above(survey, CALL_WEIGHT);
    // Small contracts may grow by more, since that costs little.
    let allowed = smallest + (smallest + SMALL_CONTRACT_WEIGHT) * growth_percent / 100;
    for threshold in std::iter::successors(Some(CALL_WEIGHT), |last| Some(last * 3 / 2)).take(14) {
        let (fewer, weight) = order.outline_above(survey, threshold);
        if weight <= allowed {
            outlined = fewer;
        }
    }
    let mut verdicts = survey.signatures.clone();
    verdicts.retain(|callee, verdict| verdict.is_err() || !order.sites.contains_key(callee));
    verdicts.extend(outlined.into_iter().map(|callee| (callee, survey.signatures[&callee])));
    Chosen(verdicts)
}
