//! Turns the stack into SSA values.
//!
//! Each node becomes a block that takes every slot but its labels as a parameter, so no value crosses
//! blocks in any other way. Wherever a guard might be wanted there is one with an empty condition, which
//! holds the stack. The first passes rely on both, and tidy both away.

mod calls;

use std::collections::BTreeMap;

use calls::Calls;
use cranelift_entity::EntityRef;
use evm2llvm_runtime::abi::{RETURN_SENTINEL, SHORT_RANGE};
use evm2llvm_runtime::{Status, U256};

use crate::code::{Action, Code, Instruction, Pc};
use crate::evaluate::evaluate;
use crate::facts::Fact;
use crate::flow::{CallSite, Callee, End, Graph, Node, NodeId, Plan, Slot, Target};
use crate::ir::{
    Block, Condition, EntryFacts, Extent, Function, FunctionId, Inst, Op, Program, Switch, Value, Values,
};
use crate::opcode::{self, CALLDATALOAD, Effect, JUMPDEST, MLOAD};
use crate::{Guide, Settings};

/// A taller stack makes an exit too large to be worth a guard.
const MAX_GUARDED_HEIGHT: usize = 96;
const USUAL_HEIGHT: u64 = 64;

pub fn lift(code: &Code<'_>, plan: &Plan, settings: &Settings) -> Program {
    let calls = Calls::new(plan);
    let ids =
        calls.order.iter().enumerate().map(|(index, &callee)| (callee, FunctionId::new(index + 1))).collect();
    let graphs =
        || std::iter::once(&plan.root).chain(calls.order.iter().map(|callee| &plan.functions[callee].1));
    let cost = |graph: &Graph| graph.nodes.values().map(|node| node_cost(node, settings)).sum::<u64>();
    let total: u64 = graphs().map(cost).sum();

    let over_budget = total > settings.max_weight || plan.root.over_budget;
    let mut program = Program { over_budget, ..Program::default() };
    let mut add = |graph: &Graph, function: Function, budget: u64| {
        let shared =
            Shared { code, plan, calls: &calls, ids: &ids, guide: &settings.guide, trace: settings.trace };
        let lifter = Lifter { shared, graph, function, block: Function::ENTRY, stack: Vec::new(), gas: 0 };
        program.functions.push(lifter.lift(budget, settings));
    };
    for (graph, callee) in graphs().zip(std::iter::once(None).chain(calls.order.iter().map(Some))) {
        let mut function = Function::default();
        if let Some(callee) = callee {
            function.pc = callee.pc;
            function.outputs = plan.functions[callee].0.outputs;
            function.is_recursive = calls.needs[callee].is_recursive;
        }
        // Every function gives up the same share of its nodes, those furthest from its entry.
        add(graph, function, cost(graph) * settings.max_weight.min(total) / total);
    }
    for graph in &plan.loops {
        let (mut function, top) = (Function::default(), &graph.nodes[NodeId::new(0)]);
        (function.pc, function.outputs, function.loop_height) = (top.pc, Some(0), Some(graph.max_height));
        function.entry_facts = Some(EntryFacts { params: vec![Fact::ANY; top.stack.len()], least_memory: 0 });
        add(graph, function, u64::MAX);
    }
    program
}

fn node_cost(node: &Node, settings: &Settings) -> u64 {
    let height = node.stack.len() as u64;
    let traces = if settings.trace { u64::from(node.end_pc - node.pc + 1) * (height + 8) } else { 0 };
    // Any node may end in an exit or a join, which on a tall stack outweighs the rest.
    u64::from(node.weight) + height / 8 + 4 * height.saturating_sub(USUAL_HEIGHT) + traces
}

#[derive(Clone, Copy)]
struct Shared<'a> {
    code: &'a Code<'a>,
    plan: &'a Plan,
    calls: &'a Calls,
    ids: &'a BTreeMap<Callee, FunctionId>,
    guide: &'a Guide,
    trace: bool,
}

struct Lifter<'a> {
    shared: Shared<'a>,
    graph: &'a Graph,
    function: Function,
    block: Block,
    stack: Vec<Value>,
    /// Static gas that no instruction charges yet.
    gas: u64,
}

fn block_of(node: NodeId) -> Block {
    Block::new(node.index() + 1)
}

fn is_parameter(slot: Slot) -> bool {
    matches!(slot, Slot::Unknown | Slot::Guess(_) | Slot::Flag(_))
}

