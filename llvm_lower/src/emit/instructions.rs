//! LLVM's plain instructions, in few words.

use std::num::NonZeroU32;

use evm2llvm_runtime::U256;
use inkwell::types::{IntType, PointerType};
use inkwell::values::{BasicValue, InstructionOpcode};
use inkwell::{AddressSpace, IntPredicate};

use super::{Emitter, Int, Label, Pointer};

/// How likely a branch is to be taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Odds {
    Rare,
    Even,
    Usual,
}

macro_rules! binary {
    ($($name:ident $opcode:ident,)*) => {$(
        pub fn $name(&self, left: Int<'ctx>, right: Int<'ctx>) -> Int<'ctx> {
            self.builder.build_binop(InstructionOpcode::$opcode, left, right, "").unwrap().into_int_value()
        }
    )*};
}

impl<'ctx> Emitter<'ctx> {
    binary! { add Add, sub Sub, mul Mul, udiv UDiv, urem URem, sdiv SDiv, srem SRem, and And, or Or, xor Xor, shl Shl, lshr LShr, ashr AShr, }

    pub fn int_type(&self, bits: u32) -> IntType<'ctx> {
        self.context.custom_width_int_type(NonZeroU32::new(bits).unwrap()).unwrap()
    }

    pub fn limb_type(&self) -> IntType<'ctx> {
        self.int_type(self.xlen)
    }

    pub fn pointer_type(&self) -> PointerType<'ctx> {
        self.context.ptr_type(AddressSpace::default())
    }

    /// A constant the size of a register.
    pub fn limb(&self, value: i64) -> Int<'ctx> {
        self.like(self.limb_type().const_zero(), value)
    }

    /// A constant of the same type as `model`.
    pub fn like(&self, model: Int<'ctx>, value: i64) -> Int<'ctx> {
        let magnitude = U256::from(value.unsigned_abs());
        self.number(
            if value < 0 { magnitude.wrapping_neg() } else { magnitude },
            model.get_type().get_bit_width(),
        )
    }

    /// The low `bits` of a word.
    pub fn number(&self, word: U256, bits: u32) -> Int<'ctx> {
        self.int_type(bits).const_int_arbitrary_precision(word.as_limbs())
    }

    /// Truncates, or extends with zeros or the sign.
    pub fn resize(&self, value: Int<'ctx>, bits: u32, signed: bool) -> Int<'ctx> {
        self.builder.build_int_cast_sign_flag(value, self.int_type(bits), signed, "").unwrap()
    }

    pub fn compare(&self, predicate: IntPredicate, left: Int<'ctx>, right: Int<'ctx>) -> Int<'ctx> {
        self.builder.build_int_compare(predicate, left, right, "").unwrap()
    }

    pub fn below(&self, left: Int<'ctx>, right: Int<'ctx>) -> Int<'ctx> {
        self.compare(IntPredicate::ULT, left, right)
    }

    pub fn is_zero(&self, value: Int<'ctx>) -> Int<'ctx> {
        self.compare(IntPredicate::EQ, value, self.like(value, 0))
    }

    pub fn is_nonzero(&self, value: Int<'ctx>) -> Int<'ctx> {
        self.compare(IntPredicate::NE, value, self.like(value, 0))
    }

    pub fn select(&self, condition: Int<'ctx>, then: Int<'ctx>, otherwise: Int<'ctx>) -> Int<'ctx> {
        self.builder.build_select(condition, then, otherwise, "").unwrap().into_int_value()
    }

    pub fn advance(&self, pointer: Pointer<'ctx>, bytes: Int<'ctx>) -> Pointer<'ctx> {
        // SAFETY: an offset in bytes, with no claim to be in bounds, is valid for any pointer.
        unsafe { self.builder.build_gep(self.context.i8_type(), pointer, &[bytes], "") }.unwrap()
    }

    pub fn offset(&self, pointer: Pointer<'ctx>, bytes: i64) -> Pointer<'ctx> {
        if bytes == 0 { pointer } else { self.advance(pointer, self.limb(bytes)) }
    }

    pub fn to_pointer(&self, address: Int<'ctx>) -> Pointer<'ctx> {
        self.builder.build_int_to_ptr(address, self.pointer_type(), "").unwrap()
    }

    pub fn to_address(&self, pointer: Pointer<'ctx>) -> Int<'ctx> {
        self.builder.build_ptr_to_int(pointer, self.limb_type(), "").unwrap()
    }

    pub fn load_aligned(&self, pointer: Pointer<'ctx>, bits: u32, alignment: u32) -> Int<'ctx> {
        let value = self.builder.build_load(self.int_type(bits), pointer, "").unwrap();
        value.as_instruction_value().unwrap().set_alignment(alignment).unwrap();
        value.into_int_value()
    }

    pub fn store_aligned(&self, pointer: Pointer<'ctx>, value: Int<'ctx>, alignment: u32) {
        self.builder.build_store(pointer, value).unwrap().set_alignment(alignment).unwrap();
    }

    /// Loads from a place that is aligned for the value, or for a register if that is smaller.
    pub fn load(&self, pointer: Pointer<'ctx>, bits: u32) -> Int<'ctx> {
        self.load_aligned(pointer, bits, bits.min(self.xlen) / 8)
    }

    pub fn store(&self, pointer: Pointer<'ctx>, value: Int<'ctx>) {
        self.store_aligned(pointer, value, value.get_type().get_bit_width().min(self.xlen) / 8);
    }

    pub fn load_byte(&self, pointer: Pointer<'ctx>) -> Int<'ctx> {
        self.resize(self.load(pointer, 8), self.xlen, false)
    }

    pub fn here(&self) -> Label<'ctx> {
        self.builder.get_insert_block().expect("a function has begun")
    }

    pub fn label(&self, name: &str) -> Label<'ctx> {
        self.context.append_basic_block(self.function(), name)
    }

    pub fn enter(&self, label: Label<'ctx>) {
        self.builder.position_at_end(label);
    }

    pub fn jump(&self, label: Label<'ctx>) {
        self.builder.build_unconditional_branch(label).unwrap();
    }

    pub fn branch(&self, condition: Int<'ctx>, odds: Odds, [then, otherwise]: [Label<'ctx>; 2]) {
        let branch = self.builder.build_conditional_branch(condition, then, otherwise).unwrap();
        // Every path ends in a call that never returns, from which LLVM would guess that all are cold.
        let weights = match odds {
            Odds::Rare => [1, 2000],
            Odds::Even => [1, 1],
            Odds::Usual => [2000, 1],
        };
        let [then, otherwise] = weights.map(|weight| self.context.i32_type().const_int(weight, false).into());
        let node = self.context.metadata_node(&[
            self.context.metadata_string("branch_weights").into(),
            then,
            otherwise,
        ]);
        branch.set_metadata(node, self.context.get_kind_id("prof")).unwrap();
    }

    /// Goes to `target` if the condition holds, and otherwise carries on in a new block.
    pub fn leave_if(&self, condition: Int<'ctx>, odds: Odds, target: Label<'ctx>) {
        let next = self.context.insert_basic_block_after(self.here(), "");
        self.branch(condition, odds, [target, next]);
        self.enter(next);
    }

    /// Builds a block, which `fill` must end, without leaving the present one.
    pub fn aside(&self, name: &str, fill: impl FnOnce()) -> Label<'ctx> {
        let (here, label) = (self.here(), self.label(name));
        self.enter(label);
        fill();
        self.enter(here);
        label
    }

    /// Does something only if the condition holds.
    pub fn when(&self, condition: Int<'ctx>, odds: Odds, action: impl FnOnce()) {
        let after = self.context.insert_basic_block_after(self.here(), "");
        let side = self.aside("", || {
            action();
            self.jump(after);
        });
        self.branch(condition, odds, [side, after]);
        self.enter(after);
    }

    /// The value of one computation or the other.
    pub fn choose(
        &self,
        condition: Int<'ctx>,
        odds: Odds,
        then: impl FnOnce() -> Int<'ctx>,
        otherwise: impl FnOnce() -> Int<'ctx>,
    ) -> Int<'ctx> {
        let (sides, after) = ([self.label(""), self.label("")], self.label(""));
        self.branch(condition, odds, sides);
        let finish = |value: Int<'ctx>| (value, self.here(), self.jump(after));
        self.enter(sides[0]);
        let first = finish(then());
        self.enter(sides[1]);
        let second = finish(otherwise());
        self.enter(after);
        let phi = self.builder.build_phi(first.0.get_type(), "").unwrap();
        phi.add_incoming(&[(&first.0, first.1), (&second.0, second.1)]);
        phi.as_basic_value().into_int_value()
    }

    pub fn ret(&self, value: Option<Int<'ctx>>) {
        self.builder.build_return(value.as_ref().map(|value| value as _)).unwrap();
    }

    pub fn unreachable(&self) {
        self.builder.build_unreachable().unwrap();
    }
}
