//! The interpreter's handlers for opcodes that take operands and give results.

use evm2llvm_frontend::facts::{Fact, result_of};
use evm2llvm_frontend::opcode::{self, *};

use super::{Interpreter, State};
use crate::emit::{Odds, Word};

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
        if matches!(opcode, MLOAD | MSTORE | MSTORE8) {
            self.if_forward(opcode, &state, &args);
        }
        emitter.owe(unpaid);
        let result = emitter.operate(opcode, &args, false);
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
        self.consider_turning(opcode, &operand);
        row.ranges.iter().for_each(|&(offset, len)| self.emitter.expand(&operand(offset), &operand(len)));
        if opcode::moved_lengths(opcode).next().is_some() {
            self.emitter.when(self.emitter.is_forward(), Odds::Rare, || self.clear_word_limit());
        }
        if row.word_gas != 0 {
            self.emitter.charge_words(row.word_gas, &operand(row.ranges[0].1));
        }
    }

    pub(super) fn go_on(&self, state: &State<'ctx>, result: Option<Word<'ctx>>) {
        let mut state = state.clone();
        result.into_iter().for_each(|word| state.stack.push(word));
        self.next(state, 1);
    }
}
