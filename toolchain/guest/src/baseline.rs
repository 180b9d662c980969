//! Stock revm.

use evm2llvm_protocol::{Context, Database, Executor, TransactResult};
use revm::{
    ExecuteEvm,
    context::{ContextTr, TxEnv},
    interpreter::{InstructionTable, instruction_table, interpreter::EthInterpreter},
};

use crate::{StockEvm, counted};

/// Tells the emulator which function handles which opcode.
#[unsafe(no_mangle)]
static REVM_HANDLERS: InstructionTable<EthInterpreter, Context> = instruction_table();

struct Baseline(StockEvm);

pub fn executor(evm: StockEvm) -> impl Executor {
    Baseline(evm)
}

impl Executor for Baseline {
    fn transact(&mut self, transaction: TxEnv) -> TransactResult {
        counted(transaction, |transaction| self.0.transact(transaction))
    }

    fn database(&mut self) -> &mut Database {
        self.0.ctx.db_mut()
    }
}
