//! The generic parts of revm, behind one trait object, so that hooks can be bound at link time.

use alloc::string::String;

use evm2llvm_runtime::{Data, U256};
use revm::context::{ContextError, JournalEntry, JournalInner};
use revm::context_interface::Host;
use revm::context_interface::journaled_state::account::JournaledAccountTr;
use revm::context_interface::journaled_state::{JournalCheckpoint, JournalLoadError, StateLoad};
use revm::handler::{PrecompileProvider, return_create};
use revm::interpreter::{CallInput, CallInputs, InterpreterResult};
use revm::primitives::{Address, B256};
use revm::state::{Account, AccountId};
use revm::{Context, Database};

use crate::{EthContext, StockEvm};

pub type Journal = JournalInner<JournalEntry>;

/// Why an operation gave no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The frame halts, and loses its gas.
    Halt,
    /// The host failed, and its error waits in revm's context.
    Host,
}

pub trait World {
    fn journal(&mut self) -> &mut Journal;

    fn host(&mut self) -> &mut dyn Host;

    /// Loads and warms an account. If it is cold and `skip_cold` is set, halts without reading it.
    fn account(&mut self, address: &Address, code: bool, skip_cold: bool) -> Result<StateLoad<&Account>, Fault>;

    /// Bumps the nonce of an account that can afford `value`, and returns the old one.
    fn take_nonce(&mut self, address: &Address, value: &U256) -> Result<Option<u64>, Fault>;

    fn read_slot(&mut self, address: &Address, id: Option<AccountId>, key: &U256, out: &mut U256) -> Result<(), Fault>;

    fn block_hash(&mut self, number: u64) -> Result<B256, Fault>;

    /// Runs the precompile that `inputs` names, on `input` if that is given.
    ///
    /// # Safety
    /// `input` must be live.
    unsafe fn precompile(&mut self, inputs: &mut CallInputs, input: Option<Data>) -> Result<InterpreterResult, Fault>;

    /// Checks, pays for and stores the code that a creation returned, and settles its checkpoint.
    fn deposit_code(&mut self, checkpoint: JournalCheckpoint, result: &mut InterpreterResult, address: Address);
}

#[cold]
fn record<E>(error: &mut Result<(), ContextError<E>>, cause: JournalLoadError<E>) -> Fault {
    match cause {
        JournalLoadError::ColdLoadSkipped => Fault::Halt,
        JournalLoadError::DBError(cause) => {
            *error = Err(ContextError::Db(cause));
            Fault::Host
        }
    }
}

impl<DB: Database, INSP, P> World for StockEvm<DB, INSP, P>
where
    P: PrecompileProvider<EthContext<DB>, Output = InterpreterResult>,
{
    fn journal(&mut self) -> &mut Journal {
        &mut self.ctx.journaled_state.inner
    }

    fn host(&mut self) -> &mut dyn Host {
        &mut self.ctx
    }

    fn account(&mut self, address: &Address, code: bool, skip_cold: bool) -> Result<StateLoad<&Account>, Fault> {
        let Context { journaled_state: journal, error, .. } = &mut self.ctx;
        let loaded = journal.inner.load_account_optional(&mut journal.database, *address, code, skip_cold);
        loaded.map_err(|cause| record(error, cause))
    }

    fn take_nonce(&mut self, address: &Address, value: &U256) -> Result<Option<u64>, Fault> {
        let Context { journaled_state: journal, error, .. } = &mut self.ctx;
        let loaded = journal.inner.load_account_mut(&mut journal.database, *address);
        let mut account = loaded.map_err(|cause| record(error, cause.into()))?;
        let nonce = account.nonce();
        Ok((account.balance() >= value && account.bump_nonce()).then_some(nonce))
    }

    fn read_slot(&mut self, address: &Address, id: Option<AccountId>, key: &U256, out: &mut U256) -> Result<(), Fault> {
        let Context { journaled_state: journal, error, .. } = &mut self.ctx;
        let value = match id {
            Some(id) => journal.database.storage_by_account_id(*address, id, *key),
            None => journal.database.storage(*address, *key),
        };
        *out = value.map_err(|cause| record(error, cause.into()))?;
        Ok(())
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, Fault> {
        self.ctx.block_hash(number).ok_or(Fault::Host)
    }

    unsafe fn precompile(&mut self, inputs: &mut CallInputs, input: Option<Data>) -> Result<InterpreterResult, Fault> {
        if let Some(input) = input {
            // SAFETY: the caller's promise.
            unsafe { input.read_into(&mut self.ctx.local.shared_memory_buffer.borrow_mut()) };
            inputs.input = CallInput::SharedBuffer(0..input.len());
        }
        let missing = || String::from("a precompile that was listed is missing");
        let result = self.precompiles.run(&mut self.ctx, inputs).and_then(|result| result.ok_or_else(missing));
        result.map_err(|message| {
            self.ctx.error = Err(ContextError::Custom(message));
            Fault::Host
        })
    }

    fn deposit_code(&mut self, checkpoint: JournalCheckpoint, result: &mut InterpreterResult, address: Address) {
        return_create(&mut self.ctx, checkpoint, result, address);
    }
}
