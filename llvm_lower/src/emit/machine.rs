//! The pinned registers, the frame, gas, and the ways to end a frame.

use evm2llvm_runtime::abi::{FRAME_REGISTER, Helper, Hook, LEAVE_SYMBOL, MEMORY_REGISTER, TRACE_SYMBOL};
use evm2llvm_runtime::{Status, U256};
use inkwell::intrinsics::Intrinsic;
use inkwell::values::BasicMetadataValueEnum;

use super::{Emitter, Int, Label, Odds, Pointer, Word};

/// The offset of a field of the frame.
macro_rules! field {
    ($($path:tt)*) => { std::mem::offset_of!(evm2llvm_runtime::Frame, $($path)*) as i64 };
}
pub(crate) use field;

impl<'ctx> Emitter<'ctx> {
    fn register_intrinsic(&self, name: &str, register: u8, value: Option<Int<'ctx>>) -> Option<Int<'ctx>> {
        let function = Intrinsic::find(name)?.get_declaration(&self.module, &[self.limb_type().into()])?;
        let register =
            self.context.metadata_node(&[self.context.metadata_string(&format!("x{register}")).into()]);
        let args: Vec<BasicMetadataValueEnum<'ctx>> =
            [register.into()].into_iter().chain(value.map(Into::into)).collect();
        Some(self.call(function, &args).try_as_basic_value().basic()?.into_int_value())
    }

    pub fn read_register(&self, register: u8) -> Int<'ctx> {
        self.register_intrinsic("llvm.read_register", register, None).expect("LLVM has this intrinsic")
    }

    pub fn write_register(&self, register: u8, value: Int<'ctx>) {
        self.register_intrinsic("llvm.write_register", register, Some(value));
    }

