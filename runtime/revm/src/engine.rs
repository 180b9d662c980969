//! What lasts from one frame and one transaction to the next.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ptr::{self, NonNull};

use evm2llvm_runtime::{Buffer, Entry, Environment, Program, U256};
use revm::Database;
use revm::context::result::EVMError;
use revm::context::{Block, BlockEnv, Cfg, CfgEnv, ContextError, Transaction, TransactionType};
use revm::context_interface::cfg::GasParams;
use revm::context_interface::context::take_error;
use revm::context_interface::journaled_state::JournalCheckpoint;
use revm::database_interface::DBErrorMarker;
use revm::handler::PrecompileProvider;
use revm::interpreter::InterpreterResult;
use revm::primitives::hardfork::SpecId;

use crate::accounts::{Account, AccountRow};
use crate::frames::Frames;
use crate::precompile::{PrecompileCall, PrecompileSet};
use crate::storage::{StorageSlot, Undo};
use crate::storage_prices::StoragePrices;
use crate::table::Table;
use crate::words::{AlignedAddress, address_to_word, hash_to_word};
use crate::world::{Fault, Journal, World};
use crate::{EthContext, StockEvm};

const USUAL_ACCOUNTS: usize = 14;

/// Why a transaction ends with no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abort {
    Host,
    MemoryLimit,
    BrokenFact,
}

#[derive(Clone, Copy)]
pub struct Checkpoint {
    pub journal: JournalCheckpoint,
    pub undo: usize,
}

/// The large table comes last, so that the other fields are within one instruction's reach.
#[repr(C)]
pub struct Engine {
    pub program: &'static Program,
    pub spec: SpecId,
    pub prices: GasParams,
    pub max_initcode_size: usize,
    pub precompiles: PrecompileSet,
    pub environment: Environment,
    pub coinbase: AlignedAddress,

    pub accounts: Table<(), Account>,
    /// The capacity that revm's map had when `accounts` last pointed into it.
    pub state_capacity: usize,
    /// How many of `accounts` point into it.
    pub loaded_accounts: usize,
    /// The row of the transaction's sender.
    pub sender: AccountRow,
    /// Moves on whenever an account may have gone cold or changed its code.
    pub epoch: u32,
    pub storage: Table<AccountRow, StorageSlot>,
    pub transient: Table<AccountRow, U256>,
    pub block_hashes: Table<(), U256>,
    pub undo: Vec<Undo>,
    pub abort: Option<Abort>,

    /// The entries found for code hashes that the program does not list. It lasts across transactions.
    pub relatives: Table<(), Entry>,
    pub transaction_input: Buffer,
    pub precompile_call: PrecompileCall,
    pub frames: Frames,
    world: Option<NonNull<dyn World>>,
    journal: *mut Journal,
    pub storage_prices: StoragePrices,
}

impl Engine {
    pub fn new(program: &'static Program, cfg: &CfgEnv, block: &BlockEnv, host_stack: usize) -> Box<Self> {
        Box::new(Self {
            program,
            spec: cfg.spec,
            prices: cfg.gas_params.clone(),
            storage_prices: StoragePrices::new(&cfg.gas_params, cfg.spec),
            max_initcode_size: cfg.max_initcode_size(),
            precompiles: PrecompileSet::new(cfg.spec),
            environment: block_environment(cfg, block),
            coinbase: AlignedAddress(block.beneficiary),
            accounts: Table::with_capacity(256),
            state_capacity: 0,
            loaded_accounts: 0,
            sender: AccountRow::UNSET,
            epoch: 1,
            storage: Table::with_capacity(1024),
            transient: Table::with_capacity(64),
            block_hashes: Table::with_capacity(2),
            undo: Vec::with_capacity(1024),
            abort: None,
            relatives: Table::with_capacity(64),
            transaction_input: Buffer::with_capacity(4096),
            precompile_call: PrecompileCall::default(),
            frames: Frames::new(host_stack),
            world: None,
            journal: ptr::null_mut(),
        })
    }

    /// Forgets the last transaction, and takes the origin and the gas price from the attached world's.
    #[inline(always)]
    fn reset(&mut self) {
        self.accounts.clear();
        self.storage.clear();
        self.transient.clear();
        self.block_hashes.clear();
        self.undo.clear();
        self.epoch = 1;

        let (tx, state) = (self.world().transaction(), &mut self.journal().state);
        // Growing the map is dear, and a transaction with no data seldom meets more than three accounts.
        state.reserve(if tx.data.is_empty() { 3 } else { USUAL_ACCOUNTS });
        (self.state_capacity, self.loaded_accounts) = (state.capacity(), 0);
        self.sender = self.row_of_address(&tx.caller);
        self.environment.origin = self.accounts[self.sender].key;
        self.environment.gas_price =
            U256::from(tx.effective_gas_price(self.environment.base_fee.wrapping_to()));
    }

