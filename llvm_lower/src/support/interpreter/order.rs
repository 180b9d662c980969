//! The interpreter's part in [turning memory round](evm2llvm_runtime::Order), and in using it forward.

use evm2llvm_frontend::facts::Fact;
use evm2llvm_frontend::opcode::{self, *};
use evm2llvm_runtime::U256;
use evm2llvm_runtime::abi::RangeUse;

use super::{Interpreter, State};
use crate::emit::{Int, Odds, Routine, Word, field};

/// A word in forward memory costs about as much more as reversing this many bytes.
const WORD_REGRET: i64 = 40;
/// An interpreted hash or log saves less than a compiled one, and pays for reversing only this many bytes.
const PAID_BY_READ: i64 = 24;
/// What one that is longer counts, besides the runtime's count for a long range.
const READ_REGRET: i64 = 64;

impl<'ctx> Interpreter<'_, 'ctx> {
    /// Keeps the quick paths off forward memory that may have grown.
    pub(super) fn clear_word_limit(&self) {
        self.emitter.set(field!(memory.word_limit), self.emitter.limb(0));
    }

    /// Comes before the opcode grows memory, while there is less to turn.
    pub(super) fn consider_turning(&self, opcode: u8, operand: impl Fn(usize) -> Word<'ctx>) {
        let emitter = self.emitter;
        for (index, position) in opcode::moved_lengths(opcode).enumerate() {
            let range = match opcode {
                CALLDATACOPY => RangeUse::FromInput,
                CODECOPY => RangeUse::FromCode,
                RETURNDATACOPY => RangeUse::FromReturnData,
                CALL | CALLCODE | DELEGATECALL | STATICCALL => [RangeUse::CallInput, RangeUse::Either][index],
                _ => RangeUse::Forward,
            };
            let len = operand(position);
            if matches!(opcode, KECCAK256 | LOG0) {
                let is_dear = emitter.below(emitter.limb(PAID_BY_READ), emitter.fit(&len, emitter.xlen));
                emitter.when(is_dear, Odds::Even, || {
                    emitter.when(emitter.is_zero(emitter.is_forward()), Odds::Even, || {
                        _ = self.add_regret(READ_REGRET)
                    })
                });
            }
            let consider = || {
                // A copy's source offset and a call's address both come second.
                let [len, second] = [len, operand(1)].map(|word| emitter.fit(&word, emitter.xlen));
                emitter.routine(Routine::ConsiderTurning, &[emitter.limb(range as i64), len, second]);
            };
            emitter.when(emitter.uses_up_allowance(&len), Odds::Rare, || match range {
                RangeUse::Forward | RangeUse::FromCode => {
                    emitter.when(emitter.is_zero(emitter.is_forward()), Odds::Even, consider)
                }
                _ => consider(),
            });
        }
    }

    /// Ends the handler of MLOAD, MSTORE or MSTORE8 if memory is forward, and otherwise carries on.
    pub(super) fn if_forward(&self, opcode: u8, state: &State<'ctx>, args: &[Word<'ctx>]) {
        let (emitter, len) = (self.emitter, if opcode == MSTORE8 { 1 } else { 32 });
        let forward = emitter.aside("forward", || {
            let scratch = emitter.frame(field!(scratch));
            args.get(1).into_iter().for_each(|value| emitter.store(scratch, emitter.fit(value, 256)));
            emitter.expand(&args[0], &emitter.constant(U256::from(len)));
            self.clear_word_limit();
            let scratch = emitter.frame(field!(scratch));
            let place = emitter
                .advance(emitter.get_pointer(field!(memory.origin)), emitter.fit(&args[0], emitter.xlen));
            for index in 0..len {
                let ends = [emitter.offset(place, index), emitter.offset(scratch, len - 1 - index)];
                let [from, to] = if opcode == MLOAD { ends } else { [ends[1], ends[0]] };
                emitter.store(to, emitter.load(from, 8));
            }
            self.count_access();
            let loaded = || emitter.load_word(emitter.frame(field!(scratch)), Fact::ANY);
            self.go_on(state, (opcode == MLOAD).then(loaded));
        });
        emitter.leave_if(emitter.is_forward(), Odds::Rare, forward);
    }

    /// Returns whether that uses up the allowance.
    fn add_regret(&self, bytes: i64) -> Int<'ctx> {
        let emitter = self.emitter;
        let (place, allowance) =
            (emitter.frame(field!(memory.order.regret)), emitter.get(field!(memory.allowance)));
        let (regret, is_used_up) = (emitter.load(place, 32), emitter.below(allowance, emitter.limb(bytes)));
        emitter.store(place, emitter.add(regret, emitter.like(regret, bytes)));
        emitter.set(field!(memory.allowance), emitter.plus(allowance, -bytes));
        emitter.when(is_used_up, Odds::Rare, || emitter.set(field!(memory.allowance), emitter.limb(0)));
        is_used_up
    }

    /// Counts a word of forward memory as reversed, and turns back once that is due.
    fn count_access(&self) {
        let emitter = self.emitter;
        emitter.when(self.add_regret(WORD_REGRET), Odds::Rare, || {
            emitter.routine(
                Routine::ConsiderTurning,
                &[RangeUse::Either as i64, 0, 0].map(|value| emitter.limb(value)),
            );
        });
    }
}
