//! The object that every guest links once: the interpreter, the way into it, and the memory routines.

mod exits;
mod interpreter;
mod routines;

use evm2llvm_runtime::abi::{KECCAK_SYMBOL, PORTABLE_KECCAK_SYMBOL};
pub use exits::{EXIT, EXIT_FORWARD, EXIT_LAST, EXIT_LOOP, INTERPRETER_ENTRY};
use inkwell::module::Linkage;
pub use interpreter::Loop;

use crate::emit::{Emitter, Registers};

pub fn define(emitter: &Emitter<'_>) {
    routines::define(emitter);
    exits::define(emitter, &interpreter::Interpreter::define(emitter));
    default_keccak(emitter);
}

/// A weak definition, which gives way to the guest's own.
fn default_keccak(emitter: &Emitter<'_>) {
    let function = emitter.declare(KECCAK_SYMBOL, emitter.signature(3, false));
    function.set_linkage(Linkage::WeakAny);
    emitter.begin(function, Registers::All);
    emitter.pass_on(emitter.declare(PORTABLE_KECCAK_SYMBOL, function.get_type()));
}
