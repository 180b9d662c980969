//! revm's transaction handler, on the engine's accounts and frames.
//!
//! Validation, prices and refunds stay revm's. What is replaced here is how accounts are found.

use alloc::string::String;
use core::marker::PhantomData;
use core::ptr;

use evm2llvm_runtime::U256;
use revm::Database;
use revm::context::result::{EVMError, HaltReason};
use revm::context::{Cfg, ContextTr, Transaction};
use revm::context_interface::context::take_error;
use revm::handler::pre_execution::{self, calculate_caller_fee, validate_account_nonce_and_code_with_components};
use revm::handler::{EthFrame, FrameResult, Handler, MainnetHandler, PrecompileProvider, execution, post_execution};
use revm::interpreter::interpreter_action::FrameInit;
use revm::interpreter::{FrameInput, GasTracker, InitialAndFloorGas, InterpreterResult, SharedMemory};
use revm::primitives::TxKind;
use revm::primitives::hardfork::SpecId;

use crate::engine::{Abort, Engine};
use crate::world::{Fault, World};
use crate::{EthContext, StockEvm, create, first_call, intrinsic_gas};

pub struct CompiledHandler<DB, INSP, P> {
    engine: *mut Engine,
    /// What the first frame gets, where revm did not make its inputs.
    first_gas: GasTracker,
    evm: PhantomData<(DB, INSP, P)>,
}

impl<DB: Database, INSP, P> CompiledHandler<DB, INSP, P>
where
    P: PrecompileProvider<EthContext<DB>, Output = InterpreterResult>,
{
    /// # Safety
    /// The handler must have sole use of the engine for as long as it lives.
    pub unsafe fn new(engine: *mut Engine) -> Self {
        Self { engine, first_gas: GasTracker::default(), evm: PhantomData }
    }

    /// Lends `evm` to the engine for one step, and turns a failure of the host into its error.
    #[inline(always)]
    fn step<T>(
        &self,
        evm: &mut StockEvm<DB, INSP, P>,
        step: impl FnOnce(*mut Engine) -> Result<T, Fault>,
    ) -> Result<T, EVMError<DB::Error>> {
        // SAFETY: the engine is ours, and `evm` is used through it alone until the step returns.
        let (result, abort) = unsafe {
            (*self.engine).attach(ptr::from_mut::<dyn World>(evm));
            (step(self.engine), (*self.engine).abort)
        };
        match (result, abort) {
            (Ok(value), None) => Ok(value),
            _ => Err(Self::failure(evm, abort)),
        }
    }

    /// As [`step`](Self::step), for one that runs no frame.
    #[inline(always)]
    fn with_engine<T>(
        &self,
        evm: &mut StockEvm<DB, INSP, P>,
        step: impl FnOnce(&mut Engine) -> Result<T, Fault>,
    ) -> Result<T, EVMError<DB::Error>> {
        // SAFETY: with no frame running, nothing else uses the engine.
        self.step(evm, |engine| step(unsafe { &mut *engine }))
    }

    #[cold]
    fn failure(evm: &mut StockEvm<DB, INSP, P>, abort: Option<Abort>) -> EVMError<DB::Error> {
        take_error(&mut evm.ctx.error).err().unwrap_or_else(|| match abort {
            Some(Abort::BrokenFact) => EVMError::Custom("evm2llvm: an analysed fact does not hold".into()),
            // `Evm::transact` discards this error, and leaves the transaction to stock revm.
            _ => EVMError::Custom(String::new()),
        })
    }

    /// Whether to leave a step whole to revm, whose rules for it are still moving or have been changed.
    fn is_left_to_revm(evm: &StockEvm<DB, INSP, P>) -> bool {
        evm.ctx.cfg.spec.is_enabled_in(SpecId::AMSTERDAM) || evm.ctx.cfg.is_fee_charge_disabled()
    }
}

impl Engine {
    /// Pays an account at the end of a transaction, when nothing can revert.
    fn credit(&mut self, row: u32, amount: u128) -> Result<(), Fault> {
        self.load(row, false)?;
        let account = self.state(row);
        account.mark_touch();
        account.info.balance = account.info.balance.checked_add(U256::from(amount)).unwrap_or(account.info.balance);
        Ok(())
    }

