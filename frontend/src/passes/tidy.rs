//! Removes what means nothing: parameters that always get the same value, jumps to a block that has no
//! other way in, empty guards, and unused values whose instructions have no effect.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Condition, Function, Op, Order, Value};
use crate::opcode::Effect;

/// Values that stand for others.
#[derive(Default)]
pub struct Aliases(SecondaryMap<Value, Option<Value>>);

impl Aliases {
    pub fn set(&mut self, value: Value, meaning: Value) {
        self.0[value] = Some(meaning);
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(meaning) = self.0[value] {
            value = meaning;
        }
        value
    }

    pub fn apply(&self, args: &mut [Value]) {
        args.iter_mut().for_each(|arg| *arg = self.resolve(*arg));
    }
}

/// Each round sees through one more level of nested loops.
const MAX_ROUNDS: usize = 12;

pub fn run(function: &mut Function) {
    let order = Order::new(function);
    for &block in &order.blocks {
        let is_empty_guard = |op: &Op| matches!(op, Op::Guard(Condition::Small(slots)) if slots.is_empty());
        function.blocks[block].insts.retain(|inst| !is_empty_guard(&inst.op));
    }
    remove_constant_params(function, &order);
    remove_unused(function, &order);
    merge_blocks(function, &order);
}

fn retain_params(function: &mut Function, order: &Order, block: Block, keep: impl Fn(Value) -> bool) {
    let kept: Vec<bool> = function.blocks[block].params.iter().map(|&param| keep(param)).collect();
    if kept.contains(&false) {
        function.blocks[block].params.retain(|&param| keep(param));
        for &from in &order.predecessors[block] {
            let mut kept = kept.iter();
            function.blocks[from].terminator_mut().args.retain(|_| kept.next() == Some(&true));
        }
    }
}

fn remove_constant_params(function: &mut Function, order: &Order) {
    let mut aliases = Aliases::default();
    for _ in 0..MAX_ROUNDS {
        let mut changed = false;
        for &block in &order.blocks[1..] {
            for (index, &param) in function.blocks[block].params.iter().enumerate() {
                let passed = |&from: &Block| aliases.resolve(function.blocks[from].terminator().args[index]);
                let mut others = order.predecessors[block].iter().map(passed).filter(|&arg| arg != param);
                if let Some(only) = others.next().filter(|&first| others.all(|arg| arg == first)) {
                    aliases.set(param, only);
                    changed = true;
                }
            }
            retain_params(function, order, block, |param| aliases.0[param].is_none());
        }
        if !changed {
            break;
        }
    }
    for &block in &order.blocks {
        function.blocks[block].insts.iter_mut().for_each(|inst| aliases.apply(&mut inst.args));
    }
}

fn is_removable(op: &Op) -> bool {
    matches!(op.effect(), Effect::Pure | Effect::Reads)
}

/// Where a value comes from.
#[derive(Clone, Copy, Default)]
enum Origin {
    #[default]
    Given,
    Param(Block, usize),
    Inst(Block, usize),
}

fn remove_unused(function: &mut Function, order: &Order) {
    let (mut origins, mut pending) = (SecondaryMap::new(), Vec::new());
    for &block in &order.blocks {
        let data = &function.blocks[block];
        data.params
            .iter()
            .enumerate()
            .for_each(|(index, &param)| origins[param] = Origin::Param(block, index));
        for (index, inst) in data.insts.iter().enumerate() {
            if is_removable(&inst.op) {
                inst.results.iter().for_each(|&result| origins[result] = Origin::Inst(block, index));
            } else if !matches!(inst.op, Op::Jump(_)) {
                pending.extend(&inst.args);
            }
        }
    }
    let mut is_used: SecondaryMap<Value, bool> = SecondaryMap::new();
    while let Some(value) = pending.pop() {
        match origins[value] {
            _ if std::mem::replace(&mut is_used[value], true) => {}
            Origin::Given => {}
            Origin::Inst(block, index) => pending.extend(&function.blocks[block].insts[index].args),
            Origin::Param(block, index) => {
                pending.extend(
                    order.predecessors[block]
                        .iter()
                        .map(|&from| function.blocks[from].terminator().args[index]),
                );
            }
        }
    }
    for &block in &order.blocks {
        function.blocks[block].insts.retain(|inst| !is_removable(&inst.op) || is_used[inst.results[0]]);
        if block != Function::ENTRY {
            retain_params(function, order, block, |param| is_used[param]);
        }
    }
}

fn merge_blocks(function: &mut Function, order: &Order) {
    for &block in &order.blocks {
        while let Some(&Op::Jump(next)) = function.blocks[block].insts.last().map(|inst| &inst.op)
            && order.predecessors[next].len() == 1
            && function.blocks[next].params.is_empty()
        {
            let rest = std::mem::take(&mut function.blocks[next].insts);
            let insts = &mut function.blocks[block].insts;
            insts.pop();
            insts.extend(rest);
        }
    }
}
