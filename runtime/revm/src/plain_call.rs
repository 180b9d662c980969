//! The usual transaction, a call before Amsterdam, without the handler's copying and searching.
//!
//! The steps are those of revm's `Handler`, and so are the functions that validate, price and refund.

use core::mem;

use evm2llvm_runtime::U256;
use revm::Database;
use revm::context::result::{EVMError, ExecutionResult, Output, ResultAndState, ResultGas};
use revm::context::{Cfg, TransactionType};
use revm::handler::post_execution::{build_result_gas, eip7623_check_gas_floor, refund};
use revm::handler::pre_execution::{
    apply_eip7702_auth_list, calculate_caller_fee, validate_account_nonce_and_code_with_components,
};
use revm::handler::{PrecompileProvider, handle_reservoir_remaining_gas, validation};
use revm::interpreter::{
    Gas, GasTracker, InitialAndFloorGas, InstructionResult, InterpreterResult, SuccessOrHalt,
};
use revm::primitives::hardfork::SpecId;
use revm::primitives::{Bytes, TxKind};

use crate::accounts::AccountRow;
use crate::engine::Engine;
use crate::world::Fault;
use crate::{EthContext, StockEvm, first_call, intrinsic_gas};

/// The intrinsic gas of the context's transaction, if it is one for [`transact`].
#[inline(always)]
pub fn intrinsic_gas<DB: Database>(context: &mut EthContext<DB>) -> Option<InitialAndFloorGas> {
    if context.tx.kind.is_create() || context.cfg.is_fee_charge_disabled() {
        return None;
    }
    let gas = intrinsic_gas::of_valid(&context.tx, &context.cfg);
    gas.filter(|_| validation::validate_env::<_, EVMError<DB::Error>>(context).is_ok())
}

/// How a transaction's call ended.
pub struct Ended {
    result: InstructionResult,
    output: Bytes,
    gas: ResultGas,
}

/// On an error, revm's journal is left to be cleared.
#[inline(always)]
pub fn transact<DB: Database, INSP, P>(
    engine: &mut Engine,
    evm: &mut StockEvm<DB, INSP, P>,
    intrinsic: InitialAndFloorGas,
) -> Result<Ended, EVMError<DB::Error>>
where
    P: PrecompileProvider<EthContext<DB>, Output = InterpreterResult>,
{
    let warm = &mut evm.ctx.journaled_state.inner.warm_addresses;
    if warm.precompiles().is_empty() {
        warm.set_precompile_addresses(evm.precompiles.warm_addresses());
    }
    // SAFETY: no frame runs, so nothing else uses the engine.
    engine.with_world(evm, |engine| unsafe { (*engine).start_transaction() })?;
    let (sender, context) = (engine.state(engine.sender), &mut evm.ctx);
    validate_account_nonce_and_code_with_components(&sender.info, &context.tx, &context.cfg)?;
    let balance = calculate_caller_fee(sender.info.balance, &context.tx, &context.block, &context.cfg)?;
    sender.caller_initial_modification(balance, true);

    let limit = context.tx.gas_limit;
    let passed = limit - intrinsic.initial_regular_gas();
    let mut frame_gas = GasTracker::new(passed, passed, 0);
    let mut delegation_refund = 0;
    if context.tx.tx_type == TransactionType::Eip7702 {
        let refund = apply_eip7702_auth_list::<_, EVMError<DB::Error>>(context, &mut frame_gas)?;
        delegation_refund = refund.expect("authorizations are paid for in advance before Amsterdam") as i64;
    }

    // SAFETY: the engine has a world attached, and no reference to it is held while the frame runs.
    engine.with_world(evm, |engine| unsafe {
        let TxKind::Call(target) = &(*engine).world().transaction().kind else {
            unreachable!("it is a call")
        };
        let (result, output) = first_call::run(engine, target, &mut frame_gas)?;
        let engine = &mut *engine;
        let mut gas = Gas::new_spent_with_reservoir(limit, 0);
        handle_reservoir_remaining_gas(result, gas.tracker_mut(), &mut frame_gas);
        refund(&engine.prices, &mut gas, delegation_refund);
        let reported = build_result_gas(result.is_halt(), &gas, intrinsic);
        eip7623_check_gas_floor(&mut gas, intrinsic);
        engine.pay_out(&gas)?;
        engine.write_back();
        Ok(Ended { result, output, gas: reported })
    })
}

/// Returns a `Result` only so that it is built in its caller's place for it, and not copied there.
#[inline(never)]
pub fn finish<DB: Database>(
    context: &mut EthContext<DB>,
    ended: Ended,
) -> Result<ResultAndState, EVMError<DB::Error>> {
    let Ended { result, output, gas } = ended;
    let journal = &mut context.journaled_state.inner;
    let (logs, state) = (mem::take(&mut journal.logs), journal.finalize());
    context.local.precompile_error_message = None;
    let with_state = |result: ExecutionResult| Ok(ResultAndState { result, state });
    match SuccessOrHalt::from(result) {
        SuccessOrHalt::Success(reason) => {
            with_state(ExecutionResult::Success { reason, gas, logs, output: Output::Call(output) })
        }
        SuccessOrHalt::Revert => with_state(ExecutionResult::Revert { gas, logs, output }),
        SuccessOrHalt::Halt(reason) => with_state(ExecutionResult::Halt { reason, gas, logs }),
        SuccessOrHalt::FatalExternalError | SuccessOrHalt::Internal(_) => {
            unreachable!("no frame ends with {result:?}")
        }
    }
}

impl Engine {
    /// Gives the sender its unused gas, and the coinbase its share of the rest.
    #[inline(always)]
    fn pay_out(&mut self, gas: &Gas) -> Result<(), Fault> {
        let price: u128 = self.environment.gas_price.wrapping_to();
        let burnt: u128 =
            if self.since(SpecId::LONDON) { self.environment.base_fee.wrapping_to() } else { 0 };
        self.credit(self.sender, price.saturating_mul((gas.limit() - gas.used()).into()));
        let coinbase = self.row_of(&{ self.environment.coinbase }, &{ self.coinbase });
        self.load(coinbase, false)?;
        self.credit(coinbase, price.saturating_sub(burnt).wrapping_mul(gas.used().into()));
        Ok(())
    }

    #[inline(always)]
    fn credit(&mut self, row: AccountRow, amount: u128) {
        let account = self.state(row);
        account.mark_touch();
        if let Some(balance) = account.info.balance.checked_add(U256::from(amount)) {
            account.info.balance = balance;
        }
    }
}
