//! A bare RISC-V program that runs one job. Both flavours share everything but the engine, so that
//! their instruction counts compare.
#![no_std]

extern crate alloc;

mod accelerators;
#[cfg(not(feature = "evm2llvm"))]
mod baseline;
#[cfg(feature = "evm2llvm")]
mod compiled;
mod heap;
mod system;

use alloc::vec::Vec;
use core::hint::black_box;

use evm2llvm_protocol::{Context, Job, TransactResult, ecall, execute};
use revm::{
    context::{Evm, TxEnv},
    handler::{EthFrame, instructions::EthInstructions},
    interpreter::interpreter::EthInterpreter,
    primitives::Address,
};

use crate::accelerators::HostPrecompiles;
#[cfg(not(feature = "evm2llvm"))]
use crate::baseline::executor;
#[cfg(feature = "evm2llvm")]
use crate::compiled::executor;

type StockEvm = Evm<Context, (), EthInstructions<EthInterpreter, Context>, HostPrecompiles, EthFrame>;

extern "C" fn main() -> ! {
    let (job, precompiles): (Job, Vec<Address>) =
        postcard::from_bytes(system::read_input()).expect("the input is a job");
    let instructions = EthInstructions::new_mainnet_with_spec(job.spec);
    let mut executor = executor(Evm::new(job.context(), instructions, HostPrecompiles::new(precompiles)));
    let receipts = execute(&mut executor, job.transactions);
    system::write(ecall::RECEIPTS, &postcard::to_allocvec(&receipts).expect("receipts encode"));
    system::exit(0)
}

/// Counts the instructions of one transaction, the recovery of its authorities included.
#[inline(never)]
fn counted(mut transaction: TxEnv, transact: impl FnOnce(TxEnv) -> TransactResult) -> TransactResult {
    // The black boxes keep the optimiser from moving work out of the counted region.
    system::start_counting();
    accelerators::recover_authorities(black_box(&mut transaction));
    let result = transact(transaction);
    black_box(&result);
    system::stop_counting();
    result
}
