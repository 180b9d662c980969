//! The interpreter: a handler for each opcode, chained by tail calls with its state in registers.
//!
//! The stack is in memory and grows upwards. Gas is exact before and after every opcode.

use evm2llvm_frontend::facts::Fact;
use evm2llvm_frontend::opcode::{self, *};
use evm2llvm_runtime::abi::STACK_LIMIT;
use evm2llvm_runtime::{Status, U256};
use inkwell::module::Linkage;
use inkwell::types::FunctionType;
use inkwell::values::{BasicMetadataValueEnum, FunctionValue, LLVMTailCallKind};

use crate::emit::{Emitter, Int, Pointer, Registers, Word, field};

/// Which of `fastcc`'s twelve arguments hold the state: those that the routines leave alone.
const STATE_ARGUMENTS: [usize; 5] = [6, 7, 9, 10, 11];
const ARGUMENTS: usize = 12;

/// All are addresses.
#[derive(Clone, Copy)]
pub struct State<'ctx> {
    /// The opcode being run.
    pub code: Int<'ctx>,
    /// The top slot.
    pub top: Int<'ctx>,
    /// The bottom slot.
    bottom: Int<'ctx>,
    /// The last slot that the stack may use.
    limit: Int<'ctx>,
    handlers: Int<'ctx>,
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
        let handler = |opcode: u8| -> FunctionValue<'ctx> {
            let name = if OpCode::new(opcode).is_some() {
                opcode::name(opcode).into()
            } else {
                format!("{opcode:02X}")
            };
            let function = emitter.declare(&format!("evm2llvm.op.{name}"), kind);
            function.set_call_conventions(Emitter::FAST);
            function.set_linkage(Linkage::Internal);
            function
        };
        let table: Vec<_> = (0..=u8::MAX)
            .map(|opcode| handler(canonical(opcode)).as_global_value().as_pointer_value())
            .collect();
        let handlers = emitter
            .constant_data("handlers", emitter.pointer_type().const_array(&table).into(), 8)
            .as_pointer_value();
        let interpreter = Self { emitter, kind, handlers };
        for opcode in (0..=u8::MAX).filter(|&opcode| canonical(opcode) == opcode) {
            let params = emitter.begin(handler(opcode), Registers::All);
            let [code, top, bottom, limit, handlers] = STATE_ARGUMENTS.map(|index| params[index]);
            emitter.made_call.set(false);
            interpreter.handler(opcode, State { code, top, bottom, limit, handlers });
        }
        interpreter
    }

    /// Interprets from `pc` with a stack of `height` slots. Comes back only after a jump to the sentinel.
    pub fn run(&self, pc: Int<'ctx>, height: Int<'ctx>) {
        let emitter = self.emitter;
        let code = emitter.add(emitter.get(field!(code.bytes)), pc);
        let top =
            self.plus(emitter.add(emitter.get(field!(stack)), emitter.shl(height, emitter.limb(5))), -32);
        self.call_handler(self.state(code, top), LLVMTailCallKind::LLVMTailCallKindNone);
    }

    fn state(&self, code: Int<'ctx>, top: Int<'ctx>) -> State<'ctx> {
        let emitter = self.emitter;
        let bottom = emitter.get(field!(stack));
        let last = emitter.sub(emitter.limb(STACK_LIMIT as i64 - 1), emitter.get(field!(stack_base)));
        let limit = emitter.add(bottom, emitter.shl(last, emitter.limb(5)));
        State { code, top, bottom, limit, handlers: emitter.to_address(self.handlers) }
    }

    fn call_handler(&self, state: State<'ctx>, tail: LLVMTailCallKind) {
        let emitter = self.emitter;
        let index = emitter.mul(self.code_byte(&state, 0), emitter.limb(emitter.limb_bytes().into()));
        let handler = emitter
            .to_pointer(emitter.load(emitter.to_pointer(emitter.add(state.handlers, index)), emitter.xlen));
        let mut args: [BasicMetadataValueEnum<'ctx>; ARGUMENTS] =
            [emitter.limb_type().get_poison().into(); ARGUMENTS];
        for (index, value) in STATE_ARGUMENTS.into_iter().zip([
            state.code,
            state.top,
            state.bottom,
            state.limit,
            state.handlers,
        ]) {
            args[index] = value.into();
        }
        let call = emitter.builder.build_indirect_call(self.kind, handler, &args, "").unwrap();
        call.set_call_convention(Emitter::FAST);
        call.set_tail_call_kind(tail);
    }

    /// Goes on to the opcode `len` bytes further.
    pub fn next(&self, state: State<'ctx>, len: i64) {
        let code = self.plus(state.code, len);
        // After a call it is cheaper to work the rest out again than to have kept it.
        let state =
            if self.emitter.made_call.get() { self.state(code, state.top) } else { State { code, ..state } };
        self.call_handler(state, LLVMTailCallKind::LLVMTailCallKindMustTail);
        self.emitter.ret(None);
    }

    pub fn plus(&self, address: Int<'ctx>, bytes: i64) -> Int<'ctx> {
        if bytes == 0 { address } else { self.emitter.add(address, self.emitter.limb(bytes)) }
    }

    pub fn code_byte(&self, state: &State<'ctx>, offset: i64) -> Int<'ctx> {
        self.emitter.load_byte(self.emitter.offset(self.emitter.to_pointer(state.code), offset))
    }

    fn slot(&self, state: &State<'ctx>, depth: usize) -> Pointer<'ctx> {
        self.emitter.offset(self.emitter.to_pointer(state.top), -32 * depth as i64)
    }

    /// Halts unless the stack reaches down to this slot.
    fn require(&self, state: &State<'ctx>, slot: Int<'ctx>) {
        self.emitter.halt_if(self.emitter.below(slot, state.bottom), Status::StackUnderflow);
    }

    /// Halts unless the stack has `inputs` slots, and room for `outputs` in their place.
    pub fn check_stack(&self, state: &State<'ctx>, inputs: usize, outputs: usize) {
        if inputs > 0 {
            self.require(state, self.plus(state.top, 32 - 32 * inputs as i64));
        }
        if outputs > inputs {
            self.emitter.halt_if(
                self.emitter.compare(inkwell::IntPredicate::UGE, state.top, state.limit),
                Status::StackOverflow,
            );
        }
    }

    pub fn read(&self, state: &State<'ctx>, depth: usize) -> Word<'ctx> {
        self.emitter.load_word(self.slot(state, depth), Fact::ANY)
    }

    /// The state with `slots` more on the stack, or fewer.
    pub fn grown(&self, state: State<'ctx>, slots: i64) -> State<'ctx> {
        State { top: self.plus(state.top, 32 * slots), ..state }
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
            let height = emitter.lshr(emitter.sub(self.plus(state.top, 32), state.bottom), emitter.limb(5));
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
            PC => self.push(state, emitter.resize(pc(), 256, false), 1),
            PUSH0 => self.push(state, emitter.number(U256::ZERO, 256), 1),
            PUSH1 => self.push(state, emitter.resize(self.code_byte(&state, 1), 256, false), 2),
            PUSH2..=PUSH32 => self.push_bytes(state, (opcode - PUSH0).into()),
            DUPN | SWAPN | EXCHANGE => self.shuffle_by_immediate(opcode, state),
            _ => match Shuffle::of(opcode, 0) {
                Some(shuffle) => self.shuffle(shuffle, state),
                None => self.operate(opcode, state, 0),
            },
        }
    }

    fn push(&self, state: State<'ctx>, value: Int<'ctx>, len: i64) {
        self.check_stack(&state, 0, 1);
        let state = self.grown(state, 1);
        self.emitter.store(self.slot(&state, 0), value);
        self.next(state, len);
    }

    fn push_bytes(&self, state: State<'ctx>, len: i64) {
        let emitter = self.emitter;
        self.check_stack(&state, 0, 1);
        let state = self.grown(state, 1);
        let (slot, step) = (self.slot(&state, 0), i64::from(emitter.limb_bytes()));
        (len / step..32 / step)
            .for_each(|limb| emitter.store(emitter.offset(slot, limb * step), emitter.limb(0)));
        for index in 0..len {
            let byte = emitter.load(emitter.offset(emitter.to_pointer(state.code), len - index), 8);
            emitter.store(emitter.offset(slot, index), byte);
        }
        self.next(state, len + 1);
    }

    /// Exchanges two slots, or copies the first over the second, a limb at a time to spare registers.
    fn move_words(&self, first: Pointer<'ctx>, second: Pointer<'ctx>, exchange: bool) {
        let emitter = self.emitter;
        for offset in (0..32).step_by(emitter.limb_bytes() as usize) {
            let (first, second) = (emitter.offset(first, offset), emitter.offset(second, offset));
            let (one, other) =
                (emitter.load(first, emitter.xlen), exchange.then(|| emitter.load(second, emitter.xlen)));
            emitter.store(second, one);
            other.into_iter().for_each(|other| emitter.store(first, other));
        }
    }

    fn shuffle(&self, shuffle: Shuffle, state: State<'ctx>) {
        let (inputs, outputs) = shuffle.arity();
        self.check_stack(&state, inputs, outputs);
        let after = self.grown(state, outputs as i64 - inputs as i64);
        match shuffle {
            Shuffle::Pop => {}
            Shuffle::Copy(depth) => {
                self.move_words(self.slot(&after, depth + 1), self.slot(&after, 0), false)
            }
            Shuffle::Swap(first, second) => {
                self.move_words(self.slot(&state, first), self.slot(&state, second), true)
            }
        }
        self.next(after, 1);
    }

    /// DUPN, SWAPN or EXCHANGE, by a table of the two depths that each immediate means.
    fn shuffle_by_immediate(&self, opcode: u8, state: State<'ctx>) {
        let emitter = self.emitter;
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
            [first, second].map(|depth| emitter.sub(state.top, emitter.shl(depth, emitter.limb(5))));
        self.require(&state, second);
        if opcode == DUPN {
            self.check_stack(&state, 0, 1);
            let after = self.grown(state, 1);
            self.move_words(emitter.to_pointer(second), self.slot(&after, 0), false);
            return self.next(after, 2);
        }
        self.move_words(emitter.to_pointer(first), emitter.to_pointer(second), true);
        self.next(state, 2);
    }

    /// `unpaid` is static gas that the opcode's hook will check.
    fn operate(&self, opcode: u8, state: State<'ctx>, unpaid: u64) {
        let (emitter, row, (inputs, outputs)) = (self.emitter, opcode::row(opcode), opcode::arity(opcode));
        self.check_stack(&state, inputs, outputs);
        for &(offset, len) in row.ranges {
            emitter.expand(&self.read(&state, offset), &self.read(&state, len));
        }
        if row.word_gas != 0 {
            emitter.charge_words(row.word_gas, &self.read(&state, row.ranges[0].1));
        }
        let args: Vec<Word<'ctx>> = (0..inputs).map(|depth| self.read(&state, depth)).collect();
        emitter.owe(unpaid);
        let result = emitter.operate(opcode, &args, false);
        if !opcode::ends_frame(opcode) {
            let after = self.grown(state, outputs as i64 - inputs as i64);
            result
                .into_iter()
                .for_each(|result| emitter.store(self.slot(&after, 0), emitter.fit(&result, 256)));
            if row.effect == Effect::Host {
                emitter.check_gas();
            }
            self.next(after, 1);
        }
    }
}
