//! evm2llvm, and the symbols that it asks of a guest.

use core::slice;

use evm2llvm_protocol::{Database, Executor, Step, TransactResult, ecall};
use evm2llvm_runtime::TraceStep;
use revm::{context::TxEnv, primitives::U256};

use crate::{
    StockEvm,
    accelerators::{HostPrecompiles, native_keccak256},
    counted, system,
};

struct Compiled(evm2llvm_revm::Evm<Database, (), HostPrecompiles>);

pub fn executor(evm: StockEvm) -> impl Executor {
    Compiled(evm2llvm_revm::Evm::new(evm))
}

impl Executor for Compiled {
    fn transact(&mut self, transaction: TxEnv) -> TransactResult {
        counted(transaction, |transaction| self.0.transact(transaction))
    }

    fn database(&mut self) -> &mut Database {
        self.0.db_mut()
    }

    fn fallbacks(&self) -> u64 {
        self.0.fallbacks()
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn evm2llvm_keccak256(bytes: *const u8, length: usize, out: *mut u8) {
    // SAFETY: the two functions have the same contract.
    unsafe { native_keccak256(bytes, length, out) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn evm2llvm_trace(step: &TraceStep) {
    // SAFETY: generated code passes its live stack and frame.
    let (stack, refund, return_data) = unsafe {
        let stack = slice::from_raw_parts(step.stack.cast::<u8>(), step.stack_len * size_of::<U256>());
        (stack, evm2llvm_revm::refund(step.frame), (*step.frame).return_data.to_vec())
    };
    let step = Step {
        pc: step.pc,
        opcode: step.opcode as u8,
        gas: step.gas as u64,
        memory_size: step.memory_size,
        depth: step.depth,
        stack: Default::default(),
        refund,
        return_data: return_data.into(),
    };
    system::write(ecall::TRACE, &postcard::to_allocvec(&step).expect("a step encodes"));
    system::write(ecall::TRACE_STACK, stack);
}
