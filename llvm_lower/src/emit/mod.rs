//! The layer between the lowering and inkwell.
//!
//! inkwell's builder fails only when it is misused, which would be a bug here, so this layer unwraps.

mod debug;
mod effort;
mod functions;
mod instructions;
mod machine;
mod routine;
mod word;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use evm2llvm_frontend::opcode::Schedule;
use evm2llvm_runtime::Status;
pub use functions::Registers;
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::values::{BasicValueEnum, FunctionValue, GlobalValue, IntValue, PointerValue};
pub use instructions::Odds;
pub(crate) use machine::field;
pub use routine::Routine;
pub use word::Word;

use crate::Options;

pub type Int<'ctx> = IntValue<'ctx>;
pub type Pointer<'ctx> = PointerValue<'ctx>;
pub type Label<'ctx> = BasicBlock<'ctx>;

/// Builds one module.
pub struct Emitter<'ctx> {
    pub context: &'ctx Context,
    pub module: Module<'ctx>,
    pub builder: Builder<'ctx>,
    pub options: Options,
    pub schedule: Schedule,
    /// The bits in a register.
    pub xlen: u32,
    /// Whether a call by the C convention has been built since this was last cleared.
    pub made_call: Cell<bool>,
    /// Static gas that the next hook is to take off as it is passed.
    owed_gas: Cell<u64>,
    /// The present function's blocks that end the frame.
    halts: RefCell<Vec<(Status, Label<'ctx>)>>,
    /// The blocks that LLVM will add to each function, or their like in work.
    foreseen_blocks: RefCell<HashMap<FunctionValue<'ctx>, u64>>,
    debug: Option<debug::Lines<'ctx>>,
}

impl<'ctx> Emitter<'ctx> {
    pub fn new(context: &'ctx Context, name: &str, options: &Options) -> Self {
        let module = context.create_module(name);
        Self {
            context,
            debug: options.debug_lines.then(|| debug::Lines::new(&module, name)),
            module,
            builder: context.create_builder(),
            options: options.clone(),
            schedule: Schedule::new(options.fork),
            xlen: options.target.xlen(),
            made_call: Cell::new(false),
            owed_gas: Cell::new(0),
            halts: RefCell::default(),
            foreseen_blocks: RefCell::default(),
        }
    }

    pub fn finish(self) -> Module<'ctx> {
        // Dropping it completes the debug information.
        drop(self.debug);
        self.module
    }

    /// The bytes in a register.
    pub fn limb_bytes(&self) -> u32 {
        self.xlen / 8
    }

    /// Read-only data that is private to the module.
    pub fn constant_data(
        &self,
        name: &str,
        value: BasicValueEnum<'ctx>,
        alignment: u32,
    ) -> GlobalValue<'ctx> {
        let global = self.module.add_global(value.get_type(), None, name);
        global.set_initializer(&value);
        global.set_constant(true);
        global.set_linkage(Linkage::Private);
        global.set_alignment(alignment);
        global
    }

    pub fn constant_bytes(&self, name: &str, bytes: &[u8], alignment: u32) -> Pointer<'ctx> {
        self.constant_data(name, self.context.const_string(bytes, false).into(), alignment).as_pointer_value()
    }
}
