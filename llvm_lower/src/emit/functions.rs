//! Declaring, defining and calling functions.

use std::fmt::Write;

use evm2llvm_runtime::abi::{FRAME_REGISTER, GAS_REGISTERS, MEMORY_REGISTER};
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::types::{BasicMetadataTypeEnum, BasicType, FunctionType};
use inkwell::values::{BasicMetadataValueEnum, CallSiteValue, FunctionValue, LLVMTailCallKind};
use llvm_sys::LLVMCallConv;

use super::{Emitter, Int};
use crate::OptLevel;

/// The registers that a function may use, besides those that are pinned.
#[derive(Clone, Copy)]
pub enum Registers<'a> {
    All,
    Only(&'a [u8]),
}

impl<'ctx> Emitter<'ctx> {
    pub const FAST: u32 = LLVMCallConv::LLVMFastCallConv as u32;
    /// `graalcc`: the C convention, but with `s7` and `s11` reserved so thoroughly that LLVM addresses through
    /// them directly. It copies any other reserved register before each use.
    pub const PINNED: u32 = 107;
    /// The callee may change only `t1`, `t2` and `t3`.
    pub const PRESERVE_MOST: u32 = LLVMCallConv::LLVMPreserveMostCallConv as u32;

    pub fn gas_registers(&self) -> &'static [u8] {
        &GAS_REGISTERS[..64 / self.xlen as usize]
    }

    pub fn add_attributes(&self, function: FunctionValue<'ctx>, names: &[&str]) {
        for name in names {
            let attribute = self.context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), 0);
            function.add_attribute(AttributeLoc::Function, attribute);
        }
    }

    /// The type of a function of registers.
    pub fn signature(&self, params: usize, has_result: bool) -> FunctionType<'ctx> {
        let params = vec![self.limb_type().into(); params];
        if has_result {
            self.limb_type().fn_type(&params, false)
        } else {
            self.context.void_type().fn_type(&params, false)
        }
    }

    pub fn declare(&self, name: &str, kind: FunctionType<'ctx>) -> FunctionValue<'ctx> {
        self.module.get_function(name).unwrap_or_else(|| {
            let function = self.module.add_function(name, kind, None);
            self.add_attributes(function, &["nounwind"]);
            function
        })
    }

    /// Starts the body of `function`, and returns its integer parameters.
    pub fn begin(&self, function: FunctionValue<'ctx>, registers: Registers<'_>) -> Vec<Int<'ctx>> {
        let is_pinned = |register: u8| {
            [MEMORY_REGISTER, FRAME_REGISTER].contains(&register) || self.gas_registers().contains(&register)
        };
        let is_barred =
            |register: u8| matches!(registers, Registers::Only(allowed) if !allowed.contains(&register));
        let mut features = self.options.features();
        for register in (5..32).filter(|&register| is_pinned(register) || is_barred(register)) {
            write!(features, ",+reserve-x{register}").expect("a string takes any text");
        }
        for (key, value) in
            [("target-features", features.as_str()), ("warn-stack-size", "0"), ("no-builtins", "")]
        {
            function.add_attribute(AttributeLoc::Function, self.context.create_string_attribute(key, value));
        }
        if self.options.opt_level == OptLevel::Os {
            self.add_attributes(function, &["optsize"]);
        }
        self.halts.borrow_mut().clear();
        self.builder.unset_current_debug_location();
        self.enter(self.context.append_basic_block(function, "entry"));
        if let Some(lines) = &self.debug {
            lines.describe(function, &function.get_name().to_string_lossy());
            self.locate(0);
        }
        function.get_param_iter().filter_map(|param| param.try_into().ok()).collect()
    }

    pub fn function(&self) -> FunctionValue<'ctx> {
        self.here().get_parent().expect("a block is in a function")
    }

    pub fn call(
        &self,
        function: FunctionValue<'ctx>,
        args: &[BasicMetadataValueEnum<'ctx>],
    ) -> CallSiteValue<'ctx> {
        let call = self.builder.build_call(function, args, "").unwrap();
        call.set_call_convention(function.get_call_conventions());
        call
    }

    /// Hands this function's arguments on to another of its type, in place of returning.
    pub fn pass_on(&self, function: FunctionValue<'ctx>) {
        let call = self.call(function, &self.function().get_param_iter().map(Into::into).collect::<Vec<_>>());
        call.set_tail_call_kind(LLVMTailCallKind::LLVMTailCallKindMustTail);
        self.ret(call.try_as_basic_value().basic().map(|result| result.into_int_value()));
    }

    fn kind_of_call(
        &self,
        args: &[BasicMetadataValueEnum<'ctx>],
        result: Option<&dyn BasicType<'ctx>>,
    ) -> FunctionType<'ctx> {
        let kind_of = |arg: &BasicMetadataValueEnum<'ctx>| match *arg {
            BasicMetadataValueEnum::IntValue(int) => int.get_type().into(),
            _ => self.pointer_type().into(),
        };
        let params: Vec<BasicMetadataTypeEnum<'ctx>> = args.iter().map(kind_of).collect();
        result.map_or_else(
            || self.context.void_type().fn_type(&params, false),
            |result| result.fn_type(&params, false),
        )
    }

    /// Calls a function outside the module, which returns a number of `result_bits` or else nothing.
    pub fn call_c(
        &self,
        name: &str,
        args: &[BasicMetadataValueEnum<'ctx>],
        result_bits: Option<u32>,
    ) -> Option<Int<'ctx>> {
        let result = result_bits.map(|bits| self.int_type(bits));
        let function = self.declare(name, self.kind_of_call(args, result.as_ref().map(|result| result as _)));
        self.made_call.set(true);
        Some(self.call(function, args).try_as_basic_value().basic()?.into_int_value())
    }

    /// Inline assembly, whose outputs are this many registers. Returns the first.
    pub fn assembly(
        &self,
        text: &str,
        constraints: &str,
        outputs: usize,
        args: &[Int<'ctx>],
    ) -> Option<Int<'ctx>> {
        let args: Vec<BasicMetadataValueEnum<'ctx>> = args.iter().map(|&arg| arg.into()).collect();
        let (one, many) =
            (self.limb_type(), self.context.struct_type(&vec![self.limb_type().into(); outputs], false));
        let result: Option<&dyn BasicType<'ctx>> = [None, Some(&one as _), Some(&many as _)][outputs.min(2)];
        let kind = self.kind_of_call(&args, result);
        let code =
            self.context.create_inline_asm(kind, padded(text), constraints.into(), true, false, None, false);
        let result =
            self.builder.build_indirect_call(kind, code, &args, "").unwrap().try_as_basic_value().basic()?;
        Some(match outputs {
            1 => result.into_int_value(),
            _ => {
                self.builder.build_extract_value(result.into_struct_value(), 0, "").unwrap().into_int_value()
            }
        })
    }
}

