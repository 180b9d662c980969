//! The interpreter: a handler for each opcode, chained by tail calls with its state in registers.
//!
//! The stack is in memory and grows upwards, but its top word may be held in registers: each opcode has a
//! handler for each [`Holding`]. Gas is exact before and after every opcode.

use evm2llvm_frontend::facts::Fact;
use evm2llvm_frontend::opcode::{self, *};
use evm2llvm_runtime::Status;
use evm2llvm_runtime::abi::{CODE_REGISTER, STACK_LIMIT, TOP_REGISTER};
use inkwell::module::Linkage;
use inkwell::types::FunctionType;
use inkwell::values::{BasicMetadataValueEnum, FunctionValue, LLVMTailCallKind};

use super::stack::{Holding, Stack};
use crate::emit::{Emitter, Int, Pointer, Registers, Word, field};

/// Which of `fastcc`'s twelve arguments hold the state: those that the routines leave alone.
const STATE_ARGUMENTS: [usize; 5] = [6, 7, 9, 10, 11];
const ARGUMENTS: usize = 12;
/// Where the limbs of a held word start: the same place as in the routine that stores one.
const HELD_ARGUMENT: usize = 1;

#[derive(Clone, Copy)]
pub struct State<'ctx> {
    /// The address of the opcode being run.
    pub code: Int<'ctx>,
    pub stack: Stack<'ctx>,
    handlers: Int<'ctx>,
}

impl<'ctx> State<'ctx> {
    pub fn with(self, stack: Stack<'ctx>) -> Self {
        Self { stack, ..self }
    }
}

pub struct Interpreter<'a, 'ctx> {
    pub emitter: &'a Emitter<'ctx>,
    kind: FunctionType<'ctx>,
    handlers: Pointer<'ctx>,
}

