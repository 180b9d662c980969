//! The calls that the protocol itself makes before and after a block's transactions.

use core::marker::PhantomData;

use evm2llvm_runtime::abi::MEMORY_LIMIT;
use revm::context::TxEnv;
use revm::context::result::{EVMError, HaltReason, ResultAndState};
use revm::handler::{FrameResult, Handler, PrecompileProvider, SystemCallTx};
use revm::interpreter::interpreter_action::FrameInit;
use revm::interpreter::{CallOutcome, FrameInput, GasTracker, InterpreterResult};
use revm::primitives::{Address, Bytes};
use revm::{Database, ExecuteEvm, SystemCallEvm};

use super::{EthContext, Evm, StockEvm};
use crate::call::interpreter_result;
use crate::engine::{Abort, Engine};
use crate::first_call;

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
            match (SystemCallHandler { engine, evm: PhantomData }).run_system_call(&mut self.stock) {
                Ok(result) => return Ok(ResultAndState::new(result, self.stock.finalize())),
                Err(error) if self.discard_state() != Some(Abort::MemoryLimit) => return Err(error),
                Err(_) => {}
            }
        }
        self.fallbacks += 1;
        self.stock.system_call_with_caller(caller, contract, data)
    }
}

struct SystemCallHandler<'a, DB, INSP, P> {
    engine: &'a mut Engine,
    evm: PhantomData<(DB, INSP, P)>,
}

impl<DB: Database, INSP, P> Handler for SystemCallHandler<'_, DB, INSP, P>
where
    P: PrecompileProvider<EthContext<DB>, Output = InterpreterResult>,
{
    type Evm = StockEvm<DB, INSP, P>;
    type Error = EVMError<DB::Error>;
    type HaltReason = HaltReason;

    fn run_exec_loop(&mut self, evm: &mut Self::Evm, first: FrameInit) -> Result<FrameResult, Self::Error> {
        let FrameInput::Call(inputs) = first.frame_input else {
            unreachable!("a system call creates nothing")
        };
        // SAFETY: the engine has a world attached, and no reference to it is held.
        self.engine.with_world(evm, |engine| unsafe {
            (*engine).start_system_call();
            let mut gas = GasTracker::new(inputs.gas_limit, inputs.gas_limit, inputs.reservoir);
            let (result, output) = first_call::run(engine, &inputs.target_address, &mut gas)?;
            (*engine).write_back();
            Ok(FrameResult::Call(CallOutcome::new(interpreter_result(result, output, gas), 0..0)))
        })
    }
}

impl Engine {
    /// Unlike a transaction, this reads no sender, which a witness would lack, and leaves the coinbase cold.
    fn start_system_call(&mut self) {
        self.reset();
        let coinbase = self.row_of_address(&{ self.coinbase }.0);
        let coinbase = &mut self.accounts[coinbase].value;
        coinbase.is_warm = coinbase.is_precompile;
    }
}
