//! Lowers the blocks and instructions of one part.

use std::collections::HashMap;

use evm2llvm_frontend::facts::{Expression, Fact};
use evm2llvm_frontend::ir::{Block, Condition, Function, FunctionId, Inst, Op, Value};
use evm2llvm_frontend::opcode::{self, Effect};
use inkwell::values::{BasicMetadataValueEnum, PhiValue};

use super::parts::reach;
use super::{Analysed, Contract, PartId, is_repeated};
use crate::emit::{Emitter, Int, Label, Registers, Routine, Word, field};

pub struct Body<'b, 'a, 'ctx> {
    pub contract: &'b mut Contract<'a, 'ctx>,
    pub emitter: &'a Emitter<'ctx>,
    pub id: FunctionId,
    pub analysed: &'a Analysed<'a>,
    pub function: &'a Function,
    pub labels: HashMap<Block, Label<'ctx>>,
    pub phis: HashMap<Value, PhiValue<'ctx>>,
    words: HashMap<Value, Word<'ctx>>,
    /// The position of the instruction being lowered.
    pub position: u32,
}

/// LLVM's time on a basic block grows faster than its length.
const MAX_BLOCK_WEIGHT: u64 = 1000;

pub fn lower(contract: &mut Contract<'_, '_>, part @ (id, start): PartId) {
    let (emitter, analysed) = (contract.emitter, &contract.functions[id]);
    let function = analysed.function;
    let mut limbs = emitter.begin(contract.part(part), Registers::All).into_iter();
    let (labels, phis, words) = Default::default();
    let mut body = Body { contract, emitter, id, analysed, function, labels, phis, words, position: 0 };
    for &input in &analysed.parts.inputs[&start] {
        let fact = body.held(input);
        let own: Vec<Int<'_>> =
            limbs.by_ref().take(emitter.width(&fact).bits.div_ceil(emitter.xlen) as usize).collect();
        body.words.insert(input, emitter.word(emitter.join(&own), fact));
    }

    let mut blocks = reach(function, start, |block| analysed.parts.inputs.contains_key(&block));
    blocks.sort_unstable_by_key(|&block| analysed.facts.order.start[block]);
    let entry = emitter.here();
    blocks.iter().for_each(|&block| body.declare(block));
    emitter.enter(entry);
    emitter.jump(body.labels[&start]);
    blocks.iter().for_each(|&block| body.block(block));
}

impl<'ctx> Body<'_, '_, 'ctx> {
    pub fn held(&self, value: Value) -> Fact {
        self.contract.held(self.analysed, value)
    }

    fn declare(&mut self, block: Block) {
        let (emitter, data) = (self.emitter, &self.function.blocks[block]);
        let label = emitter.label(&format!("pc{:04x}.{block}", data.pc));
        self.labels.insert(block, label);
        emitter.enter(label);
        for &param in data.params.iter().filter(|_| block != Function::ENTRY) {
            let fact = self.held(param);
            let phi = emitter
                .builder
                .build_phi(emitter.int_type(emitter.width(&fact).bits), &param.to_string())
                .unwrap();
            self.phis.insert(param, phi);
            self.words.insert(param, emitter.word(phi.as_basic_value().into_int_value(), fact));
        }
    }

    fn block(&mut self, block: Block) {
        let (facts, insts) = (&self.analysed.facts, &self.function.blocks[block].insts);
        self.emitter.enter(self.labels[&block]);
        let mut weight = 0;
        for (index, inst) in insts.iter().enumerate() {
            self.position = facts.order.start[block] + index as u32;
            self.emitter.locate(inst.pc);
            weight += inst.weight();
            if weight > MAX_BLOCK_WEIGHT {
                weight = 0;
                self.emitter.split_block();
            }
            self.instruction(inst);
            if let Op::Call { function: callee, .. } = inst.op
                && self.contract.functions[callee].function.may_return_forward
                && insts[index + 1].op != Op::Guard(Condition::BackToFront)
            {
                self.emitter.turn_back();
            }
        }
    }

