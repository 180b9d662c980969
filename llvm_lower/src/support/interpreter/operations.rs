//! The interpreter's handlers for opcodes that take operands and give results.
//!
//! Some first test for a fact that usually holds, and then use the quicker lowering that it allows.

use evm2llvm_frontend::facts::{Fact, result_of};
use evm2llvm_frontend::opcode::{self, *};
use evm2llvm_runtime::U256;

use super::{Interpreter, State};
use crate::emit::{Int, Odds, Word, field};

impl<'ctx> Interpreter<'_, 'ctx> {
    /// `unpaid` is static gas that the opcode's hook will check.
    pub(super) fn operate(&self, opcode: u8, mut state: State<'ctx>, unpaid: u64) {
        let (emitter, row, (inputs, outputs)) = (self.emitter, opcode::row(opcode), opcode::arity(opcode));
        let stack = &mut state.stack;
        stack.check(emitter, inputs, outputs);
        let gives_limb = matches!(row.effect, Effect::Pure | Effect::Reads)
            && result_of(opcode, &vec![Fact::ANY; inputs]).unsigned_bits() <= emitter.xlen as usize;
        if !opcode::ends_frame(opcode) {
            stack.make_room(emitter, inputs, gives_limb);
        }
        if emitter.xlen == 32 && stack.held.is_empty() && matches!(opcode, AND | OR | XOR | SUB) {
            return self.limb_by_limb(opcode, state);
        }
        if opcode == KECCAK256 {
            self.if_pair(&state);
        }
        let stack = &mut state.stack;
        self.prepare(opcode, |depth| stack.read(emitter, depth));
        let before = stack.clone();
        let read_args =
            || -> Vec<Word<'ctx>> { (0..inputs).map(|depth| before.read(emitter, depth)).collect() };
        let mut args = read_args();
        stack.pop(inputs);
        match opcode {
            ADD | SUB | MUL | DIV | MOD | SHL => self.if_narrow(opcode, &state, &args),
            MLOAD | MSTORE => self.if_aligned(opcode, &state, &args),
            _ => {}
        }
        if emitter.xlen == 32 && matches!(opcode, ADD | SUB | MUL | DIV | MOD | SHL | MSTORE) {
            // Two words would not stay in RV32's registers through those tests, so they are loaded again.
            emitter.assembly("", "~{memory}", 0, &[]);
            args = read_args();
        }
        emitter.owe(unpaid);
        let result = emitter.operate(opcode, &args, false);
        if matches!(opcode, MSTORE | MSTORE8) {
            emitter.reflect_store(opcode, &args[0]);
        }
        if !opcode::ends_frame(opcode) {
            if row.effect == Effect::Host {
                emitter.check_gas();
            }
            self.go_on(&state, result);
        }
    }

    /// SUB or a bitwise opcode on two slots, whose words would not fit in RV32's registers.
    fn limb_by_limb(&self, opcode: u8, mut state: State<'ctx>) {
        let emitter = self.emitter;
        let mut borrow = emitter.limb(0);
        for offset in (0..32).step_by(emitter.limb_bytes() as usize) {
            let places = [0, 1].map(|depth| emitter.offset(state.stack.slot(emitter, depth), offset));
            let limbs = places.map(|place| emitter.load_word(place, Fact::unsigned(emitter.xlen as usize)));
            let own = emitter.split(emitter.operate(opcode, &limbs, false).expect("it has a result").int)[0];
            emitter.store(places[1], emitter.sub(own, borrow));
            if opcode == SUB {
                let wraps = emitter.or(emitter.below(limbs[0].int, limbs[1].int), emitter.below(own, borrow));
                borrow = emitter.resize(wraps, emitter.xlen, false);
            }
        }
        state.stack.pop(1);
        self.next(state, 1);
    }

    /// Grows memory over the opcode's ranges, and charges for their words.
    fn prepare(&self, opcode: u8, operand: impl Fn(usize) -> Word<'ctx>) {
        let row = opcode::row(opcode);
        row.ranges.iter().for_each(|&(offset, len)| self.emitter.expand(&operand(offset), &operand(len)));
        if row.word_gas != 0 {
            self.emitter.charge_words(row.word_gas, &operand(row.ranges[0].1));
        }
    }

    fn go_on(&self, state: &State<'ctx>, result: Option<Word<'ctx>>) {
        let mut state = state.clone();
        result.into_iter().for_each(|word| state.stack.push(word));
        self.next(state, 1);
    }

    /// Ends the handler with `usual` if all the `registers` are zero, and otherwise carries on.
    fn if_all_zero(&self, registers: &[&dyn Fn() -> Int<'ctx>], usual: impl FnOnce()) {
        let (emitter, otherwise) = (self.emitter, self.emitter.label("unusual"));
        for register in registers {
            emitter.leave_if(emitter.is_nonzero(register()), Odds::Rare, otherwise);
        }
        usual();
        emitter.enter(otherwise);
    }

    fn if_narrow(&self, opcode: u8, state: &State<'ctx>, args: &[Word<'ctx>]) {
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
    fn if_pair(&self, state: &State<'ctx>) {
        let emitter = self.emitter;
        let usual = [0, 64].map(|number| emitter.constant(U256::from(number)));
        let differs = |depth: usize| {
            emitter.xor(emitter.fit(&state.stack.read(emitter, depth), 256), emitter.fit(&usual[depth], 256))
        };
        self.if_all_zero(&[&|| differs(0), &|| differs(1)], || {
            let mut state = state.clone();
            state.stack.pop(2);
            self.prepare(KECCAK256, |depth| usual[depth]);
            self.go_on(&state, emitter.operate(KECCAK256, &usual, false));
        });
    }

    fn if_aligned(&self, opcode: u8, state: &State<'ctx>, args: &[Word<'ctx>]) {
        let emitter = self.emitter;
        let ((low, rest), mask) = (emitter.low_and_rest(&args[0]), emitter.limb_bytes() - 1);
        let excess = || emitter.any([rest, emitter.and(low, emitter.limb(mask.into()))]);
        let is_beyond = || emitter.is_zero(emitter.below(low, emitter.get(field!(memory.word_limit))));
        let is_mirrored = || if opcode == MSTORE { emitter.has_mirror() } else { emitter.limb(0) };
        self.if_all_zero(&[&excess, &is_beyond, &is_mirrored], || {
            let mut args = args.to_vec();
            args[0] = emitter.word(low, Fact::unsigned(emitter.xlen as usize).masked(!U256::from(mask)));
            self.go_on(state, emitter.operate(opcode, &args, true));
        });
    }
}
