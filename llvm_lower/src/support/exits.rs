//! The ways into the interpreter: at the start of a frame, and from compiled code.

use std::mem::offset_of;

use evm2llvm_runtime::Status;
use evm2llvm_runtime::abi::Helper;
use evm2llvm_runtime::exit::Header;
use inkwell::intrinsics::Intrinsic;

use super::interpreter::Interpreter;
use crate::emit::{Emitter, Int, Registers, field};

/// The [`Entry`](evm2llvm_runtime::Entry) of code that was not compiled.
pub const INTERPRETER_ENTRY: &str = "evm2llvm.routine.interpret";
/// Takes an exit's record and limbs, and returns when the internal function that exited does.
pub const EXIT: &str = "evm2llvm.routine.exit";
/// As [`EXIT`], but may return with memory forward.
pub const EXIT_FORWARD: &str = "evm2llvm.routine.exit_forward";
/// As [`EXIT`], but runs to the end of the frame.
pub const EXIT_LAST: &str = "evm2llvm.routine.exit_last";
/// For the copy of a loop: leaves the stack and the place for the interpreter that called it, and returns.
pub const EXIT_LOOP: &str = "evm2llvm.routine.exit_loop";

pub fn define<'ctx>(emitter: &Emitter<'ctx>, interpreter: &Interpreter<'_, 'ctx>) {
    // With no function to return from, a jump to the sentinel is as invalid as any other.
    let finish =
        |may_return: bool| if may_return { emitter.ret(None) } else { emitter.halt(Status::InvalidJump) };

    emitter.begin(emitter.declare(INTERPRETER_ENTRY, emitter.signature(0, false)), Registers::All);
    interpreter.run(emitter.limb(0), emitter.limb(0));
    finish(false);

    for name in [EXIT, EXIT_FORWARD, EXIT_LAST, EXIT_LOOP] {
        let function = emitter.exit_routine(name);
        emitter.begin(function, Registers::All);
        let record = function.get_first_param().expect("it takes a record").into_pointer_value();
        // RISC-V's `va_list` is a pointer to the arguments, side by side.
        let list = emitter.builder.build_alloca(emitter.pointer_type(), "limbs").unwrap();
        let start = Intrinsic::find("llvm.va_start")
            .and_then(|start| start.get_declaration(&emitter.module, &[list.get_type().into()]));
        emitter.call(start.expect("LLVM has this intrinsic"), &[list.into()]);
        emitter.helper(
            Helper::UnpackExit,
            &[],
            &[emitter.to_address(record), emitter.load(list, emitter.xlen)],
        );

        let read = |field: usize, bits: u32| {
            emitter.resize(emitter.load(emitter.offset(record, field as i64), bits), emitter.xlen, false)
        };
        emitter.charge(read(offset_of!(Header, gas), 32));
        emitter.check_gas();
        let (pc, height) = (read(offset_of!(Header, pc), 32), read(offset_of!(Header, height), 16));
        if name == EXIT_LOOP {
            emitter.set(field!(operands), pc);
            emitter.set(field!(scratch), height);
        } else {
            interpreter.run(pc, height);
        }
        if name == EXIT {
            emitter.turn_back();
        }
        finish(name != EXIT_LAST);
    }
}

impl<'ctx> Emitter<'ctx> {
    /// The pc and the height that [`EXIT_LOOP`] left.
    pub(super) fn place_of_loop_exit(&self) -> (Int<'ctx>, Int<'ctx>) {
        (self.get(field!(operands)), self.get(field!(scratch)))
    }

    pub fn exit_routine(&self, name: &str) -> inkwell::values::FunctionValue<'ctx> {
        let function =
            self.declare(name, self.context.void_type().fn_type(&[self.pointer_type().into()], true));
        if name == EXIT_LAST {
            self.add_attributes(function, &["noreturn"]);
        }
        function
    }
}
