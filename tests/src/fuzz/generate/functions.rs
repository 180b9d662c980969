//! Internal functions, in the conventions of solc and Vyper.

use super::{Generator, Kind, Variable};
use crate::fuzz::source::Part;

/// Where return addresses are kept in memory, above what other statements tend to touch.
const RETURN_ADDRESSES: usize = 0x600;

#[derive(Clone, Debug)]
pub struct Function {
    label: String,
    parameters: Vec<Kind>,
    results: Vec<Kind>,
    /// The return address comes above the arguments and is kept here, rather than below them.
    return_cell: Option<usize>,
}

impl Generator<'_> {
    pub(super) fn function(&mut self, size: usize) {
        let is_recursive = self.random.percent(25);
        let mut parameters: Vec<Kind> = (0..self.random.below(4)).map(|_| self.kind()).collect();
        parameters.extend(is_recursive.then_some(Kind::Counter));
        let function = Function {
            label: self.label(),
            parameters,
            results: (0..self.random.below(4)).map(|_| self.kind()).collect(),
            return_cell: (!is_recursive && self.random.percent(20))
                .then(|| RETURN_ADDRESSES + 32 * self.functions.len()),
        };
        let start = self.source.words.len();
        self.byte_limit = self.bytes + size;
        self.height = 1 + function.parameters.len();
        self.emit(&format!("{}:", function.label));
        if let Some(cell) = function.return_cell {
            self.emit(&format!("{cell} MSTORE"));
        }
        let first = self.height - function.parameters.len();
        self.variables =
            (first..).zip(&function.parameters).map(|(slot, &kind)| Variable { slot, kind }).collect();
        if is_recursive {
            self.recursion(&function);
        }
        self.scope(Self::statements_to_limit);
        function.results.iter().for_each(|&kind| self.value(kind));
        self.leave(&function);
        self.variables.clear();
        self.source.parts.push(Part { words: start..self.source.words.len(), replacement: "" });
        self.functions.push(function);
    }

    /// Calls the function itself, until its last parameter is zero.
    fn recursion(&mut self, function: &Function) {
        let (counter, base) = (self.variables[self.variables.len() - 1], self.label());
        self.read(counter);
        self.emit(&format!("ISZERO @{base} JUMPI"));
        self.scope(|this| {
            this.call(function, |this| {
                this.emit("1");
                this.read(counter);
                this.emit("SUB");
            });
        });
        self.emit(&format!("{base}:"));
    }

    /// Drops the parameters from under the results, and returns.
    fn leave(&mut self, function: &Function) {
        let results = function.results.len();
        let address = function.return_cell.is_none().then_some(results);
        // For each slot, the position that it must get to.
        let mut places: Vec<Option<usize>> = address.into_iter().map(Some).collect();
        places.extend(function.parameters.iter().map(|_| None).chain((0..results).map(Some)));
        loop {
            let top = places.len().wrapping_sub(1);
            let other = match places.last() {
                Some(None) => {
                    places.pop();
                    self.emit("POP");
                    continue;
                }
                Some(&Some(place)) if place != top => Some(place),
                _ => (0..places.len()).find(|&slot| places[slot] != Some(slot)),
            };
            let Some(other) = other else { break };
            places.swap(top, other);
            self.emit(&format!("SWAP{}", top - other));
        }
        if let Some(cell) = function.return_cell {
            self.emit(&format!("{cell} MLOAD"));
        }
        self.emit("JUMP");
    }

    pub(super) fn internal_call(&mut self) {
        let Some(function) = self.random.pick_if_any(&self.functions) else { return self.observation() };
        let depth = |this: &mut Self| match this.random.below(25) {
            // Deep enough to overflow the stack, or nearly.
            0 if this.loop_exits.is_empty() && this.functions.len() == 1 => this.masked(0x1ff),
            _ => this.value(Kind::Counter),
        };
        if self.random.percent(70) {
            self.scope(|this| this.call(&function, depth));
        } else {
            self.call(&function, depth);
        }
    }

    /// Leaves the results as variables.
    fn call(&mut self, function: &Function, counter: impl Fn(&mut Self)) {
        let (back, height) = (self.label(), self.height);
        if function.return_cell.is_none() {
            self.emit(&format!("@{back}"));
        }
        for &kind in &function.parameters {
            if kind == Kind::Counter { counter(self) } else { self.value(kind) }
        }
        if function.return_cell.is_some() {
            self.emit(&format!("@{back}"));
        }
        self.emit(&format!("@{} JUMP {back}:", function.label));
        self.height = height;
        for &kind in &function.results {
            self.height += 1;
            self.declare(kind);
        }
    }
}
