//! The generic parts of revm, behind one trait object, so that hooks can be bound at link time.

use alloc::string::String;
use alloc::vec::Vec;
use core::mem::ManuallyDrop;

use evm2llvm_runtime::U256;
use revm::context::{ContextError, JournalEntry, JournalInner, TxEnv};
use revm::context_interface::Host;
use revm::context_interface::journaled_state::JournalCheckpoint;
use revm::handler::{PrecompileProvider, return_create};
use revm::interpreter::{CallInput, GasTracker, InstructionResult, InterpreterResult};
use revm::primitives::{Address, B256, KECCAK_EMPTY};
use revm::state::{Account, AccountId, AccountInfo, AccountStatus, Bytecode};
use revm::{Context, Database};

use crate::precompile::PrecompileCall;
use crate::words::AlignedAddress;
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
    fn host(&mut self) -> &mut dyn Host;

    /// The result is not tied to `self`, since the transaction stays as it is while it runs.
    fn transaction<'a>(&self) -> &'a TxEnv;

    /// Reads an account that revm's state lacks into there.
    fn read_account(&mut self, address: &AlignedAddress) -> Result<(), Fault>;

    fn code(&mut self, hash: &B256) -> Result<Bytecode, Fault>;

    fn read_slot(
        &mut self,
        address: &AlignedAddress,
        id: Option<AccountId>,
        key: &U256,
        out: &mut U256,
    ) -> Result<(), Fault>;

    fn block_hash(&mut self, number: u64) -> Result<B256, Fault>;

    /// Runs the precompile that `call` names on `input`, and leaves its output there and its gas in `gas`.
    fn precompile(
        &mut self,
        call: &mut PrecompileCall,
        input: &[u8],
        gas: &mut GasTracker,
    ) -> Result<InstructionResult, Fault>;

    /// Checks, pays for and stores the code that a creation returned, and settles its checkpoint.
    fn deposit_code(
        &mut self,
        checkpoint: JournalCheckpoint,
        result: &mut InterpreterResult,
        address: Address,
    );
}

/// Field by field, or LLVM calls `memcpy`.
#[inline(always)]
fn assign(place: &mut AccountInfo, info: &AccountInfo, code: Option<Bytecode>) {
    let AccountInfo { balance, nonce, code_hash, account_id, code: _ } = info;
    place.code = code;
    (place.balance, place.nonce, place.account_id) = (*balance, *nonce, *account_id);
    place.code_hash = *code_hash;
}

#[cold]
fn record<E>(error: &mut Result<(), ContextError<E>>, cause: E) -> Fault {
    *error = Err(ContextError::Db(cause));
    Fault::Host
}

impl<DB: Database, INSP, P> World for StockEvm<DB, INSP, P>
where
    P: PrecompileProvider<EthContext<DB>, Output = InterpreterResult>,
{
    fn host(&mut self) -> &mut dyn Host {
        &mut self.ctx
    }

    fn transaction<'a>(&self) -> &'a TxEnv {
        // SAFETY: the engine uses it only while it is attached to this revm.
        unsafe { &*core::ptr::from_ref(&self.ctx.tx) }
    }

    fn read_account(&mut self, address: &AlignedAddress) -> Result<(), Fault> {
        let Context { journaled_state: journal, error, .. } = &mut self.ctx;
        // Looked at where it lies, since LLVM would move it byte by byte.
        let mut read = ManuallyDrop::new(journal.database.basic(address.0));
        let Ok(info) = &mut *read else {
            return ManuallyDrop::into_inner(read).map(drop).map_err(|cause| record(error, cause));
        };
        // `Account::from` would do, but for its calls to `memcmp` and `memcpy`.
        let mut account = Account::new_not_existing(journal.inner.transaction_id);
        if let Some(info) = info {
            account.status = AccountStatus::empty();
            assign(account.original_info_mut(), info, info.code.clone());
            let code = info.code.take();
            assign(&mut account.info, info, code);
        }
        // Through an entry, the account would be moved by `memcpy`.
        journal.inner.state.insert(address.0, account);
        Ok(())
    }

    #[cold]
    fn code(&mut self, hash: &B256) -> Result<Bytecode, Fault> {
        let Context { journaled_state: journal, error, .. } = &mut self.ctx;
        if *hash == KECCAK_EMPTY {
            Ok(Bytecode::default())
        } else {
            journal.database.code_by_hash(*hash).map_err(|cause| record(error, cause))
        }
    }

    fn read_slot(
        &mut self,
        address: &AlignedAddress,
        id: Option<AccountId>,
        key: &U256,
        out: &mut U256,
    ) -> Result<(), Fault> {
        let Context { journaled_state: journal, error, .. } = &mut self.ctx;
        let value = match id {
            Some(id) => journal.database.storage_by_account_id(address.0, id, *key),
            None => journal.database.storage(address.0, *key),
        };
        *out = value.map_err(|cause| record(error, cause))?;
        Ok(())
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, Fault> {
        self.ctx.block_hash(number).ok_or(Fault::Host)
    }

    fn precompile(
        &mut self,
        call: &mut PrecompileCall,
        input: &[u8],
        gas: &mut GasTracker,
    ) -> Result<InstructionResult, Fault> {
        // Lent as revm's own memory is, so that it is not copied, and no precompile can keep it.
        // SAFETY: a precompile only reads its input, and this vector is never grown or dropped.
        let lent = unsafe { Vec::from_raw_parts(input.as_ptr().cast_mut(), input.len(), input.len()) };
        let own = self.ctx.local.shared_memory_buffer.replace(lent);
        call.inputs.input = CallInput::SharedBuffer(0..input.len());
        let mut result = self.precompiles.run(&mut self.ctx, &call.inputs);
        core::mem::forget(self.ctx.local.shared_memory_buffer.replace(own));
        // Taken apart where it lies, since LLVM would move it byte by byte.
        let message = match &mut result {
            Ok(Some(ended)) => {
                *gas = *ended.gas.tracker();
                core::mem::swap(&mut call.output, &mut ended.output);
                return Ok(ended.result);
            }
            Ok(None) => String::from("a precompile that was listed is missing"),
            Err(message) => core::mem::take(message),
        };
        self.ctx.error = Err(ContextError::Custom(message));
        Err(Fault::Host)
    }

    fn deposit_code(
        &mut self,
        checkpoint: JournalCheckpoint,
        result: &mut InterpreterResult,
        address: Address,
    ) {
        return_create(&mut self.ctx, checkpoint, result, address);
    }
}
