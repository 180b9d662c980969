//! The calls that the protocol itself makes before and after a block's transactions.

use evm2llvm_runtime::abi::MEMORY_LIMIT;
use revm::context::TxEnv;
use revm::context::result::{EVMError, ResultAndState};
use revm::handler::{Handler, PrecompileProvider, SystemCallTx};
use revm::interpreter::InterpreterResult;
use revm::primitives::{Address, Bytes};
use revm::{Database, ExecuteEvm, SystemCallEvm};

use super::{EthContext, Evm};
use crate::engine::{Abort, Engine};
use crate::handler::CompiledHandler;

impl<DB: Database, INSP, P> Evm<DB, INSP, P>
where
    P: PrecompileProvider<EthContext<DB>, Output = InterpreterResult>,
{
    /// Calls `contract` as EIP-4788 and its kin do: nothing is validated or paid, and `caller` is not read.
    pub fn system_call(
        &mut self,
        caller: Address,
        contract: Address,
        data: Bytes,
    ) -> Result<ResultAndState, EVMError<DB::Error>> {
        self.unpark_engine();
        if let Some(engine) = self.engine.as_deref_mut().filter(|_| data.len() as u64 <= MEMORY_LIMIT) {
            self.stock.ctx.tx = TxEnv::new_system_tx_with_caller(caller, contract, data.clone());
            match CompiledHandler::new(engine, Engine::start_system_call).run_system_call(&mut self.stock) {
                Ok(result) => return Ok(ResultAndState::new(result, self.stock.finalize())),
                Err(error) if self.discard_state() != Some(Abort::MemoryLimit) => return Err(error),
                Err(_) => {}
            }
        }
        self.fallbacks += 1;
        self.stock.system_call_with_caller(caller, contract, data)
    }
}