    /// The address of a field of the frame.
    pub fn frame(&self, field: i64) -> Pointer<'ctx> {
        self.offset(self.to_pointer(self.read_register(FRAME_REGISTER)), field)
    }

    /// The instruction that loads (`l`) or stores (`s`) a register.
    pub fn limb_mnemonic(&self, initial: char) -> String {
        format!("{initial}{}", if self.xlen == 64 { 'd' } else { 'w' })
    }

    /// Whether this function must name a pinned register in assembly to use it without a copy.
    fn copies_pinned(&self) -> bool {
        self.function().get_call_conventions() != Self::PINNED
    }

    /// Loads a pointer or `usize` from the frame.
    pub fn get(&self, field: i64) -> Int<'ctx> {
        if !self.copies_pinned() {
            return self.load(self.frame(field), self.xlen);
        }
        let text = format!("{} $0, {field}(x{FRAME_REGISTER})", self.limb_mnemonic('l'));
        self.assembly(&text, "=r,~{memory}", 1, &[]).expect("it has an output")
    }

    pub fn get_pointer(&self, field: i64) -> Pointer<'ctx> {
        self.to_pointer(self.get(field))
    }

    pub fn set(&self, field: i64, value: Int<'ctx>) {
        if !self.copies_pinned() {
            return self.store(self.frame(field), value);
        }
        let text = format!("{} $0, {field}(x{FRAME_REGISTER})", self.limb_mnemonic('s'));
        self.assembly(&text, "r,~{memory}", 0, &[value]);
    }

    /// The address of a slot of the interpreter's stack, counted from the bottom.
    pub fn stack_slot(&self, index: usize) -> Pointer<'ctx> {
        self.offset(self.get_pointer(field!(stack)), 32 * index as i64)
    }

    /// The lowest address of `len` bytes of memory at `offset`.
    pub fn memory(&self, offset: Int<'ctx>, len: i64) -> Pointer<'ctx> {
        let end = if self.copies_pinned() {
            let text = format!("sub $0, x{MEMORY_REGISTER}, $1");
            self.to_pointer(self.assembly(&text, "=r,r", 1, &[offset]).expect("it has an output"))
        } else {
            self.advance(self.to_pointer(self.read_register(MEMORY_REGISTER)), self.sub(self.limb(0), offset))
        };
        self.offset(end, -len)
    }

    /// The gas left, as an `i64`.
    pub fn gas(&self) -> Int<'ctx> {
        self.join(
            &self.gas_registers().iter().map(|&register| self.read_register(register)).collect::<Vec<_>>(),
        )
    }

    fn set_gas(&self, gas: Int<'ctx>) {
        for (&register, limb) in self.gas_registers().iter().zip(self.split(gas)) {
            self.write_register(register, limb);
        }
    }

    /// Takes an amount, of any width up to 63 bits, from the gas without checking it.
    pub fn charge(&self, amount: Int<'ctx>) {
        // Through the intrinsics LLVM would copy the register out and back.
        let registers = self.gas_registers();
        let outputs =
            registers.iter().map(|register| format!("={{x{register}}}")).collect::<Vec<_>>().join(",");
        let low = registers[0];
        match (amount.get_zero_extended_constant(), registers) {
            (Some(0), _) => {}
            (Some(small @ ..2048), [_]) => {
                _ = self.assembly(&format!("addi x{low}, x{low}, -{small}"), &outputs, 1, &[])
            }
            (Some(small @ ..2048), [_, high]) => {
                let text = format!(
                    "sltiu $0, x{low}, {small}\naddi x{low}, x{low}, -{small}\nsub x{high}, x{high}, $0"
                );
                self.assembly(&text, &format!("=&r,{outputs}"), 3, &[]);
            }
            (_, [_]) => {
                self.assembly(
                    &format!("sub x{low}, x{low}, $1"),
                    &format!("{outputs},r"),
                    1,
                    &[self.resize(amount, 64, false)],
                );
            }
            _ => self.set_gas(self.sub(self.gas(), self.resize(amount, 64, false))),
        }
    }

    pub fn charge_static(&self, gas: u64) {
        self.charge(self.number(U256::from(gas), 64));
    }

    /// As [`charge_static`](Self::charge_static), when a hook is called next.
    pub fn owe(&self, gas: u64) {
        self.owed_gas.set(gas);
    }

    pub fn check_gas(&self) {
        // As assembly it needs no block of its own, and no copy of the register.
        let high = self.gas_registers().last().expect("there is one");
        self.assembly(&format!("bgez x{high}, 1f\ntail {LEAVE_SYMBOL}\n1:"), "", 0, &[]);
    }

    /// Charges a little gas, and checks it if `must_check` or if that costs nothing more.
    pub fn pay(&self, gas: u64, must_check: bool) {
        let &[low, high] = self.gas_registers() else {
            self.charge_static(gas);
            if must_check {
                self.check_gas();
            }
            return;
        };
        // Gas never falls far below zero unchecked, so while the low half is not negative, all is well.
        let text = format!(
            "addi x{low}, x{low}, -{gas}\nbgez x{low}, 1f\n\
             addi $0, x{low}, {gas}\nsltiu $0, $0, {gas}\nsub x{high}, x{high}, $0\n\
             bgez x{high}, 1f\ntail {LEAVE_SYMBOL}\n1:"
        );
        self.assembly(&text, &format!("=&r,={{x{low}}},={{x{high}}}"), 3, &[]);
    }

    /// Starts a basic block that LLVM cannot merge with this one, by checking the gas with a real branch.
    pub fn split_block(&self) {
        let high = self.read_register(*self.gas_registers().last().expect("there is one"));
        self.halt_if(self.compare(inkwell::IntPredicate::SLT, high, self.limb(0)), Status::OutOfGas);
    }

    /// Ends the frame.
    pub fn halt(&self, status: Status) {
        let leave = self.declare(LEAVE_SYMBOL, self.signature(1, false));
        self.add_attributes(leave, &["noreturn"]);
        self.call(leave, &[self.limb(status as i64).into()]);
        self.unreachable();
    }

    pub fn halt_label(&self, status: Status) -> Label<'ctx> {
        let known = self.halts.borrow().iter().find(|known| known.0 == status).map(|known| known.1);
        known.unwrap_or_else(|| {
            // Unlike a call, this does not make the function save its return address.
            let label = self.aside(&format!("{status:?}"), || {
                self.assembly(&format!("li a0, {}\ntail {LEAVE_SYMBOL}", status as u8), "", 0, &[]);
                self.unreachable();
            });
            self.halts.borrow_mut().push((status, label));
            label
        })
    }

    pub fn halt_if(&self, condition: Int<'ctx>, status: Status) {
        if condition.get_zero_extended_constant() != Some(0) {
            self.leave_if(condition, Odds::Rare, self.halt_label(status));
        }
    }

    /// Puts words where a hook or a helper takes them, and returns its other arguments.
    fn pass(
        &self,
        words: &[Word<'ctx>],
        gas: Option<Int<'ctx>>,
        args: &[Int<'ctx>],
    ) -> Vec<BasicMetadataValueEnum<'ctx>> {
        let frame = self.frame(0);
        for (index, word) in words.iter().enumerate() {
            self.store(self.offset(frame, field!(operands) + 32 * index as i64), self.fit(word, 256));
        }
        [frame.into()].into_iter().chain(gas.iter().chain(args).map(|&arg| arg.into())).collect()
    }

    pub fn hook(&self, hook: Hook, words: &[Word<'ctx>], args: &[Int<'ctx>]) {
        let mut args = self.pass(words, Some(self.number(U256::ZERO, 64)), args);
        args[1] = match (self.owed_gas.take(), self.gas_registers()) {
            (owed @ ..2048, [gas]) => {
                self.assembly(&format!("addi $0, x{gas}, -{owed}"), "=r", 1, &[]).expect("it has an output")
            }
            (owed, _) => self.sub(self.gas(), self.number(U256::from(owed), 64)),
        }
        .into();
        self.set_gas(self.call_c(hook.symbol(), &args, Some(64)).expect("a hook returns gas"));
    }

    pub fn helper(&self, helper: Helper, words: &[Word<'ctx>], args: &[Int<'ctx>]) {
        self.call_c(helper.symbol(), &self.pass(words, None, args), None);
    }

    /// Calls a helper that returns a number.
    pub fn query(&self, helper: Helper, words: &[Word<'ctx>]) -> Int<'ctx> {
        self.call_c(helper.symbol(), &self.pass(words, None, &[]), Some(self.xlen)).expect("it has a result")
    }

    /// The low bits of the word that a hook or a helper left.
    pub fn result(&self, bits: u32) -> Int<'ctx> {
        self.load_bits(self.frame(field!(operands)), bits)
    }

    /// Reports the state before an opcode, with the stack in the interpreter's place for it.
    pub fn trace(&self, pc: Int<'ctx>, opcode: u8, height: Int<'ctx>) {
        let (size, depth, stack) =
            (self.get(field!(memory.size)), self.get(field!(depth)), self.get(field!(stack)));
        let fields = [
            pc,
            self.limb(opcode.into()),
            self.gas(),
            size,
            depth,
            stack,
            height,
            self.to_address(self.frame(0)),
        ];
        // The operands are free between opcodes, and have room for a `TraceStep`.
        let step = self.frame(field!(operands));
        let mut offset: u32 = 0;
        for field in fields {
            let bytes = field.get_type().get_bit_width() / 8;
            offset = offset.next_multiple_of(bytes);
            self.store(self.offset(step, offset.into()), field);
            offset += bytes;
        }
        self.call_c(TRACE_SYMBOL, &[step.into()], None);
    }
}
