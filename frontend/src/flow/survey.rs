//! Finds the closed functions, with their sizes and their calls, by treating every one as a call.

use std::collections::BTreeMap;

use super::explore::{Callees, Explorer, Open};
use super::{CallSite, Callee, Graph, Signature};

/// Inputs below the return address to try. Vyper puts a result buffer there.
const EXTRA_INPUTS: usize = 2;
const MAX_NESTING: usize = 48;
/// Each round learns the results of one more layer of recursive calls.
const MAX_ROUNDS: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub weight: u64,
    pub calls: Vec<CallSite>,
}

impl From<Graph> for Summary {
    fn from(graph: Graph) -> Self {
        Self { weight: graph.weight(), calls: graph.calls.into_iter().filter(|site| !site.is_cold).collect() }
    }
}

#[derive(Default)]
pub struct Survey {
    pub root: Summary,
    pub signatures: BTreeMap<Callee, Result<Signature, Open>>,
    pub summaries: BTreeMap<Callee, Summary>,
    /// The functions being explored, each with the number of inputs on trial.
    active: Vec<(Callee, usize)>,
    /// The last round's signatures, which stand in for those of active functions.
    assumed: BTreeMap<Callee, Result<Signature, Open>>,
    met_recursion: bool,
}

pub fn survey(explorer: &mut Explorer<'_>) -> Survey {
    let mut survey = Survey::default();
    for round in 1.. {
        explorer.reset_steps();
        survey.root = explorer.root(&mut survey).into();
        if !survey.met_recursion || survey.signatures == survey.assumed || round == MAX_ROUNDS {
            break;
        }
        survey = Survey { assumed: survey.signatures, ..Survey::default() };
    }
    survey
}

impl Survey {
    fn explore(&mut self, explorer: &mut Explorer<'_>, callee: Callee) -> Result<Signature, Open> {
        for inputs in (callee.return_depth + 1..).take(1 + EXTRA_INPUTS) {
            self.active.push((callee, inputs));
            let graph = explorer.function(callee, inputs, self);
            self.active.pop();
            match graph {
                Ok(graph) => {
                    let signature = Signature { inputs, outputs: graph.outputs };
                    self.summaries.insert(callee, graph.into());
                    return Ok(signature);
                }
                Err(Open::NeedsMore) => {}
                Err(open) => return Err(open),
            }
        }
        Err(Open::NeedsMore)
    }
}

impl Callees for Survey {
    fn signature(&mut self, explorer: &mut Explorer<'_>, callee: Callee) -> Result<Signature, Open> {
        if let Some(&signature) = self.signatures.get(&callee) {
            return signature;
        }
        if let Some(&(_, inputs)) = self.active.iter().find(|(active, _)| *active == callee) {
            self.met_recursion = true;
            return self.assumed.get(&callee).copied().unwrap_or(Ok(Signature { inputs, outputs: None }));
        }
        let signature =
            if self.active.len() < MAX_NESTING { self.explore(explorer, callee) } else { Err(Open::Other) };
        self.signatures.insert(callee, signature);
        signature
    }

    fn calls_in_tail_position(&self) -> bool {
        false
    }
}
