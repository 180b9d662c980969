//! Branches, guards and exits.

use evm2llvm_frontend::facts::Expression;
use evm2llvm_frontend::ir::{Block, Bound, Condition, Extent, GUARD_LIMIT, Inst, Op, Value};
use evm2llvm_frontend::opcode::{AND, EQ, ISZERO, LT, OR, SLT, SUB, XOR};
use evm2llvm_runtime::U256;
use evm2llvm_runtime::abi::STACK_LIMIT;
use evm2llvm_runtime::exit::{self, Source};
use inkwell::IntPredicate;
use inkwell::values::BasicMetadataValueEnum;

use super::body::Body;
use crate::emit::{Int, Label, Odds, field};
use crate::support::{EXIT, EXIT_FORWARD, EXIT_LAST, EXIT_LOOP};

/// How deep a condition is taken apart into branches.
const MAX_CONDITION_DEPTH: usize = 3;
/// The most slots that an exit passes as arguments. LLVM cannot spill in a function whose calls take 2 KiB.
const MAX_PASSED_SLOTS: usize = 40;

impl<'ctx> Body<'_, '_, 'ctx> {
    pub(super) fn control(&mut self, inst: &Inst) {
        let emitter = self.emitter;
        match &inst.op {
            &Op::Jump(target) => self.jump(target, &inst.args),
            &Op::Branch(sides) => self.branch(inst.args[0], sides),
            Op::Switch(switch) => self.switch(inst.args[0], switch),
            Op::Guard(condition) => self.guard(inst, condition),
            &Op::Exit { last } => self.exit(inst, last),
            &Op::Halt(status) => emitter.halt(status),
            Op::Unreachable => emitter.unreachable(),
            Op::Return => {
                self.store_stack(&inst.args);
                emitter.ret(None);
            }
            op => unreachable!("{op:?} is not about control"),
        }
    }

