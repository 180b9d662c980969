//! revm's transaction handler, with its frame loop replaced by the engine.

use alloc::string::String;
use core::marker::PhantomData;
use core::ptr;

use revm::Database;
use revm::context::result::{EVMError, HaltReason};
use revm::context_interface::context::take_error;
use revm::handler::{EthFrame, FrameResult, Handler, MainnetHandler, PrecompileProvider};
use revm::interpreter::interpreter_action::FrameInit;
use revm::interpreter::{FrameInput, InitialAndFloorGas, InterpreterResult};

use crate::engine::{Abort, Engine};
use crate::world::World;
use crate::{EthContext, StockEvm, call, create, intrinsic_gas};

pub struct CompiledHandler<'a, DB, INSP, P> {
    engine: &'a mut Engine,
    evm: PhantomData<(DB, INSP, P)>,
}

impl<'a, DB, INSP, P> CompiledHandler<'a, DB, INSP, P> {
    pub fn new(engine: &'a mut Engine) -> Self {
        Self { engine, evm: PhantomData }
    }
}

impl<DB: Database, INSP, P> Handler for CompiledHandler<'_, DB, INSP, P>
where
    P: PrecompileProvider<EthContext<DB>, Output = InterpreterResult>,
{
    type Evm = StockEvm<DB, INSP, P>;
    type Error = EVMError<DB::Error>;
    type HaltReason = HaltReason;

    fn validate_initial_tx_gas(&self, evm: &mut Self::Evm) -> Result<InitialAndFloorGas, Self::Error> {
        match intrinsic_gas::of_valid_call(&evm.ctx.tx, &evm.ctx.cfg) {
            Some(gas) => Ok(gas),
            None => MainnetHandler::<Self::Evm, Self::Error, EthFrame>::default().validate_initial_tx_gas(evm),
        }
    }

    fn run_exec_loop(&mut self, evm: &mut Self::Evm, first: FrameInit) -> Result<FrameResult, Self::Error> {
        self.engine.start_transaction(&evm.ctx.tx, evm.ctx.block.basefee);
        let engine = ptr::from_mut(self.engine);
        // SAFETY: the world is borrowed for this block alone, and nothing else touches it or the engine.
        let result = unsafe {
            (*engine).attach(ptr::from_mut::<dyn World>(evm));
            let result = match first.frame_input {
                FrameInput::Call(inputs) => FrameResult::Call(call::run_first(engine, &inputs)),
                FrameInput::Create(inputs) => FrameResult::Create(create::run_first(engine, &inputs)),
                FrameInput::Empty => unreachable!("revm starts every transaction with a call or a creation"),
            };
            (*engine).end_transaction();
            result
        };
        take_error::<Self::Error, _>(&mut evm.ctx.error)?;
        match self.engine.abort {
            None | Some(Abort::Host) => Ok(result),
            // `Evm::transact` discards this error, and leaves the transaction to stock revm.
            Some(Abort::MemoryLimit) => Err(EVMError::Custom(String::new())),
            Some(Abort::BrokenFact) => Err(EVMError::Custom("evm2llvm: an analysed fact does not hold".into())),
        }
    }
}
