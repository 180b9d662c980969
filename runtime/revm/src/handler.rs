//! Any transaction or system call: revm's own handler, with its loop over frames replaced by the engine.

use core::marker::PhantomData;

use revm::Database;
use revm::context::result::{EVMError, HaltReason};
use revm::handler::{EthFrame, FrameResult, Handler, MainnetHandler, PrecompileProvider};
use revm::interpreter::interpreter_action::FrameInit;
use revm::interpreter::{CallOutcome, FrameInput, GasTracker, InitialAndFloorGas, InterpreterResult};

use crate::call::interpreter_result;
use crate::engine::Engine;
use crate::world::Fault;
use crate::{EthContext, StockEvm, create, first_call, intrinsic_gas};

/// Readies an engine that has a world attached.
type Start = fn(&mut Engine) -> Result<(), Fault>;

pub struct CompiledHandler<'a, DB, INSP, P> {
    engine: &'a mut Engine,
    start: Start,
    evm: PhantomData<(DB, INSP, P)>,
}

impl<'a, DB, INSP, P> CompiledHandler<'a, DB, INSP, P> {
    pub fn new(engine: &'a mut Engine, start: Start) -> Self {
        Self { engine, start, evm: PhantomData }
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
        let revms = MainnetHandler::<Self::Evm, Self::Error, EthFrame>::default();
        intrinsic_gas::of_valid(&evm.ctx.tx, &evm.ctx.cfg)
            .map_or_else(|| revms.validate_initial_tx_gas(evm), Ok)
    }

    fn run_exec_loop(&mut self, evm: &mut Self::Evm, first: FrameInit) -> Result<FrameResult, Self::Error> {
        // SAFETY: the engine has a world attached, and no reference to it is held.
        self.engine.with_world(evm, |engine| unsafe {
            (self.start)(&mut *engine)?;
            let result = match &first.frame_input {
                FrameInput::Create(inputs) => FrameResult::Create(create::first(engine, inputs)?),
                FrameInput::Call(inputs) => {
                    let mut gas = GasTracker::new(inputs.gas_limit, inputs.gas_limit, inputs.reservoir);
                    let (result, output) = first_call::run(engine, &inputs.target_address, &mut gas)?;
                    let mut outcome = CallOutcome::new(interpreter_result(result, output, gas), 0..0);
                    outcome.charged_new_account_state_gas = inputs.charged_new_account_state_gas;
                    FrameResult::Call(outcome)
                }
                FrameInput::Empty => unreachable!("revm starts every transaction with a call or a creation"),
            };
            (*engine).write_back();
            Ok(result)
        })
    }
}
