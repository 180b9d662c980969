use alloc::{format, string::ToString, vec::Vec};

use revm::{
    context::{
        BlockEnv, CfgEnv, TxEnv,
        result::{EVMError, ExecutionResult, ResultAndState},
    },
    state::Account,
};

use crate::{AccountState, Database, Gas, Log, ReadFailed, Receipt, Slot, Status, database::is_cleared};

pub type Context = revm::Context<BlockEnv, TxEnv, CfgEnv, Database>;
pub type TransactResult = Result<ResultAndState, EVMError<ReadFailed>>;

/// An EVM built on [`crate::Job::context`].
pub trait Executor {
    fn transact(&mut self, transaction: TxEnv) -> TransactResult;

    fn database(&mut self) -> &mut Database;

    /// How many transactions so far were handed to another engine.
    fn fallbacks(&self) -> u64 {
        0
    }
}

/// Runs the transactions in order, committing each.
pub fn execute(executor: &mut impl Executor, transactions: Vec<TxEnv>) -> Vec<Receipt> {
    let run = |transaction| {
        let fallbacks = executor.fallbacks();
        let mut receipt = match executor.transact(transaction) {
            Ok(executed) => commit(executor.database(), executed),
            Err(error) => {
                let from_database = matches!(error, EVMError::Database(_));
                let status = if from_database { Status::DatabaseError } else { Status::Invalid };
                Receipt { status, reason: error.to_string(), ..Receipt::default() }
            }
        };
        receipt.reads = executor.database().take_reads();
        receipt.fell_back = executor.fallbacks() != fallbacks;
        receipt
    };
    transactions.into_iter().map(run).collect()
}

fn commit(database: &mut Database, ResultAndState { result, state }: ResultAndState) -> Receipt {
    let (status, reason, gas, logs) = match &result {
        ExecutionResult::Success { gas, logs, .. } => (Status::Success, None, gas, logs),
        ExecutionResult::Revert { gas, logs, .. } => (Status::Revert, None, gas, logs),
        ExecutionResult::Halt { reason, gas, logs } => (Status::Halt, Some(format!("{reason:?}")), gas, logs),
    };
    let receipt = Receipt {
        status,
        reason: reason.unwrap_or_default(),
        gas: Gas {
            used: gas.tx_gas_used(),
            refunded: gas.inner_refunded(),
            state: gas.state_gas_spent_final(),
        },
        output: result.output().cloned().unwrap_or_default(),
        created_address: result.created_address(),
        logs: logs
            .iter()
            .map(|log| Log {
                address: log.address,
                topics: log.topics().to_vec(),
                data: log.data.data.clone(),
            })
            .collect(),
        state: state.iter().map(|(&address, account)| (address, account_state(database, account))).collect(),
        ..Receipt::default()
    };
    database.commit(state);
    receipt
}

fn account_state(database: &Database, account: &Account) -> AccountState {
    let info = &account.info;
    let new_code = info.code.as_ref().filter(|_| !database.has_code(&info.code_hash));
    let slots = account.storage.iter();
    AccountState {
        balance: info.balance,
        nonce: info.nonce,
        code_hash: info.code_hash,
        new_code: new_code.map(|code| code.original_bytes()),
        touched: account.is_touched(),
        created: account.is_created(),
        deleted: account.is_selfdestructed() || is_cleared(account),
        storage: slots
            .map(|(&key, slot)| (key, Slot { original: slot.original_value, present: slot.present_value }))
            .collect(),
    }
}
