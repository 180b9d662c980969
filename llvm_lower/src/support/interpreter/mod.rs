//! The interpreter: a handler for each opcode, chained by tail calls with its state in registers.
//!
//! The stack is in memory and grows upwards, but its top words may be held in registers: each opcode has a
//! handler for each [`Holding`]. Gas is exact before and after every opcode, though it may be negative.

mod handlers;
mod holding;
mod jumps;
mod loops;
mod operations;
mod order;
mod shortcuts;
mod stack;

use evm2llvm_frontend::opcode::{self, INVALID, OpCode};
use evm2llvm_runtime::abi::{CODE_REGISTER, STACK_LIMIT, TOP_REGISTER};
use holding::Holding;
use inkwell::module::Linkage;
use inkwell::values::{BasicMetadataValueEnum, FunctionValue, LLVMTailCallKind};
pub use loops::Loop;
use stack::Stack;

use crate::emit::{Emitter, Int, Pointer, Registers, Word, field};

/// Which of `fastcc`'s twelve arguments hold the state: those that the routines leave alone.
const STATE_ARGUMENTS: [usize; 5] = [6, 7, 9, 10, 11];
const ARGUMENTS: usize = 12;

#[derive(Clone)]
struct State<'ctx> {
    /// The address of the opcode being run.
    code: Int<'ctx>,
    stack: Stack<'ctx>,
    handlers: Int<'ctx>,
}

pub struct Interpreter<'a, 'ctx> {
    emitter: &'a Emitter<'ctx>,
    handlers: Pointer<'ctx>,
}

/// A function that takes the interpreter's state.
fn declare_handler<'ctx>(emitter: &Emitter<'ctx>, name: &str) -> FunctionValue<'ctx> {
    let function = emitter.declare(name, emitter.signature(ARGUMENTS, false));
    function.set_call_conventions(Emitter::FAST);
    function.set_linkage(Linkage::Internal);
    function
}

impl<'a, 'ctx> Interpreter<'a, 'ctx> {
    pub fn define(emitter: &'a Emitter<'ctx>) -> Self {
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
            declare_handler(emitter, &format!("evm2llvm.op.{name}.{holding:?}"))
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
        let interpreter = Self { emitter, handlers };
        for (opcode, holding) in cases().filter(|&(opcode, _)| canonical(opcode) == opcode) {
            let mut state = interpreter.begin(handler((opcode, holding)), holding);
            if holding.has_copy() {
                let (inputs, outputs) = opcode::arity(opcode);
                state.stack.load_copy(emitter, inputs > 0 && outputs <= 1);
            }
            interpreter.handler(opcode, state);
        }
        interpreter.define_far_jump();
        interpreter
    }

    fn begin(&self, handler: FunctionValue<'ctx>, holding: Holding) -> State<'ctx> {
        let params = self.emitter.begin(handler, Registers::All);
        let [code, top, bottom, limit, handlers] = STATE_ARGUMENTS.map(|index| params[index]);
        let held = holding.words(self.emitter, &params);
        self.emitter.made_call.set(false);
        State {
            code,
            stack: Stack { top, growth: held.len() as i64, bottom, limit, held, has_copy: false },
            handlers,
        }
    }

    /// Interprets from `pc` with a stack of `height` slots. Comes back only after a jump to the sentinel.
    pub fn run(&self, pc: Int<'ctx>, height: Int<'ctx>) {
        let emitter = self.emitter;
        let (code, top) = (self.code_at(pc), self.top_of(emitter.get(field!(stack)), height));
        emitter.set_jump_limit();
        self.call_handler(self.state(code, top, Vec::new()), None, LLVMTailCallKind::LLVMTailCallKindNone);
    }

    fn code_at(&self, pc: Int<'ctx>) -> Int<'ctx> {
        self.emitter.add(self.emitter.get(field!(code.bytes)), pc)
    }

    /// The address of the last of `height` slots from `bottom`.
    fn top_of(&self, bottom: Int<'ctx>, height: Int<'ctx>) -> Int<'ctx> {
        let emitter = self.emitter;
        emitter.plus(emitter.add(bottom, emitter.shl(height, emitter.limb(5))), -32)
    }

    fn state(&self, code: Int<'ctx>, top: Int<'ctx>, held: Vec<Word<'ctx>>) -> State<'ctx> {
        let emitter = self.emitter;
        let bottom = emitter.get(field!(stack));
        let last = emitter.sub(
            emitter.limb((STACK_LIMIT - 1 - Holding::MAX_WORDS) as i64),
            emitter.get(field!(stack_base)),
        );
        let limit = emitter.add(bottom, emitter.shl(last, emitter.limb(5)));
        State {
            code,
            stack: Stack { top, growth: 0, bottom, limit, held, has_copy: false },
            handlers: emitter.to_address(self.handlers),
        }
    }

    /// Calls `handler`, or else that of the opcode at `code`.
    fn call_handler(
        &self,
        State { code, mut stack, handlers }: State<'ctx>,
        handler: Option<Pointer<'ctx>>,
        tail: LLVMTailCallKind,
    ) {
        let emitter = self.emitter;
        let holding = stack.settle(emitter);
        let step = emitter.limb_bytes() as usize;
        let row_bits = (step * Holding::all(emitter).len().next_power_of_two()).ilog2();
        // As assembly, because LLVM would make a handler's paths jump to one copy of it.
        let lookup = format!(
            "lbu $0, 0($1)\nslli $0, $0, {row_bits}\nadd $0, $0, $2\n{} $0, {}($0)",
            emitter.limb_mnemonic('l'),
            holding as usize * step
        );
        let handler = handler.unwrap_or_else(|| {
            emitter.to_pointer(
                emitter.assembly(&lookup, "=&{x6},r,r", 1, &[code, handlers]).expect("it has an output"),
            )
        });
        let mut args: [BasicMetadataValueEnum<'ctx>; ARGUMENTS] =
            [emitter.limb_type().get_poison().into(); ARGUMENTS];
        let fixed = STATE_ARGUMENTS.into_iter().zip([code, stack.top, stack.bottom, stack.limit, handlers]);
        for (index, value) in fixed.chain(holding.arguments(emitter, &stack.held)) {
            args[index] = value.into();
        }
        let call = emitter
            .builder
            .build_indirect_call(emitter.signature(ARGUMENTS, false), handler, &args, "")
            .unwrap();
        call.set_call_convention(Emitter::FAST);
        call.set_tail_call_kind(tail);
    }

    /// Goes on to the opcode `len` bytes further.
    fn next(&self, state: State<'ctx>, len: i64) {
        self.pass_on(state, len, None);
    }

    /// As [`next`](Self::next), but by way of `handler` if there is one.
    fn pass_on(
        &self,
        State { code, mut stack, handlers }: State<'ctx>,
        len: i64,
        handler: Option<Pointer<'ctx>>,
    ) {
        let emitter = self.emitter;
        stack.settle(emitter);
        let code = self.advance_in_place(CODE_REGISTER, code, len);
        let top =
            self.advance_in_place(TOP_REGISTER, stack.top, 32 * (stack.growth - stack.held.len() as i64));
        // After a call it is cheaper to work the rest out again than to have kept it.
        let state = if emitter.made_call.get() {
            self.state(code, top, stack.held)
        } else {
            State { code, stack: Stack { top, ..stack }, handlers }
        };
        self.call_handler(state, handler, LLVMTailCallKind::LLVMTailCallKindMustTail);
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
}
