//! Replays a block, on compiled contracts or on stock revm: all of an example guest but its zkVM.
//!
//! An executor reports one cost for a whole run. So a run can stop at an earlier [`Stage`], and the cost of
//! execution is a difference between two runs.

#![no_std]

extern crate alloc;

mod precompiles;

use alloc::vec::Vec;
use core::mem;

use evm2llvm_protocol::Job;
use evm2llvm_revm::{EthContext, StockEvm};
pub use precompiles::{Answer, Precompiles};
use revm::context::result::{ExecutionResult, ResultAndState};
use revm::context::{Evm, TxEnv};
use revm::database::InMemoryDB;
use revm::handler::instructions::EthInstructions;
use revm::interpreter::interpreter::EthInterpreter;
use revm::interpreter::interpreter_types::StackTr;
use revm::interpreter::{Instruction, InstructionContext, InstructionResult};
use revm::primitives::{B256, U256, keccak256};
use revm::state::{AccountInfo, Bytecode};
use revm::{DatabaseCommit, ExecuteEvm, bytecode::opcode::MULMOD};
use serde::{Deserialize, Serialize};

const MULMOD_GAS: u16 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Engine {
    Revm,
    Evm2llvm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// Decode the input, and hash and analyse the code.
    Load,
    /// Then make the EVM, and execute and commit every transaction.
    Execute,
    /// Then write the results.
    Report,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    pub engine: Engine,
    pub last_stage: Stage,
    pub job: Job,
    /// Stands in for the precompiles, to leave their cost out. Nothing proves these answers.
    pub precompile_answers: Option<Vec<Answer>>,
}

/// A digest of everything in the results that a receipt or a caller sees.
pub fn digest(results: &[ExecutionResult]) -> B256 {
    let mut bytes = Vec::new();
    for result in results {
        let output = result.output().map_or(&[][..], |output| output);
        bytes.push(result.is_success().into());
        bytes.extend([result.tx_gas_used(), output.len() as u64].map(u64::to_le_bytes).as_flattened());
        bytes.extend_from_slice(output);
        for log in result.logs() {
            bytes.extend_from_slice(log.address.as_slice());
            log.topics().iter().for_each(|topic| bytes.extend_from_slice(topic.as_slice()));
            bytes.extend_from_slice(&log.data.data);
        }
    }
    keccak256(bytes)
}

/// Runs an encoded [`Input`]. Returns the [`digest`] of its results, or zero if it stops before that.
pub fn run(input: &[u8]) -> B256 {
    let Input { engine, last_stage, mut job, precompile_answers } =
        postcard::from_bytes(input).expect("the host sends an `Input`");
    let transactions = mem::take(&mut job.transactions);
    let (precompiles, context) = (Precompiles::new(job.spec, precompile_answers), load(job));
    if last_stage == Stage::Load {
        mem::forget((transactions, precompiles, context));
        return B256::ZERO;
    }
    let results = execute(engine, context, precompiles, transactions);
    if last_stage == Stage::Report { digest(&results) } else { B256::ZERO }
}

/// A context that holds the job's starting state.
pub fn load(mut job: Job) -> EthContext<InMemoryDB> {
    let mut database = InMemoryDB::default();
    for (address, account) in mem::take(&mut job.accounts) {
        // Dispatch trusts the hash, so the guest computes it.
        let hash = keccak256(&account.code);
        let code = Bytecode::new_raw_checked(account.code.clone())
            .unwrap_or_else(|_| Bytecode::new_legacy(account.code));
        database.insert_account_info(address, AccountInfo::new(account.balance, account.nonce, hash, code));
        let Ok(stored) = database.load_account(address);
        stored.storage.extend(account.storage);
    }
    database
        .cache
        .block_hashes
        .extend(job.block_hashes.iter().map(|(&number, &hash)| (U256::from(number), hash)));
    job.context().with_db(database)
}

fn execute(
    engine: Engine,
    context: EthContext<InMemoryDB>,
    precompiles: Precompiles,
    transactions: Vec<TxEnv>,
) -> Vec<ExecutionResult> {
    let mut instructions = EthInstructions::new_mainnet_with_spec(context.cfg.spec);
    instructions.insert_instruction(MULMOD, Instruction::new(accelerated_mul_mod), MULMOD_GAS);
    let mut stock: StockEvm<_, (), _> = Evm::new(context, instructions, precompiles);
    let mut results = Vec::with_capacity(transactions.len());
    // Each EVM is forgotten, since a guest has no reason to pay for dropping its database.
    match engine {
        Engine::Revm => {
            for transaction in transactions {
                let ResultAndState { result, state } = stock.transact(transaction).expect("it is valid");
                stock.ctx.journaled_state.database.commit(state);
                results.push(result);
            }
            mem::forget(stock);
        }
        Engine::Evm2llvm => {
            let mut evm = evm2llvm_revm::Evm::new(stock);
            for transaction in transactions {
                let ResultAndState { result, state } = evm.transact(transaction).expect("it is valid");
                evm.db_mut().commit(state);
                results.push(result);
            }
            assert_eq!(evm.fallbacks(), 0, "stock revm ran: is the archive for this block's fork?");
            mem::forget(evm);
        }
    }
    results
}

/// Gives stock revm the accelerator that compiled code has, for a fair comparison.
fn accelerated_mul_mod(
    context: InstructionContext<'_, EthContext<InMemoryDB>, EthInterpreter>,
) -> Result<(), InstructionResult> {
    let ([left, right], top) =
        StackTr::popn_top(&mut context.interpreter.stack).ok_or(InstructionResult::StackUnderflow)?;
    let mut words = [left, right, *top];
    evm2llvm_runtime::accelerators::mul_mod(&mut words);
    *top = words[0];
    Ok(())
}
