//! The handlers' quick paths. Each tests for a fact that usually holds, and then uses the lowering that it
//! allows. Otherwise it carries on.

use evm2llvm_frontend::facts::Fact;
use evm2llvm_frontend::opcode::{self, KECCAK256, SHL, Shuffle};
use evm2llvm_runtime::U256;

use super::{Interpreter, State};
use crate::emit::{Int, Odds, Word, field};

impl<'ctx> Interpreter<'_, 'ctx> {
    /// Ends the handler with `usual` if all the `registers` are zero, and otherwise carries on.
    fn if_all_zero(&self, registers: &[&dyn Fn() -> Int<'ctx>], usual: impl FnOnce()) {
        let (emitter, otherwise) = (self.emitter, self.emitter.label("unusual"));
        for register in registers {
            emitter.leave_if(emitter.is_nonzero(register()), Odds::Rare, otherwise);
        }
        usual();
        emitter.enter(otherwise);
    }

    pub(super) fn if_narrow(&self, opcode: u8, state: &State<'ctx>, args: &[Word<'ctx>]) {
        let emitter = self.emitter;
        let rest = |words: &[Word<'ctx>]| emitter.any(words.iter().map(|word| emitter.low_and_rest(word).1));
        let narrowed = |word: &Word<'ctx>| emitter.recast(word, Fact::unsigned(emitter.xlen as usize));
        self.if_all_zero(&[&|| rest(args)], || {
            let args: Vec<Word<'ctx>> = args.iter().map(narrowed).collect();
            let result = emitter.operate(opcode, &args, false).expect("it has a result");
            if opcode != SHL {
                self.if_all_zero(&[&|| rest(&[result])], || self.go_on(state, Some(narrowed(&result))));
            }
            self.go_on(state, Some(result));
        });
    }

    /// Where no whole word can be held, a DUP or SWAP that brings up a limb holds that instead of moving it.
    pub(super) fn if_limb_rises(&self, state: &State<'ctx>, shuffle: Shuffle) {
        let (emitter, mut state) = (self.emitter, state.clone());
        let (Shuffle::Copy(depth) | Shuffle::Swap(0, depth)) = shuffle else { return };
        if emitter.xlen != 32 || emitter.options.trace || depth < state.stack.held.len() {
            return;
        }
        let (inputs, outputs) = shuffle.arity();
        state.stack.check(emitter, inputs, outputs);
        let slot = state.stack.slot(emitter, depth);
        let limb = |index: i64| emitter.load(emitter.offset(slot, 4 * index), 32);
        self.if_all_zero(&[&|| limb(1), &|| emitter.any((2..8).map(limb))], || {
            let risen = emitter.word(limb(0), Fact::unsigned(32));
            if inputs == outputs {
                match state.stack.held.first() {
                    Some(top) => emitter.store(slot, emitter.fit(top, 256)),
                    None => emitter.move_word(state.stack.slot(emitter, 0), slot, false),
                }
                state.stack.pop(1);
            }
            self.go_on(&state, Some(risen));
        });
    }

    /// The hash of the first two words of memory, which is how a mapping finds a slot.
    pub(super) fn if_pair(&self, state: &State<'ctx>) {
        let emitter = self.emitter;
        let usual = [0, 64].map(|number| emitter.constant(U256::from(number)));
        let differs = |depth: usize| {
            emitter.xor(emitter.fit(&state.stack.read(emitter, depth), 256), emitter.fit(&usual[depth], 256))
        };
        let is_beyond = || emitter.below(emitter.get(field!(memory.word_limit)), emitter.limb(33));
        self.if_all_zero(&[&|| differs(0), &|| differs(1), &is_beyond], || {
            let mut state = state.clone();
            state.stack.pop(2);
            emitter.charge_words(opcode::row(KECCAK256).word_gas, &usual[1]);
            self.go_on(&state, emitter.operate(KECCAK256, &usual, false));
        });
    }

    pub(super) fn if_aligned(&self, opcode: u8, state: &State<'ctx>, args: &[Word<'ctx>]) {
        let emitter = self.emitter;
        let ((low, rest), mask) = (emitter.low_and_rest(&args[0]), emitter.limb_bytes() - 1);
        let excess = || emitter.any([rest, emitter.and(low, emitter.limb(mask.into()))]);
        let is_beyond = || emitter.is_zero(emitter.below(low, emitter.get(field!(memory.word_limit))));
        self.if_all_zero(&[&excess, &is_beyond], || {
            let mut args = args.to_vec();
            args[0] = emitter.word(low, Fact::unsigned(emitter.xlen as usize).masked(!U256::from(mask)));
            self.go_on(state, emitter.operate(opcode, &args, true));
        });
    }
}