    /// A value, as narrow as it is known to be here.
    pub fn word(&self, value: Value) -> Word<'ctx> {
        let emitter = self.emitter;
        if let Some(constant) = self.function.as_constant(value) {
            return emitter.constant(constant);
        }
        let word = match self.analysed.repeated.get(&value) {
            Some(&opcode) => emitter.operate(opcode, &[], false).expect("it has a result"),
            None => self.words[&value],
        };
        let fact = self.analysed.facts.at(self.function, value, self.position);
        if emitter.options.checked {
            self.assert_fact(&word, &fact);
            return word;
        }
        if fact == word.fact { word } else { emitter.recast(&word, fact) }
    }

    pub fn words(&self, values: &[Value]) -> Vec<Word<'ctx>> {
        values.iter().map(|&value| self.word(value)).collect()
    }

    fn define(&mut self, inst: &Inst, index: usize, word: Word<'ctx>) {
        let name = inst.op.opcode().map_or("result".into(), |opcode| opcode::name(opcode).to_lowercase());
        if !word.int.is_const() && word.int.get_name().is_empty() {
            word.int.set_name(&format!("pc{:04x}.{name}", inst.pc));
        }
        self.words.insert(inst.results[index], word);
    }

    fn instruction(&mut self, inst: &Inst) {
        let emitter = self.emitter;
        match inst.op {
            Op::Guard(_) | Op::Exit { .. } => {}
            Op::Evm(opcode) if opcode::row(opcode).effect == Effect::Host => emitter.owe(inst.gas),
            _ => emitter.charge_static(inst.gas),
        }
        match inst.op {
            _ if is_repeated(inst) => {}
            Op::Evm(opcode) | Op::InBounds(opcode) => {
                let (args, in_bounds) = (self.words(&inst.args), matches!(inst.op, Op::InBounds(_)));
                if in_bounds && emitter.options.checked {
                    self.assert_in_bounds(opcode, &args);
                }
                emitter
                    .operate(opcode, &args, in_bounds)
                    .into_iter()
                    .for_each(|result| self.define(inst, 0, result));
            }
            Op::Immediate(len) => {
                let place = emitter.routine(
                    Routine::LoadCode,
                    &[emitter.limb(i64::from(inst.pc) + 1), emitter.limb(len.into())],
                );
                self.define(
                    inst,
                    0,
                    emitter.load_word(emitter.to_pointer(place), Fact::unsigned(8 * usize::from(len))),
                );
            }
            Op::Expand => emitter.expand(&self.word(inst.args[0]), &self.word(inst.args[1])),
            Op::SetMemorySize(size) => emitter.set_memory_size(emitter.limb(size.into())),
            Op::ChargeWords(gas) => emitter.charge_words(gas, &self.word(inst.args[0])),
            Op::Charge(gas) => emitter.charge_static(gas),
            Op::CheckGas => emitter.check_gas(),
            Op::ProductFits(expected) => {
                let fits = emitter.product_fits(&self.word(inst.args[0]), &self.word(inst.args[1]));
                self.define(
                    inst,
                    0,
                    emitter.word(if expected { fits } else { emitter.is_zero(fits) }, Fact::BOOLEAN),
                );
            }
            Op::Call { function, base } => self.call(inst, function, base as i64),
            Op::Trace(opcode) => {
                self.store_stack(&inst.args);
                emitter.trace(emitter.limb(inst.pc.into()), opcode, emitter.limb(inst.args.len() as i64));
            }
            Op::AssertEqual => self.assert_equal(&self.word(inst.args[0]), &self.word(inst.args[1])),
            _ => self.control(inst),
        }
    }

    /// Puts values at the bottom of the interpreter's stack, where a function also leaves its results.
    pub fn store_stack(&self, values: &[Value]) {
        let bottom = self.emitter.stack_slot(0);
        for (index, &value) in values.iter().enumerate() {
            self.emitter.store(
                self.emitter.offset(bottom, 32 * index as i64),
                self.emitter.fit(&self.word(value), 256),
            );
        }
    }

    /// Calls a part with these values for its inputs.
    pub fn call_part(&mut self, part: PartId, values: &[Value]) {
        let (emitter, callee) = (self.emitter, &self.contract.functions[part.0]);
        let limbs = callee.parts.inputs[&part.1].iter().zip(values).flat_map(|(&input, &value)| {
            emitter.limbs(
                &self.word(value),
                emitter.width(&self.contract.held(callee, input)).bits.max(emitter.xlen),
            )
        });
        let args: Vec<BasicMetadataValueEnum<'ctx>> = limbs.map(Into::into).collect();
        emitter.call(self.contract.part(part), &args);
    }

    fn call(&mut self, inst: &Inst, callee: FunctionId, base: i64) {
        let emitter = self.emitter;
        let move_base = |slots: i64| {
            if slots != 0 {
                emitter.set(
                    field!(stack_base),
                    emitter.add(emitter.get(field!(stack_base)), emitter.limb(slots)),
                );
            }
        };
        move_base(base);
        self.call_part((callee, Function::ENTRY), &inst.args);
        move_base(-base);
        for index in 0..inst.results.len() {
            self.define(inst, index, emitter.load_word(emitter.stack_slot(index), Fact::ANY));
        }
    }

    pub fn expression(&self, value: Value) -> Option<Expression> {
        self.analysed.facts.expression(value)
    }

    /// Whether this part holds a value, or can make it.
    pub fn has(&self, value: Value) -> bool {
        self.words.contains_key(&value)
            || self.analysed.repeated.contains_key(&value)
            || self.function.as_constant(value).is_some()
    }
}
