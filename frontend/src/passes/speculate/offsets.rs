//! Guesses which values are offsets and lengths, from what is done with them later.

use cranelift_entity::SecondaryMap;
use evm2llvm_runtime::U256;

use super::{FREE_POINTER, MAX_ROUNDS, Marks};
use crate::ir::{Function, FunctionId, Inst, Op, Order, Value};
use crate::opcode::{
    ADD, AND, CALLDATACOPY, CALLDATALOAD, GT, ISZERO, LT, MLOAD, MSTORE, MSTORE8, MUL, SHL, SUB,
};

pub struct Search<'a> {
    pub function: &'a Function,
    /// For each callee, which of its parameters are offsets.
    pub offset_params: &'a SecondaryMap<FunctionId, Vec<bool>>,
    pub has_free_pointer: bool,
}

impl Search<'_> {
    /// The values that are offsets on some path, less those that another path needs for something else.
    /// A signature's word, say, is an offset only if the signature is a contract's.
    pub fn offsets(&self, order: &Order, live_params: &Marks) -> Marks {
        let counters = self.counters(order);
        let is_offset = |marks: &Marks, inst: &Inst, index: usize| {
            counters[inst.args[index]] || self.is_offset(marks, inst, index)
        };
        let certain = self.spread(order, |marks, inst, index| {
            !matches!(inst.op, Op::Jump(_)) && is_offset(marks, inst, index)
        });
        let mut likely = self.spread(order, is_offset);
        let doubtful = self.spread(order, |doubtful, inst, index| {
            let value = inst.args[index];
            let is_doubtful = || match inst.op {
                Op::Jump(target) => {
                    let passed = inst.args.iter().zip(&self.function.blocks[target].params);
                    let params: Vec<Value> = passed
                        .filter(|&(&arg, &param)| arg == value && live_params[param])
                        .map(|(_, &param)| param)
                        .collect();
                    !params.is_empty() && params.iter().all(|&param| !likely[param] || doubtful[param])
                }
                Op::Evm(ADD | SUB | MUL | SHL | AND) => doubtful[inst.results[0]],
                _ => false,
            };
            likely[value] && !certain[value] && is_doubtful()
        });
        doubtful.iter().for_each(|(value, &is_doubtful)| likely[value] &= !is_doubtful);
        likely
    }

    /// The values with which a loop starts a turn, tests for zero and goes on to count down. Gas would not
    /// last for a large one.
    fn counters(&self, order: &Order) -> Marks {
        let counted_down = self.spread(order, |marks, inst, index| match inst.op {
            Op::Evm(SUB) => index == 0 && self.function.as_constant(inst.args[1]) == Some(U256::ONE),
            Op::Evm(ADD) => self.function.as_constant(inst.args[1 - index]) == Some(U256::MAX),
            Op::Jump(target) => marks[self.function.blocks[target].params[index]],
            _ => false,
        });
        let mut counters = Marks::new();
        for data in order
            .blocks
            .iter()
            .filter(|&&block| order.is_loop_header(block))
            .map(|&block| &self.function.blocks[block])
        {
            let is_test = |inst: &&Inst| matches!(inst.op, Op::Evm(ISZERO) | Op::Branch(_));
            for tested in data.insts.iter().filter(is_test).map(|inst| inst.args[0]) {
                counters[tested] = counted_down[tested] && data.params.contains(&tested);
            }
        }
        counters
    }

    /// Marks, backwards, every argument of which `rule` holds given the marks so far.
    fn spread(&self, order: &Order, rule: impl Fn(&Marks, &Inst, usize) -> bool) -> Marks {
        let mut marks = Marks::new();
        for _ in 0..MAX_ROUNDS {
            let mut changed = false;
            for inst in order.blocks.iter().flat_map(|&block| &self.function.blocks[block].insts).rev() {
                for (index, &arg) in inst.args.iter().enumerate() {
                    if !marks[arg] && self.function.as_constant(arg).is_none() && rule(&marks, inst, index) {
                        (marks[arg], changed) = (true, true);
                    }
                }
            }
            if !changed {
                break;
            }
        }
        marks
    }

    fn is_offset(&self, marks: &Marks, inst: &Inst, index: usize) -> bool {
        let other = || self.function.as_constant(inst.args[1 - index]);
        let gives_offset = || marks[inst.results[0]];
        match inst.op {
            Op::Evm(MSTORE) if index == 1 => self.has_free_pointer && other() == Some(FREE_POINTER),
            Op::Evm(MLOAD | MSTORE | MSTORE8 | CALLDATALOAD) => index == 0,
            Op::Evm(CALLDATACOPY) | Op::Expand => true,
            Op::Evm(ADD | SUB) => gives_offset(),
            Op::Evm(MUL) => gives_offset() && other().is_some_and(|factor| factor.bit_len() <= 12),
            Op::Evm(SHL) => {
                index == 1 && gives_offset() && other().is_some_and(|count| count <= U256::from(12))
            }
            // Rounding to a multiple of a word.
            Op::Evm(AND) => gives_offset() && other().is_some_and(|mask| (!mask).bit_len() <= 5),
            Op::Evm(LT | GT) => marks[inst.args[1 - index]],
            Op::Jump(target) => marks[self.function.blocks[target].params[index]],
            Op::Call { function, .. } => self.offset_params[function].get(index) == Some(&true),
            _ => false,
        }
    }
}
