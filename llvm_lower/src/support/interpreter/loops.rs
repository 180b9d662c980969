//! The way from the interpreter back into compiled code, at the top of a loop.
//!
//! A contract's table starts with its number of rows, and a loop's row is its pc modulo that. While a frame
//! has a table, every jump that the interpreter takes comes through here.

use std::collections::BTreeSet;

use evm2llvm_runtime::abi::RETURN_SENTINEL;
use inkwell::IntPredicate;
use inkwell::values::{FunctionValue, PointerValue};

use super::holding::Holding;
use super::{Interpreter, State};
use crate::emit::{Emitter, Int, Odds, Pointer, field};

/// The gas that a loop must use to be worth the way in and out.
const BREAK_EVEN_GAS: i64 = 256;
/// The most credit, which a frame starts with.
const FULL_CREDIT: i64 = 7 * BREAK_EVEN_GAS;

/// The copy of a loop.
pub struct Loop<'ctx> {
    pub pc: u32,
    pub inputs: usize,
    /// The most slots that it ever has.
    pub height: usize,
    /// Takes its inputs from the bottom of the interpreter's stack, and returns after `EXIT_LOOP`.
    pub entry: FunctionValue<'ctx>,
}

/// The limbs of a row.
#[derive(Clone, Copy)]
enum Column {
    Pc,
    InputBytes,
    HeightBytes,
    Entry,
}

const COLUMNS: usize = 4;

impl<'ctx> Emitter<'ctx> {
    /// Gives the frame a table of these loops, which have different pcs.
    pub fn offer_loops(&self, loops: &[Loop<'ctx>]) {
        let row_of = |own: &Loop<'ctx>, count: usize| own.pc as usize % count;
        let is_enough = |&count: &usize| {
            loops.iter().map(|own| row_of(own, count)).collect::<BTreeSet<_>>().len() == loops.len()
        };
        let count = (loops.len()..).find(is_enough).expect("a row for every pc is enough");
        let limb = |value: usize| self.to_pointer(self.limb(value as i64));
        let mut rows = vec![[limb(RETURN_SENTINEL as usize); COLUMNS]; count];
        for own in loops {
            let entry = own.entry.as_global_value().as_pointer_value();
            rows[row_of(own, count)] =
                [limb(own.pc as usize), limb(32 * own.inputs), limb(32 * own.height), entry];
        }
        let limbs: Vec<PointerValue<'ctx>> = [limb(count)].into_iter().chain(rows.concat()).collect();
        let table =
            self.constant_data("loops", self.pointer_type().const_array(&limbs).into(), self.limb_bytes());
        self.set(field!(loops.table), self.to_address(table.as_pointer_value()));
        self.set(field!(loops.credit), self.limb(FULL_CREDIT));
    }

    fn column(&self, row: Pointer<'ctx>, column: Column) -> Int<'ctx> {
        self.load(self.offset(row, (1 + column as i64) * i64::from(self.limb_bytes())), self.xlen)
    }

    /// Makes the interpreter's jumps look in the table just if there is one.
    pub(super) fn set_jump_limit(&self) {
        let has_none = self.is_zero(self.get(field!(loops.table)));
        self.set(field!(loops.jump_limit), self.select(has_none, self.get(field!(code.len)), self.limb(0)));
    }
}

impl<'ctx> Interpreter<'_, 'ctx> {
    /// Runs the loop at `target`, if the frame's table has one that can run now, and otherwise carries on.
    /// No word may be held.
    pub(super) fn try_loop(&self, state: &State<'ctx>, target: Int<'ctx>) {
        let (emitter, stack, none) = (self.emitter, &state.stack, self.emitter.label("no_loop"));
        let table = emitter.get_pointer(field!(loops.table));
        let index = emitter.urem(target, emitter.load(table, emitter.xlen));
        let row = emitter.advance(
            table,
            emitter.mul(index, emitter.limb(COLUMNS as i64 * i64::from(emitter.limb_bytes()))),
        );
        emitter.leave_if(
            emitter.compare(IntPredicate::NE, emitter.column(row, Column::Pc), target),
            Odds::Usual,
            none,
        );

        let base = emitter.sub(emitter.plus(stack.top, 32), emitter.column(row, Column::InputBytes));
        let end = emitter.add(base, emitter.column(row, Column::HeightBytes));
        let overflows = emitter.below(emitter.plus(stack.limit, 32 * (Holding::MAX_WORDS as i64 + 1)), end);
        for obstacle in [emitter.below(base, stack.bottom), overflows, emitter.is_forward()] {
            emitter.leave_if(obstacle, Odds::Rare, none);
        }
        let gas = emitter.gas();
        emitter.set(field!(stack), base);
        let entry = emitter.to_pointer(emitter.column(row, Column::Entry));
        emitter.builder.build_indirect_call(emitter.signature(0, false), entry, &[], "").unwrap();
        emitter.set(field!(stack), stack.bottom);
        self.settle_credit(emitter.sub(gas, emitter.gas()));

        let (pc, height) = emitter.place_of_loop_exit();
        let mut state = state.clone();
        (state.code, state.stack.top) = (self.code_at(pc), self.top_of(base, height));
        self.next(state, 0);
        emitter.enter(none);
    }

    fn settle_credit(&self, used_gas: Int<'ctx>) {
        let emitter = self.emitter;
        let credit = emitter.resize(emitter.get(field!(loops.credit)), 64, false);
        let (sum, full) = (emitter.add(credit, used_gas), emitter.like(credit, FULL_CREDIT + BREAK_EVEN_GAS));
        let sum = emitter.resize(emitter.select(emitter.below(sum, full), sum, full), emitter.xlen, false);
        emitter.set(field!(loops.credit), emitter.plus(sum, -BREAK_EVEN_GAS));
        emitter.when(emitter.below(sum, emitter.limb(BREAK_EVEN_GAS)), Odds::Rare, || {
            emitter.set(field!(loops.table), emitter.limb(0));
            emitter.set_jump_limit();
        });
    }
}