    /// The label that leads to a block, in this part or another.
    pub(super) fn way_to(&mut self, block: Block) -> Label<'ctx> {
        let (emitter, analysed) = (self.emitter, self.analysed);
        self.labels.get(&block).copied().unwrap_or_else(|| {
            emitter.aside("", || {
                self.call_part((self.id, block), &analysed.parts.inputs[&block]);
                emitter.unreachable();
            })
        })
    }

    fn jump(&mut self, target: Block, args: &[Value]) {
        let emitter = self.emitter;
        let params = &self.function.blocks[target].params;
        let fit = |(&param, &arg): (&Value, &Value)| {
            emitter.fit(&self.word(arg), emitter.width(&self.held(param)).bits)
        };
        let incoming: Vec<Int<'ctx>> = params.iter().zip(args).map(fit).collect();
        params
            .iter()
            .zip(&incoming)
            .for_each(|(param, int)| self.phis[param].add_incoming(&[(int, emitter.here())]));
        emitter.jump(self.way_to(target));
    }

    /// Whether a block is about to give up.
    pub(super) fn is_cold(&self, mut block: Block) -> bool {
        if let [Inst { op: Op::Jump(next), .. }] = self.function.blocks[block].insts[..] {
            block = next;
        }
        matches!(
            self.function.blocks[block].terminator().op,
            Op::Exit { .. } | Op::Halt(_) | Op::Evm(evm2llvm_frontend::opcode::REVERT)
        )
    }

    fn branch(&mut self, condition: Value, sides: [Block; 2]) {
        let odds = match sides.map(|side| self.function.blocks[side].is_rare || self.is_cold(side)) {
            [true, false] => Odds::Rare,
            [false, true] => Odds::Usual,
            _ => Odds::Even,
        };
        let sides = sides.map(|side| self.way_to(side));
        self.branch_on(condition, odds, sides, 0);
    }

    /// Goes to the first side unless `condition` is zero, testing what it was made from where that is quicker.
    fn branch_on(&self, condition: Value, odds: Odds, sides: [Label<'ctx>; 2], depth: usize) {
        let emitter = self.emitter;
        let opposite = [Odds::Usual, Odds::Even, Odds::Rare][odds as usize];
        let is_boolean = |value: Value| self.held(value).is_boolean();
        let is_near = self.analysed.is_only_tested[condition] && depth < MAX_CONDITION_DEPTH;
        let both = |first: Value, second: Value, settled: usize| {
            let (rest, mut early) = (emitter.label(""), sides);
            early[1 - settled] = rest;
            self.branch_on(
                first,
                if odds as usize == 2 * settled { odds } else { Odds::Even },
                early,
                depth + 1,
            );
            emitter.enter(rest);
            self.branch_on(second, odds, sides, depth + 1);
        };
        match self.expression(condition).filter(|&Expression(_, a, b)| is_near && self.has(a) && self.has(b))
        {
            Some(Expression(opcode @ (LT | SLT), a, b)) => {
                emitter.branch_if_less(&self.word(a), &self.word(b), opcode == SLT, odds, sides)
            }
            Some(Expression(EQ, a, b)) => emitter.branch_if_equal(&self.word(a), &self.word(b), odds, sides),
            Some(Expression(SUB | XOR, a, b)) => {
                emitter.branch_if_equal(&self.word(a), &self.word(b), opposite, [sides[1], sides[0]])
            }
            Some(Expression(ISZERO, a, _)) => self.branch_on(a, opposite, [sides[1], sides[0]], depth),
            Some(Expression(OR, a, b)) if is_boolean(condition) => both(b, a, 0),
            Some(Expression(AND, a, b)) if is_boolean(a) && is_boolean(b) => both(b, a, 1),
            _ => emitter.branch_if_nonzero(&self.word(condition), odds, sides),
        }
    }

    fn guard(&mut self, inst: &Inst, condition: &Condition) {
        let emitter = self.emitter;
        let exit = emitter.aside(&format!("pc{:04x}.exit", inst.pc), || self.exit(inst, false));
        match condition {
            Condition::Small(bounds) => {
                let excess =
                    emitter.any(bounds.iter().map(|bound| self.excess(bound, inst.args[bound.slot])));
                emitter.leave_if(emitter.is_nonzero(excess), Odds::Rare, exit);
            }
            &Condition::Allowance { slot, extent } => self.leave_for_range(inst.args[slot], extent, exit),
            Condition::BackToFront => emitter.leave_if(emitter.is_forward(), Odds::Rare, exit),
            &Condition::Overdraft(len) => {
                let overdraft = emitter.load(emitter.frame(field!(memory.order.overdraft)), 16);
                emitter.leave_if(
                    emitter.below(emitter.like(overdraft, len as i64), overdraft),
                    Odds::Rare,
                    exit,
                );
            }
            &Condition::Room(slots) => {
                let greatest_base = emitter.limb(STACK_LIMIT as i64 - slots as i64);
                emitter.leave_if(
                    emitter.compare(IntPredicate::SGT, emitter.get(field!(stack_base)), greatest_base),
                    Odds::Rare,
                    exit,
                );
                emitter.leave_if(
                    emitter.below(emitter.read_register(2), emitter.get(field!(recursion_limit))),
                    Odds::Rare,
                    exit,
                );
            }
        }
    }

    fn leave_for_range(&self, len: Value, extent: Extent, exit: Label<'ctx>) {
        let (emitter, word) = (self.emitter, self.word(len));
        let len = emitter.fit(&word, emitter.xlen);
        let reaches = |int: Int<'ctx>, least: Int<'ctx>| emitter.compare(IntPredicate::UGE, int, least);
        emitter.when(reaches(len, emitter.limb(extent.least_len() as i64)), Odds::Rare, || {
            let (is_due, size) = (emitter.uses_up_allowance(&word), || emitter.get(field!(memory.size)));
            let leaves = match extent {
                Extent::Long | Extent::Vast => is_due,
                Extent::MakesMemoryVast => {
                    emitter.and(is_due, reaches(emitter.add(size(), len), emitter.limb(Extent::VAST as i64)))
                }
                Extent::Whole => emitter.and(is_due, reaches(len, size())),
            };
            emitter.leave_if(leaves, Odds::Rare, exit)
        });
    }

    /// A register that is zero just when the value is within its bound.
    fn excess(&self, bound: &Bound, value: Value) -> Int<'ctx> {
        let (emitter, word) = (self.emitter, self.word(value));
        let (mut low, rest) = emitter.low_and_rest(&word);
        if word.fact.min() < U256::from(bound.least) {
            low = emitter.or(low, emitter.sub(low, emitter.limb(bound.least as i64)));
        }
        emitter.any([emitter.lshr(low, emitter.limb(GUARD_LIMIT.ilog2().into())), rest])
    }

    fn exit(&mut self, inst: &Inst, last: bool) {
        let emitter = self.emitter;
        let (mut sources, mut limbs) = (Vec::new(), Vec::new());
        let (deep, passed) = inst.args.split_at(inst.args.len().saturating_sub(MAX_PASSED_SLOTS));
        if !deep.is_empty() {
            self.store_stack(deep);
            sources.resize(deep.len(), Source::InPlace);
        }
        for word in self.words(passed) {
            sources.push(word.fact.constant().map(Source::Constant).unwrap_or_else(|| {
                let own = emitter.split(word.int);
                limbs.extend(own.iter().map(|&limb| BasicMetadataValueEnum::from(limb)));
                Source::Limbs { count: own.len() as u8, signed: word.signed }
            }));
        }
        let gas = u32::try_from(inst.gas).unwrap_or_else(|_| {
            emitter.charge_static(inst.gas);
            0
        });
        let record = exit::encode(inst.pc, gas, &sources);
        let record = *self
            .contract
            .records
            .entry(record)
            .or_insert_with_key(|record| emitter.constant_bytes("exit", record, 4));
        let may_return = !last && self.function.outputs.is_some();
        let routine = match self.function.loop_height {
            Some(_) => EXIT_LOOP,
            None if may_return && self.function.may_return_forward => EXIT_FORWARD,
            None if may_return => EXIT,
            None => EXIT_LAST,
        };
        emitter.call(emitter.exit_routine(routine), &[vec![record.into()], limbs].concat());
        if may_return { emitter.ret(None) } else { emitter.unreachable() }
    }
}
