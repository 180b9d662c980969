//! The interpreter's jumps. A taken one pays for its JUMPDEST and skips it, and PUSH2 runs a jump that
//! follows it without the stack.

use evm2llvm_frontend::opcode::{JUMP, JUMPDEST, JUMPI, PUSH2};
use evm2llvm_runtime::Status;
use evm2llvm_runtime::abi::RETURN_SENTINEL;
use inkwell::IntPredicate;

use super::holding::Holding;
use super::{Interpreter, State, declare_handler};
use crate::emit::{Int, Odds, field};

/// Takes a jump that is paid for and is at or beyond the frame's limit, with its target in place of the code.
const FAR_JUMP: &str = "evm2llvm.routine.far_jump";

impl<'ctx> Interpreter<'_, 'ctx> {
    fn gas(&self, opcode: u8) -> u64 {
        self.emitter.schedule.gas(opcode).expect("every fork has the opcodes of jumps")
    }

    /// Marks the place with a label, by which a profiler counts an opcode that has no handler's entry.
    fn count_opcode(&self) {
        self.emitter.assembly("evm2llvm.step.${:uid}:", "", 0, &[]);
    }

    pub(super) fn jump(&self, opcode: u8, state: State<'ctx>) {
        let emitter = self.emitter;
        let inputs = if opcode == JUMP { 1 } else { 2 };
        state.stack.check(emitter, inputs, 0);
        let mut after = state.clone();
        after.stack.pop(inputs);
        if opcode == JUMPI {
            self.fall_unless_set(&state, 1, self.gas(JUMPI), &after, 1);
        }
        let (target, rest) = emitter.low_and_rest(&state.stack.read(emitter, 0));
        emitter.halt_if(emitter.is_nonzero(rest), Status::InvalidJump);
        self.take(after, target, self.gas(opcode));
    }

    /// If the slot at `depth` is zero, pays `gas` and goes on from `after` by `len` bytes.
    fn fall_unless_set(&self, state: &State<'ctx>, depth: usize, gas: u64, after: &State<'ctx>, len: i64) {
        let emitter = self.emitter;
        let fall = emitter.aside("fall", || {
            emitter.pay(gas, true);
            self.next(after.clone(), len);
        });
        emitter.leave_if(emitter.is_zero(state.stack.read(emitter, depth).int), Odds::Even, fall);
    }

    /// Pays `gas` and jumps.
    fn take(&self, mut state: State<'ctx>, target: Int<'ctx>, gas: u64) {
        let emitter = self.emitter;
        let far = emitter.aside("far", || {
            let mut state = state.clone();
            state.code = target;
            emitter.charge_static(gas);
            state.stack.spill_below(emitter, 0);
            self.pass_on(
                state,
                0,
                Some(declare_handler(emitter, FAR_JUMP).as_global_value().as_pointer_value()),
            );
        });
        emitter.leave_if(
            emitter.compare(IntPredicate::UGE, target, emitter.get(field!(loops.jump_limit))),
            Odds::Rare,
            far,
        );
        state.code = self.destination(target);
        if emitter.options.trace {
            emitter.pay(gas, true);
            return self.next(state, 0);
        }
        emitter.pay(gas + self.gas(JUMPDEST), true);
        self.count_opcode();
        self.next(state, 1);
    }

    pub(super) fn define_far_jump(&self) {
        let emitter = self.emitter;
        let mut state = self.begin(declare_handler(emitter, FAR_JUMP), Holding::Nothing);
        let (target, sentinel) = (state.code, emitter.limb(RETURN_SENTINEL.into()));
        let finish = emitter.aside("sentinel", || emitter.ret(None));
        emitter.leave_if(emitter.compare(IntPredicate::EQ, target, sentinel), Odds::Even, finish);
        let is_beyond = emitter.compare(IntPredicate::UGE, target, emitter.get(field!(code.len)));
        emitter.halt_if(is_beyond, Status::InvalidJump);
        self.try_loop(&state, target);
        state.code = self.destination(target);
        self.next(state, 0);
    }

    /// The address of the JUMPDEST at `target`, which is within the code. Halts if there is none.
    fn destination(&self, target: Int<'ctx>) -> Int<'ctx> {
        let emitter = self.emitter;
        let bits = emitter.load_byte(
            emitter
                .advance(emitter.get_pointer(field!(code.jump_table)), emitter.lshr(target, emitter.limb(3))),
        );
        let bit = emitter.and(emitter.lshr(bits, emitter.and(target, emitter.limb(7))), emitter.limb(1));
        emitter.halt_if(emitter.is_zero(bit), Status::InvalidJump);
        self.code_at(target)
    }

    /// Handles a PUSH2 that a jump follows, and otherwise carries on.
    pub(super) fn fuse_push_and_jump(&self, state: &State<'ctx>) {
        let emitter = self.emitter;
        let following = self.code_byte(state, 3);
        let has_flag = state.stack.held.first().is_some_and(|word| word.fits(emitter.xlen));
        for opcode in if has_flag { [JUMPI, JUMP] } else { [JUMP, JUMPI] } {
            let fused = emitter.aside("fused", || {
                self.count_opcode();
                state.stack.check(emitter, 0, 1);
                let (gas, mut after) = (self.gas(PUSH2) + self.gas(opcode), state.clone());
                if opcode == JUMPI {
                    state.stack.check(emitter, 1, 0);
                    after.stack.pop(1);
                    self.fall_unless_set(state, 0, gas, &after, 4);
                }
                self.take(after, self.immediate(state, 2), gas);
            });
            emitter.leave_if(
                emitter.compare(IntPredicate::EQ, following, emitter.limb(opcode.into())),
                Odds::Even,
                fused,
            );
        }
    }
}