impl Lifter<'_> {
    fn lift(mut self, mut budget: u64, settings: &Settings) -> Function {
        let (graph, first) = (self.graph, NodeId::new(0));
        self.function.add_block(self.function.pc);
        graph.nodes.values().for_each(|node| _ = self.function.add_block(node.pc));
        self.start(Function::ENTRY, &graph.nodes[first]);
        self.offer_guard(self.function.pc);
        self.go(self.function.pc, first);

        let mut is_lifted = vec![false; graph.nodes.len()];
        for (id, node) in &graph.nodes {
            self.start(block_of(id), node);
            budget = budget
                .checked_sub(node_cost(node, settings))
                .inspect(|_| is_lifted[id.index()] = true)
                .unwrap_or(0);
            if is_lifted[id.index()] && !node.is_cold { self.node(node) } else { self.exit(node.pc, false) }
        }
        self.function
    }

    fn start(&mut self, block: Block, node: &Node) {
        self.block = block;
        self.stack.clear();
        for &slot in &node.stack {
            let value = match slot {
                Slot::Label(pc) => self.function.constant(U256::from(pc)),
                Slot::Return => self.function.constant(U256::from(RETURN_SENTINEL)),
                Slot::Unknown | Slot::Guess(_) | Slot::Flag(_) => self.function.variable(),
            };
            self.function.blocks[block].params.extend(is_parameter(slot).then_some(value));
            self.stack.push(value);
        }
    }

    fn emit(&mut self, pc: Pc, op: Op, args: &[Value], results: usize) {
        let mut inst = Inst::new(pc, op, args);
        inst.results.extend((0..results).map(|_| self.function.variable()));
        self.stack.extend(&inst.results);
        let insts = &mut self.function.blocks[self.block].insts;
        if self.gas != 0 && inst.op.effect() != Effect::Pure {
            insts.push(Inst::new(pc, Op::Charge(std::mem::take(&mut self.gas)), &[]));
        }
        insts.push(inst);
    }

    fn emit_with_stack(&mut self, pc: Pc, op: Op) {
        self.emit(pc, op, &self.stack.clone(), 0);
    }

    fn offer_guard(&mut self, pc: Pc) {
        if self.stack.len() <= MAX_GUARDED_HEIGHT {
            self.emit_with_stack(pc, Op::Guard(Condition::Small(Vec::new())));
        }
    }

    /// Offers to leave a long range to the interpreter, which can turn memory round for it.
    fn guard_ranges(&mut self, pc: Pc, opcode: u8) {
        let mut slots = opcode::moved_lengths(opcode).map(|position| self.stack.len() - 1 - position);
        let may_be_long = |&slot: &usize| {
            self.function.as_constant(self.stack[slot]).is_none_or(|len| len > U256::from(SHORT_RANGE))
        };
        if let Some(slot) = slots.find(may_be_long).filter(|_| self.stack.len() <= MAX_GUARDED_HEIGHT) {
            self.emit_with_stack(pc, Op::Guard(Condition::Allowance { slot, extent: Extent::Long }));
        }
    }

    fn exit(&mut self, pc: Pc, last: bool) {
        self.emit_with_stack(pc, Op::Exit { last });
    }

    fn trace(&mut self, instruction: Instruction) {
        if self.shared.trace {
            self.emit_with_stack(instruction.pc, Op::Trace(instruction.opcode));
        }
    }

    fn node(&mut self, node: &Node) {
        let mut instruction = self.shared.code.at(node.pc);
        if instruction.opcode == JUMPDEST && node.pc != node.end_pc {
            self.offer_guard(node.pc);
        }
        while instruction.pc != node.end_pc {
            self.instruction(instruction);
            instruction = self.shared.code.at(instruction.next);
        }
        let pc = node.end_pc;
        match &node.end {
            End::Fall(next) => self.go(pc, *next),
            End::Finish => self.instruction(instruction),
            End::Exit => self.exit(pc, false),
            End::Doomed => self.exit(pc, true),
            End::Halt(status) => {
                self.trace(instruction);
                self.emit(pc, Op::Halt(*status), &[], 0);
            }
            End::Jump(target) => self.take(instruction, target),
            End::Branch { taken: Some(target), fall: None } => self.take(instruction, target),
            End::Branch { taken: None, fall } => self.fall(instruction, fall.expect("a branch has a side")),
            End::Branch { taken: Some(target), fall: Some(fall) } => {
                let sides = [pc, instruction.next].map(|pc| self.function.add_block(pc));
                let taken = if let Target::Node(node) = target { Some(*node) } else { None };
                for (side, node) in sides.into_iter().zip([taken, Some(*fall)]) {
                    self.function.blocks[side].is_rare =
                        node.is_some_and(|node| !self.shared.guide.has_seen(self.graph.nodes[node].pc));
                }
                self.emit(pc, Op::Branch(sides), &[self.stack[self.stack.len() - 2]], 0);
                self.within(sides[0], |lifter| lifter.take(instruction, target));
                self.within(sides[1], |lifter| lifter.fall(instruction, *fall));
            }
        }
    }

    /// Fills `block`, which starts with the present stack, and then puts that stack back.
    fn within(&mut self, block: Block, fill: impl FnOnce(&mut Self)) {
        let stack = self.stack.clone();
        self.block = block;
        fill(self);
        self.stack = stack;
    }

    /// Pays for an instruction, and returns its operands, top first.
    fn consume(&mut self, instruction: Instruction) -> Values {
        self.trace(instruction);
        self.gas += instruction.gas;
        let operands = if instruction.action == Action::Operate { instruction.arity().0 } else { 0 };
        self.stack.drain(self.stack.len() - operands..).rev().collect()
    }

    fn instruction(&mut self, instruction: Instruction) {
        let Instruction { pc, opcode, action, .. } = instruction;
        if action == Action::Operate {
            self.guard_ranges(pc, opcode);
        }
        let args = self.consume(instruction);
        match action {
            Action::Push(word) => self.stack.push(self.function.constant(word)),
            Action::PushVarying => self.emit(pc, Op::Immediate(opcode - opcode::PUSH0), &[], 1),
            Action::Shuffle(shuffle) => shuffle.apply(&mut self.stack),
            Action::Operate if opcode == JUMPDEST => {}
            Action::Operate if let Some(word) = self.fold(opcode, &args) => {
                self.stack.push(self.function.constant(word))
            }
            Action::Operate => {
                let row = opcode::row(opcode);
                for &(offset, len) in row.ranges {
                    self.emit(pc, Op::Expand, &[args[offset], args[len]], 0);
                }
                if row.word_gas != 0 {
                    self.emit(pc, Op::ChargeWords(row.word_gas), &[args[row.ranges[0].1]], 0);
                }
                self.emit(pc, Op::Evm(opcode), &args, instruction.arity().1);
                if matches!(opcode, MLOAD | CALLDATALOAD) {
                    self.offer_guard(instruction.next);
                }
            }
            Action::Invalid | Action::Unknown => unreachable!("such an instruction ends its node"),
        }
    }

    fn fold(&self, opcode: u8, args: &[Value]) -> Option<U256> {
        let constants: Option<Vec<U256>> = args.iter().map(|&arg| self.function.as_constant(arg)).collect();
        evaluate(opcode, &constants.filter(|_| opcode::row(opcode).effect == Effect::Pure)?)
    }

    fn go(&mut self, pc: Pc, node: NodeId) {
        let slots = &self.graph.nodes[node].stack;
        let passed = self.stack[self.stack.len() - slots.len()..].iter().zip(slots);
        let args: Values = passed.filter(|&(_, &slot)| is_parameter(slot)).map(|(&value, _)| value).collect();
        self.emit(pc, Op::Jump(block_of(node)), &args, 0);
    }

    fn fall(&mut self, jump: Instruction, next: NodeId) {
        self.consume(jump);
        self.go(jump.pc, next);
    }

    fn take(&mut self, jump: Instruction, target: &Target) {
        let Target::Computed(targets) = target else {
            self.consume(jump);
            return self.follow(jump.pc, target);
        };
        let cases: Vec<_> =
            targets.iter().map(|&(pc, _)| (U256::from(pc), self.function.add_block(pc))).collect();
        let default = self.function.add_block(jump.pc);
        let switch = Op::Switch(Box::new(Switch { cases: cases.clone(), default }));
        self.emit(jump.pc, switch, &[self.stack[self.stack.len() - 1]], 0);
        for (&(_, block), &(_, node)) in cases.iter().zip(targets) {
            self.within(block, |lifter| lifter.fall(jump, node));
        }
        self.within(default, |lifter| lifter.exit(jump.pc, false));
    }

    fn follow(&mut self, pc: Pc, target: &Target) {
        match target {
            Target::Node(node) => self.go(pc, *node),
            Target::Invalid => self.emit(pc, Op::Halt(Status::InvalidJump), &[], 0),
            Target::Return => self.emit_with_stack(pc, Op::Return),
            Target::Call { callee, then } => self.call(pc, *callee, then.as_deref()),
            Target::Computed(_) => unreachable!("a call returns to a known place"),
        }
    }

    fn call(&mut self, pc: Pc, callee: Callee, then: Option<&Target>) {
        let Shared { plan, calls, ids, .. } = self.shared;
        let signature = plan.functions[&callee].0;
        let base = self.stack.len() - signature.inputs;
        if let Some(slots) = calls.room_to_test(CallSite { callee, base, is_cold: false }) {
            self.emit_with_stack(callee.pc, Op::Guard(Condition::Room(slots)));
        }
        let mut args = self.stack.split_off(base);
        let return_address = args.remove(signature.inputs - 1 - callee.return_depth);
        let op = Op::Call {
            function: ids[&callee],
            base: if calls.needs[&callee].counts_base { base } else { 0 },
        };
        self.emit(pc, op, &args, signature.outputs.unwrap_or(0));
        let Some(then) = then else { return self.emit(pc, Op::Unreachable, &[], 0) };
        if let Some(pc) =
            self.function.as_constant(return_address).and_then(|word| self.shared.code.destination(word))
        {
            self.offer_guard(pc);
        }
        self.follow(pc, then);
    }
}