    fn gas_price(&self) -> u128 {
        self.environment.gas_price.wrapping_to()
    }
}

impl<DB: Database, INSP, P> Handler for CompiledHandler<DB, INSP, P>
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

    fn validate_against_state_and_deduct_caller(
        &self,
        evm: &mut Self::Evm,
        _: &mut InitialAndFloorGas,
    ) -> Result<(), Self::Error> {
        let caller = self.with_engine(evm, |engine| {
            engine.start_transaction();
            engine.load(engine.sender, false)?;
            engine.bytecode(engine.sender)?;
            Ok(engine.state(engine.sender))
        })?;
        let (block, tx, cfg, ..) = evm.ctx.all();
        validate_account_nonce_and_code_with_components(&caller.info, tx, cfg)?;
        let balance = calculate_caller_fee(caller.info.balance, tx, block, cfg)?;
        caller.caller_initial_modification(balance, tx.kind().is_call());
        Ok(())
    }

    fn load_accounts(&self, evm: &mut Self::Evm) -> Result<(), Self::Error> {
        if Self::is_left_to_revm(evm) {
            pre_execution::load_accounts::<_, Self::Error>(evm)?;
        }
        Ok(())
    }

    fn first_frame_input(&mut self, evm: &mut Self::Evm, gas: &mut GasTracker) -> Result<Option<FrameInit>, Self::Error> {
        self.first_gas = GasTracker::new(gas.remaining(), gas.remaining(), gas.reservoir());
        let is_plain = evm.ctx.tx.kind.is_call() && !Self::is_left_to_revm(evm);
        let input = if is_plain { Some(FrameInput::Empty) } else { execution::create_init_frame(&mut evm.ctx, gas)? };
        Ok(input.map(|frame_input| FrameInit { depth: 0, memory: SharedMemory::invalid(), frame_input }))
    }

    fn run_exec_loop(&mut self, evm: &mut Self::Evm, first: FrameInit) -> Result<FrameResult, Self::Error> {
        let kind = evm.ctx.tx.kind;
        // SAFETY: the engine has a world attached, and no reference to it is held.
        self.step(evm, |engine| unsafe {
            let result = match (&first.frame_input, &kind) {
                (FrameInput::Create(inputs), _) => FrameResult::Create(create::run(engine, inputs, 0)?),
                (FrameInput::Call(inputs), TxKind::Call(target)) => {
                    let gas = GasTracker::new(inputs.gas_limit, inputs.gas_limit, inputs.reservoir);
                    FrameResult::Call(first_call::run(engine, target, gas, inputs.charged_new_account_state_gas)?)
                }
                (_, TxKind::Call(target)) => FrameResult::Call(first_call::run(engine, target, self.first_gas, false)?),
                (_, TxKind::Create) => unreachable!("revm makes the inputs of a creation"),
            };
            (*engine).write_back();
            Ok(result)
        })
    }

    fn reimburse_caller(&self, evm: &mut Self::Evm, result: &mut FrameResult) -> Result<(), Self::Error> {
        let gas = result.gas();
        if Self::is_left_to_revm(evm) {
            return Ok(post_execution::reimburse_caller(&mut evm.ctx, gas, U256::ZERO)?);
        }
        let unused = gas.limit() - gas.used();
        self.with_engine(evm, |engine| engine.credit(engine.sender, engine.gas_price().saturating_mul(unused.into())))
    }

    fn reward_beneficiary(&self, evm: &mut Self::Evm, result: &mut FrameResult) -> Result<(), Self::Error> {
        let gas = result.gas();
        if Self::is_left_to_revm(evm) {
            return Ok(post_execution::reward_beneficiary(&mut evm.ctx, gas)?);
        }
        let burnt = if evm.ctx.cfg.spec.is_enabled_in(SpecId::LONDON) { evm.ctx.block.basefee } else { 0 };
        self.with_engine(evm, |engine| {
            let row = engine.account_row(&{ engine.environment.coinbase });
            engine.credit(row, engine.gas_price().saturating_sub(burnt.into()).wrapping_mul(gas.used().into()))
        })
    }
}
