//! What each opcode's handler does first, and the handlers that push constants or rearrange the stack.

use evm2llvm_frontend::facts::Fact;
use evm2llvm_frontend::opcode::{self, *};
use evm2llvm_runtime::Status;

use super::{Interpreter, State};
use crate::emit::{Int, field};

const MAX_UNCHECKED_GAS: u64 = 3;

impl<'ctx> Interpreter<'_, 'ctx> {
    pub(super) fn code_byte(&self, state: &State<'ctx>, offset: i64) -> Int<'ctx> {
        self.emitter.load_byte(self.emitter.offset(self.emitter.to_pointer(state.code), offset))
    }

    pub(super) fn handler(&self, opcode: u8, mut state: State<'ctx>) {
        let emitter = self.emitter;
        let code = state.code;
        let pc = || emitter.sub(code, emitter.get(field!(code.bytes)));
        if emitter.options.trace {
            emitter.check_gas();
            let height = emitter
                .lshr(emitter.sub(emitter.plus(state.stack.top, 32), state.stack.bottom), emitter.limb(5));
            emitter.trace(pc(), opcode, height);
        }
        let Some(gas) = emitter.schedule.gas(opcode) else { return emitter.halt(Status::InvalidOpcode) };
        match opcode {
            JUMP | JUMPI => return self.jump(opcode, state),
            PUSH2 if !emitter.options.trace => self.fuse_push_and_jump(&state),
            _ if opcode::row(opcode).effect == Effect::Host => return self.operate(opcode, state, gas),
            _ => {}
        }
        // A cheap opcode that shrinks the stack cannot run more often than others that have checked the gas.
        let (inputs, outputs) = opcode::arity(opcode);
        if gas != 0 {
            emitter.pay(gas, gas > MAX_UNCHECKED_GAS || outputs >= inputs);
        }
        match opcode {
            JUMPDEST => self.next(state, 1),
            PC => self.push_limb(state, |_| pc(), 1),
            PUSH0..=PUSH32 => self.push_bytes(state, (opcode - PUSH0).into()),
            DUPN | SWAPN | EXCHANGE => self.shuffle_by_immediate(opcode, state),
            _ => match Shuffle::of(opcode, 0) {
                Some(shuffle) => {
                    self.if_limb_rises(&state, shuffle);
                    state.stack.shuffle(emitter, shuffle);
                    self.next(state, 1);
                }
                None => self.operate(opcode, state, 0),
            },
        }
    }

    fn push_limb(&self, mut state: State<'ctx>, limb: impl FnOnce(&State<'ctx>) -> Int<'ctx>, len: i64) {
        let emitter = self.emitter;
        state.stack.check(emitter, 0, 1);
        state.stack.make_room(emitter, 0, true);
        state.stack.push(emitter.word(limb(&state), Fact::unsigned(emitter.xlen as usize)));
        self.next(state, len);
    }

    /// The number in the `len` bytes after the opcode, which fits a register.
    pub(super) fn immediate(&self, state: &State<'ctx>, len: i64) -> Int<'ctx> {
        let emitter = self.emitter;
        let bytes = (1..=len).map(|index| self.code_byte(state, index));
        let int = bytes.reduce(|high, low| emitter.or(emitter.shl(high, emitter.limb(8)), low));
        int.unwrap_or(emitter.limb(0))
    }

    fn push_bytes(&self, mut state: State<'ctx>, len: i64) {
        let (emitter, step) = (self.emitter, i64::from(self.emitter.limb_bytes()));
        if len <= step {
            return self.push_limb(state, |state| self.immediate(state, len), len + 1);
        }
        state.stack.check(emitter, 0, 1);
        let slot = state.stack.push_slot(emitter);
        (len / step..32 / step)
            .for_each(|limb| emitter.store(emitter.offset(slot, limb * step), emitter.limb(0)));
        for index in 0..len {
            let byte = emitter.load(emitter.offset(emitter.to_pointer(state.code), len - index), 8);
            emitter.store(emitter.offset(slot, index), byte);
        }
        self.next(state, len + 1);
    }

    /// DUPN, SWAPN or EXCHANGE, by a table of the two depths that each immediate means.
    fn shuffle_by_immediate(&self, opcode: u8, mut state: State<'ctx>) {
        let emitter = self.emitter;
        state.stack.spill_below(emitter, 0);
        let depths = (0..=u8::MAX).flat_map(|immediate| match Shuffle::of(opcode, immediate) {
            Some(Shuffle::Copy(depth)) => [0, depth as u8],
            Some(Shuffle::Swap(first, second)) => [first as u8, second as u8],
            _ => [0, 0],
        });
        let table = emitter.constant_bytes("depths", &depths.collect::<Vec<u8>>(), 1);
        let row = emitter.advance(table, emitter.shl(self.code_byte(&state, 1), emitter.limb(1)));
        let [first, second] = [0, 1].map(|index| emitter.load_byte(emitter.offset(row, index)));
        emitter.halt_if(emitter.is_zero(second), Status::InvalidOpcode);
        let stack = &mut state.stack;
        let [first, second] = [first, second].map(|depth| {
            emitter.sub(emitter.to_address(stack.slot(emitter, 0)), emitter.shl(depth, emitter.limb(5)))
        });
        emitter.halt_if(emitter.below(second, stack.bottom), Status::StackUnderflow);
        if opcode == DUPN {
            stack.check(emitter, 0, 1);
            emitter.move_word(emitter.to_pointer(second), stack.push_slot(emitter), false);
        } else {
            emitter.move_word(emitter.to_pointer(first), emitter.to_pointer(second), true);
        }
        self.next(state, 2);
    }
}
