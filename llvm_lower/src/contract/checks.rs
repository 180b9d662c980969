//! The assertions of a checking build, which holds every word whole so that it can test the facts.

use evm2llvm_frontend::facts::Fact;
use evm2llvm_frontend::opcode::{CODECOPY, MSTORE8};
use evm2llvm_runtime::Status;
use inkwell::IntPredicate;

use super::body::Body;
use crate::emit::{Word, field};

impl<'ctx> Body<'_, '_, 'ctx> {
    pub(super) fn assert_fact(&self, word: &Word<'ctx>, fact: &Fact) {
        if *fact == Fact::ANY {
            return;
        }
        let emitter = self.emitter;
        let (whole, (first, span)) = (emitter.fit(word, 256), fact.range());
        let is_outside =
            emitter.below(emitter.number(span, 256), emitter.sub(whole, emitter.number(first, 256)));
        let has_stray_bit = emitter.is_nonzero(emitter.and(whole, emitter.number(!fact.bits(), 256)));
        emitter.halt_if(emitter.or(is_outside, has_stray_bit), Status::BrokenFact);
    }

    pub(super) fn assert_in_bounds(&self, opcode: u8, args: &[Word<'ctx>]) {
        let emitter = self.emitter;
        let operand = |index: usize| emitter.saturate(&args[index]);
        let is_beyond = match opcode {
            CODECOPY => emitter.below(emitter.get(field!(code.len)), emitter.add(operand(1), operand(2))),
            MSTORE8 => emitter.compare(IntPredicate::UGE, operand(0), emitter.get(field!(memory.size))),
            _ => emitter.compare(IntPredicate::UGE, operand(0), emitter.get(field!(memory.word_limit))),
        };
        emitter.halt_if(is_beyond, Status::BrokenFact);
    }

    pub(super) fn assert_equal(&self, left: &Word<'ctx>, right: &Word<'ctx>) {
        let emitter = self.emitter;
        emitter.halt_if(
            emitter.compare(IntPredicate::NE, emitter.fit(left, 256), emitter.fit(right, 256)),
            Status::BrokenFact,
        );
    }
}