impl<'a, 'ctx> Interpreter<'a, 'ctx> {
    pub fn define(emitter: &'a Emitter<'ctx>) -> Self {
        let kind = emitter.signature(ARGUMENTS, false);
        // A trace names even an opcode that does not exist, so each needs a handler of its own.
        let canonical = |opcode: u8| {
            if emitter.schedule.gas(opcode).is_some() || emitter.options.trace { opcode } else { INVALID }
        };
        let handler = |(opcode, holding): (u8, Holding)| -> FunctionValue<'ctx> {
            let name = if OpCode::new(opcode).is_some() {
                opcode::name(opcode).into()
            } else {
                format!("{opcode:02X}")
            };
            let function = emitter.declare(&format!("evm2llvm.op.{name}.{holding:?}"), kind);
            function.set_call_conventions(Emitter::FAST);
            function.set_linkage(Linkage::Internal);
            function
        };
        let cases = || {
            (0..=u8::MAX)
                .flat_map(|opcode| Holding::all(emitter).iter().map(move |&holding| (opcode, holding)))
        };
        let row = |opcode: u8| {
            let holdings =
                Holding::all(emitter).iter().cycle().take(Holding::all(emitter).len().next_power_of_two());
            holdings.map(move |&holding| {
                handler((canonical(opcode), holding)).as_global_value().as_pointer_value()
            })
        };
        let table: Vec<_> = (0..=u8::MAX).flat_map(row).collect();
        let handlers = emitter
            .constant_data("handlers", emitter.pointer_type().const_array(&table).into(), 8)
            .as_pointer_value();
        let interpreter = Self { emitter, kind, handlers };
        for (opcode, holding) in cases().filter(|&(opcode, _)| canonical(opcode) == opcode) {
            let params = emitter.begin(handler((opcode, holding)), Registers::All);
            let [code, top, bottom, limit, handlers] = STATE_ARGUMENTS.map(|index| params[index]);
            let stack = Stack::new(top, bottom, limit, holding.word(emitter, &params[HELD_ARGUMENT..]));
            emitter.made_call.set(false);
            interpreter.handler(opcode, State { code, stack, handlers });
        }
        interpreter
    }

    /// Interprets from `pc` with a stack of `height` slots. Comes back only after a jump to the sentinel.
    pub fn run(&self, pc: Int<'ctx>, height: Int<'ctx>) {
        let emitter = self.emitter;
        let code = emitter.add(emitter.get(field!(code.bytes)), pc);
        let top =
            emitter.plus(emitter.add(emitter.get(field!(stack)), emitter.shl(height, emitter.limb(5))), -32);
        emitter.watch_stores(true);
        self.call_handler(self.state(code, top, None), LLVMTailCallKind::LLVMTailCallKindNone);
        emitter.watch_stores(false);
    }

    fn state(&self, code: Int<'ctx>, top: Int<'ctx>, held: Option<Word<'ctx>>) -> State<'ctx> {
        let emitter = self.emitter;
        let bottom = emitter.get(field!(stack));
        let last = emitter.sub(emitter.limb(STACK_LIMIT as i64 - 1), emitter.get(field!(stack_base)));
        let limit = emitter.add(bottom, emitter.shl(last, emitter.limb(5)));
        State {
            code,
            stack: Stack::new(top, bottom, limit, held),
            handlers: emitter.to_address(self.handlers),
        }
    }

    fn call_handler(&self, state @ State { code, stack, handlers }: State<'ctx>, tail: LLVMTailCallKind) {
        let emitter = self.emitter;
        let (holding, step) = (Holding::of(emitter, &stack.held), i64::from(emitter.limb_bytes()));
        let row_bytes = step * Holding::all(emitter).len().next_power_of_two() as i64;
        let row = emitter.add(handlers, emitter.mul(self.code_byte(&state, 0), emitter.limb(row_bytes)));
        let handler =
            emitter.load(emitter.offset(emitter.to_pointer(row), holding as i64 * step), emitter.xlen);
        let mut args: [BasicMetadataValueEnum<'ctx>; ARGUMENTS] =
            [emitter.limb_type().get_poison().into(); ARGUMENTS];
        let held = stack.held.iter().flat_map(|word| emitter.split(emitter.fit(word, holding.bits(emitter))));
        let fixed = STATE_ARGUMENTS.into_iter().zip([code, stack.top, stack.bottom, stack.limit, handlers]);
        for (index, value) in fixed.chain((HELD_ARGUMENT..).zip(held)) {
            args[index] = value.into();
        }
        let call =
            emitter.builder.build_indirect_call(self.kind, emitter.to_pointer(handler), &args, "").unwrap();
        call.set_call_convention(Emitter::FAST);
        call.set_tail_call_kind(tail);
    }

    /// Goes on to the opcode `len` bytes further.
    pub fn next(&self, state @ State { stack, .. }: State<'ctx>, len: i64) {
        let emitter = self.emitter;
        let code = self.advance_in_place(CODE_REGISTER, state.code, len);
        let top = self.advance_in_place(TOP_REGISTER, stack.top, 32 * stack.growth);
        // After a call it is cheaper to work the rest out again than to have kept it.
        let state = if emitter.made_call.get() {
            self.state(code, top, stack.held)
        } else {
            State { code, stack: Stack::new(top, stack.bottom, stack.limit, stack.held), ..state }
        };
        self.call_handler(state, LLVMTailCallKind::LLVMTailCallKindMustTail);
        emitter.ret(None);
    }

    /// Left to itself, LLVM adds early into another register, and then has to copy the sum back.
    fn advance_in_place(&self, register: u8, address: Int<'ctx>, bytes: i64) -> Int<'ctx> {
        if bytes == 0 {
            return address;
        }
        let (text, constraints) = (format!("addi $0, $1, {bytes}"), format!("={{x{register}}},r"));
        self.emitter.assembly(&text, &constraints, 1, &[address]).expect("it has an output")
    }

    pub fn code_byte(&self, state: &State<'ctx>, offset: i64) -> Int<'ctx> {
        self.emitter.load_byte(self.emitter.offset(self.emitter.to_pointer(state.code), offset))
    }

    pub fn pay(&self, gas: u64) {
        if gas != 0 {
            self.emitter.charge_static(gas);
            self.emitter.check_gas();
        }
    }

    fn handler(&self, opcode: u8, state: State<'ctx>) {
        let emitter = self.emitter;
        let pc = || emitter.sub(state.code, emitter.get(field!(code.bytes)));
        if emitter.options.trace {
            emitter.check_gas();
            let height = emitter
                .lshr(emitter.sub(emitter.plus(state.stack.top, 32), state.stack.bottom), emitter.limb(5));
            emitter.trace(pc(), opcode, height);
        }
        let Some(gas) = emitter.schedule.gas(opcode) else { return emitter.halt(Status::InvalidOpcode) };
        match opcode {
            JUMP | JUMPI => return self.jump(opcode, state),
            PUSH2 if !emitter.options.trace => self.fuse_push_and_jump(state),
            _ if opcode::row(opcode).effect == Effect::Host => return self.operate(opcode, state, gas),
            _ => {}
        }
        self.pay(gas);
        match opcode {
            JUMPDEST => self.next(state, 1),
            PC => self.push(state, emitter.word(pc(), Fact::unsigned(emitter.xlen as usize)), 1),
            PUSH0..=PUSH32 => self.push_bytes(state, (opcode - PUSH0).into()),
            DUPN | SWAPN | EXCHANGE => self.shuffle_by_immediate(opcode, state),
            _ => match Shuffle::of(opcode, 0) {
                Some(shuffle) => self.next(state.with(state.stack.shuffled(emitter, shuffle)), 1),
                None => self.operate(opcode, state, 0),
            },
        }
    }

    fn push(&self, state: State<'ctx>, word: Word<'ctx>, len: i64) {
        state.stack.check(self.emitter, 0, 1);
        self.next(state.with(state.stack.spilled(self.emitter).pushed(self.emitter, word)), len);
    }

    fn push_bytes(&self, state: State<'ctx>, len: i64) {
        let emitter = self.emitter;
        state.stack.check(emitter, 0, 1);
        let stack = state.stack.spilled(emitter);
        if len <= 4 {
            let bytes = (1..=len).map(|index| self.code_byte(&state, index));
            let int = bytes.reduce(|high, low| emitter.or(emitter.shl(high, emitter.limb(8)), low));
            let word = emitter.word(int.unwrap_or(emitter.limb(0)), Fact::unsigned(32));
            return self.next(state.with(stack.pushed(emitter, word)), len + 1);
        }
        let stack = stack.grown(1);
        let (slot, step) = (stack.slot(emitter, 0), i64::from(emitter.limb_bytes()));
        (len / step..32 / step)
            .for_each(|limb| emitter.store(emitter.offset(slot, limb * step), emitter.limb(0)));
        for index in 0..len {
            let byte = emitter.load(emitter.offset(emitter.to_pointer(state.code), len - index), 8);
            emitter.store(emitter.offset(slot, index), byte);
        }
        self.next(state.with(stack), len + 1);
    }

    /// DUPN, SWAPN or EXCHANGE, by a table of the two depths that each immediate means.
    fn shuffle_by_immediate(&self, opcode: u8, state: State<'ctx>) {
        let emitter = self.emitter;
        let mut stack = state.stack.spilled(emitter);
        let depths = (0..=u8::MAX).flat_map(|immediate| match Shuffle::of(opcode, immediate) {
            Some(Shuffle::Copy(depth)) => [0, depth as u8],
            Some(Shuffle::Swap(first, second)) => [first as u8, second as u8],
            _ => [0, 0],
        });
        let table = emitter.constant_bytes("depths", &depths.collect::<Vec<u8>>(), 1);
        let row = emitter.advance(table, emitter.shl(self.code_byte(&state, 1), emitter.limb(1)));
        let [first, second] = [0, 1].map(|index| emitter.load_byte(emitter.offset(row, index)));
        emitter.halt_if(emitter.is_zero(second), Status::InvalidOpcode);
        let [first, second] =
            [first, second].map(|depth| emitter.sub(stack.top, emitter.shl(depth, emitter.limb(5))));
        emitter.halt_if(emitter.below(second, stack.bottom), Status::StackUnderflow);
        if opcode == DUPN {
            stack.check(emitter, 0, 1);
            stack = stack.grown(1);
            emitter.move_word(emitter.to_pointer(second), stack.slot(emitter, 0), false);
        } else {
            emitter.move_word(emitter.to_pointer(first), emitter.to_pointer(second), true);
        }
        self.next(state.with(stack), 2);
    }

    /// `unpaid` is static gas that the opcode's hook will check.
    fn operate(&self, opcode: u8, state: State<'ctx>, unpaid: u64) {
        let (emitter, row, (inputs, outputs)) = (self.emitter, opcode::row(opcode), opcode::arity(opcode));
        state.stack.check(emitter, inputs, outputs);
        let stack = if inputs == 0 && outputs > 0 { state.stack.spilled(emitter) } else { state.stack };
        for &(offset, len) in row.ranges {
            emitter.expand(&stack.read(emitter, offset), &stack.read(emitter, len));
        }
        if row.word_gas != 0 {
            emitter.charge_words(row.word_gas, &stack.read(emitter, row.ranges[0].1));
        }
        let args: Vec<Word<'ctx>> = (0..inputs).map(|depth| stack.read(emitter, depth)).collect();
        emitter.owe(unpaid);
        let result = emitter.operate(opcode, &args, false);
        if matches!(opcode, MSTORE | MSTORE8) {
            emitter.reflect_store(opcode, &args[0]);
        }
        if !opcode::ends_frame(opcode) {
            let stack =
                result.into_iter().fold(stack.popped(inputs), |stack, word| stack.pushed(emitter, word));
            if row.effect == Effect::Host {
                emitter.check_gas();
            }
            self.next(state.with(stack), 1);
        }
    }
}