    /// Also notes what the transaction makes warm, and loads its sender.
    #[inline(always)]
    pub fn start_transaction(&mut self) -> Result<(), Fault> {
        self.reset();
        let tx = self.world().transaction();
        self.accounts[self.sender].value.is_warm = true;
        for item in tx.access_list.iter().filter(|_| tx.tx_type != TransactionType::Legacy) {
            let row = self.row_of_address(&item.address);
            self.accounts[row].value.is_warm = true;
            item.storage_keys.iter().for_each(|key| self.list_slot(row, &hash_to_word(key)));
        }
        self.load(self.sender, false)?;
        self.bytecode(self.sender)?;
        Ok(())
    }

    /// Unlike a transaction, this reads no sender, which a witness would lack, and leaves the coinbase cold.
    pub fn start_system_call(&mut self) -> Result<(), Fault> {
        self.reset();
        let coinbase = self.row_of_address(&{ self.coinbase }.0);
        self.accounts[coinbase].value.is_warm =
            self.accounts[coinbase].value.is_precompile && self.are_precompiles_warm();
        Ok(())
    }

    /// In revm they are cold until a transaction has started, which a system call can see.
    #[inline(always)]
    pub fn are_precompiles_warm(&self) -> bool {
        !self.journal().warm_addresses.precompiles().is_empty()
    }

    /// Lends `evm` to the engine for one step, and turns a failure of the host into its error.
    #[inline(always)]
    pub fn with_world<DB: Database, INSP, P, T>(
        &mut self,
        evm: &mut StockEvm<DB, INSP, P>,
        step: impl FnOnce(*mut Self) -> Result<T, Fault>,
    ) -> Result<T, EVMError<DB::Error>>
    where
        P: PrecompileProvider<EthContext<DB>, Output = InterpreterResult>,
    {
        let world = ptr::from_mut(evm);
        // SAFETY: only the lifetime changes, and the engine uses the world only during the step.
        unsafe {
            self.journal = &raw mut (*world).ctx.journaled_state.inner;
            self.world = NonNull::new(core::mem::transmute::<*mut (dyn World + '_), *mut dyn World>(world));
        }
        let result = step(self);
        result.ok().filter(|_| self.abort.is_none()).ok_or_else(|| self.failure(&mut evm.ctx.error))
    }

    #[cold]
    fn failure<E: DBErrorMarker>(&self, error: &mut Result<(), ContextError<E>>) -> EVMError<E> {
        take_error(error).err().unwrap_or_else(|| {
            EVMError::Custom(match self.abort {
                Some(Abort::BrokenFact) => "evm2llvm: an analysed fact does not hold".into(),
                _ => "evm2llvm: a frame needs more memory than it can have".into(),
            })
        })
    }

    /// The result is not tied to `self`, so that the engine's tables can be used beside it. Hold only one.
    #[inline(always)]
    pub fn world<'a>(&self) -> &'a mut dyn World {
        // SAFETY: hooks run only while a world is attached, and no caller holds two of these at once.
        unsafe { self.world.unwrap_unchecked().as_mut() }
    }

    #[inline(always)]
    pub fn journal<'a>(&self) -> &'a mut Journal {
        // SAFETY: as for `world`.
        unsafe { &mut *self.journal }
    }

    /// Notes a failure of the host, so that every enclosing frame ends too.
    #[cold]
    pub fn note(&mut self, fault: Fault) {
        if fault == Fault::Host {
            self.abort = Some(Abort::Host);
        }
    }

    #[inline(always)]
    pub fn checkpoint(&mut self) -> Checkpoint {
        Checkpoint { journal: self.journal().checkpoint(), undo: self.undo.len() }
    }

    /// Keeps or takes back all that happened since `checkpoint`.
    #[inline(always)]
    pub fn settle(&mut self, checkpoint: Checkpoint, succeeded: bool) {
        if succeeded {
            self.journal().checkpoint_commit();
        } else {
            self.journal().checkpoint_revert(checkpoint.journal);
            self.undo_to(checkpoint.undo);
        }
    }
}

fn block_environment(cfg: &CfgEnv, block: &BlockEnv) -> Environment {
    let randomness = block.prevrandao.filter(|_| cfg.spec.is_enabled_in(SpecId::MERGE));
    Environment {
        coinbase: address_to_word(&block.beneficiary),
        timestamp: block.timestamp,
        number: block.number,
        randomness: randomness.map_or(block.difficulty, |hash| hash_to_word(&hash)),
        gas_limit: U256::from(block.gas_limit),
        chain_id: U256::from(cfg.chain_id),
        base_fee: U256::from(block.basefee),
        blob_base_fee: U256::from(block.blob_gasprice().unwrap_or(0)),
        slot_number: U256::from(block.slot_num),
        ..Environment::default()
    }
}