/// To see if a jump reaches, LLVM takes each line for one instruction. A call is two, so a label must follow it.
fn padded(assembly: &str) -> String {
    let ends_in_call =
        assembly.lines().last().is_some_and(|line| line.starts_with("call ") || line.starts_with("tail "));
    format!("{assembly}{}", if ends_in_call { "\n1:" } else { "" })
}

#[cfg(test)]
mod tests {
    use inkwell::context::Context;

    use super::*;
    use crate::{Options, backend::Optimized, emit::Odds};

    #[test]
    fn a_jump_over_calls_takes_the_long_form_just_when_it_must() {
        let takes_long_form = |call: &str, count: usize| {
            let (context, options) = (Context::create(), Options::default());
            let emitter = Emitter::new(&context, "test", &options);
            let args = emitter.begin(emitter.declare("test", emitter.signature(1, false)), Registers::All);
            emitter.when(emitter.is_zero(args[0]), Odds::Usual, || {
                emitter.assembly(&format!(".space {}", (1 << 20) - 800), "", 0, &[]);
                (0..count).for_each(|_| _ = emitter.assembly(call, "", 0, &[]));
            });
            emitter.assembly("nop\nnop\nnop\nnop", "", 0, &[]);
            emitter.ret(None);
            let text = Optimized::new(emitter.finish(), &options).unwrap().machine_code(true).unwrap().bytes;
            String::from_utf8(text).unwrap().contains("\tjump\t")
        };
        for call in ["call far", "tail far"] {
            assert!(!takes_long_form(call, 90) && takes_long_form(call, 110), "{call}");
        }
    }
}
