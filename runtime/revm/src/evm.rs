//! The public face: a revm that runs compiled code where it can.

mod system_call;

use alloc::boxed::Box;

use evm2llvm_runtime::Program;
use evm2llvm_runtime::abi::MEMORY_LIMIT;
use revm::context::result::{EVMError, ResultAndState};
use revm::context::{BlockEnv, Cfg, CfgEnv, TxEnv};
use revm::context_interface::cfg::GasParams;
use revm::handler::instructions::EthInstructions;
use revm::handler::{EthFrame, Handler, PrecompileProvider};
use revm::interpreter::InterpreterResult;
use revm::interpreter::instructions::gas_table_spec;
use revm::interpreter::interpreter::EthInterpreter;
use revm::primitives::hardfork::SpecId;
use revm::{Context, Database, ExecuteEvm, InspectEvm, Inspector};

use crate::engine::{Abort, Engine};
use crate::handler::CompiledHandler;
use crate::moves::replace_by_limbs;
use crate::plain_call;
use crate::precompile::PrecompileSet;

/// revm's context for Ethereum.
pub type EthContext<DB> = Context<BlockEnv, TxEnv, CfgEnv, DB>;

/// revm as `build_mainnet` makes it, with any inspector and precompiles.
pub type StockEvm<DB, INSP, P> =
    revm::context::Evm<EthContext<DB>, INSP, EthInstructions<EthInterpreter, EthContext<DB>>, P, EthFrame>;

/// The native stack, in bytes, that [`Evm::new`] keeps free for the database and the precompiles.
pub const DEFAULT_HOST_STACK: usize = 1 << 20;

/// Executes transactions with the contracts and the interpreter that were linked into the guest.
///
/// Stock revm runs instead, with the same results, on a machine that is not RISC-V; where the fork or the
/// gas schedule is not the one compiled for; and where the precompiles are not at Ethereum's addresses.
/// Those at Ethereum's addresses must behave as Ethereum's do.
pub struct Evm<DB: Database, INSP, P> {
    stock: StockEvm<DB, INSP, P>,
    engine: Option<Box<Engine>>,
    /// Where the engine waits while the precompiles may not be Ethereum's.
    parked_engine: Option<Box<Engine>>,
    fallbacks: u64,
}

impl<DB: Database, INSP, P> Evm<DB, INSP, P>
where
    P: PrecompileProvider<EthContext<DB>, Output = InterpreterResult>,
{
    pub fn new(stock: StockEvm<DB, INSP, P>) -> Self {
        Self::with_host_stack(stock, DEFAULT_HOST_STACK)
    }

    /// As [`new`](Self::new), for a database or precompiles that need another amount of native stack.
    pub fn with_host_stack(mut stock: StockEvm<DB, INSP, P>, host_stack: usize) -> Self {
        let were_warm = !stock.ctx.journaled_state.warm_addresses.precompiles().is_empty();
        if stock.precompiles.set_spec(stock.ctx.cfg.spec) && were_warm {
            // revm warms them again only if it is the one to see them change.
            stock
                .ctx
                .journaled_state
                .warm_addresses
                .set_precompile_addresses(stock.precompiles.warm_addresses());
        }
        stock.ctx.journaled_state.inner.set_spec_id(stock.ctx.cfg.spec);
        let engine = Program::linked()
            .filter(|program| suits(program, &stock))
            .map(|program| Engine::new(program, &stock.ctx.cfg, &stock.ctx.block, host_stack));
        Self { stock, engine, parked_engine: None, fallbacks: 0 }
    }

    /// Executes one transaction, and returns its result and the state that it read and changed.
    #[inline]
    pub fn transact(&mut self, mut tx: TxEnv) -> Result<ResultAndState, EVMError<DB::Error>> {
        let fits = i64::try_from(tx.gas_limit).is_ok() && tx.data.len() as u64 <= MEMORY_LIMIT;
        // SAFETY: the original is forgotten.
        unsafe { replace_by_limbs(&mut self.stock.ctx.tx, &mut tx) };
        core::mem::forget(tx);
        let Some(engine) = self.engine.as_deref_mut().filter(|_| fits) else {
            return self.transact_without_engine();
        };
        let Some(intrinsic) = plain_call::intrinsic_gas(&mut self.stock.ctx) else {
            return self.transact_any();
        };
        match plain_call::transact(engine, &mut self.stock, intrinsic) {
            Ok(ended) => plain_call::finish(&mut self.stock.ctx, ended),
            Err(error) => self.recover(error),
        }
    }

    /// Executes one transaction on stock revm, which reports each step to the inspector.
    pub fn inspect(&mut self, tx: TxEnv) -> Result<ResultAndState, EVMError<DB::Error>>
    where
        INSP: Inspector<EthContext<DB>>,
    {
        self.fallbacks += 1;
        self.stock.inspect_tx(tx)
    }

    #[cold]
    #[inline(never)]
    fn transact_without_engine(&mut self) -> Result<ResultAndState, EVMError<DB::Error>> {
        if !self.unpark_engine() {
            return self.fall_back();
        }
        let tx = core::mem::take(&mut self.stock.ctx.tx);
        self.transact(tx)
    }

    /// Takes the engine back if it was parked and the precompiles are still at Ethereum's addresses.
    fn unpark_engine(&mut self) -> bool {
        let addresses = self.stock.precompiles.warm_addresses();
        let Some(engine) = self.parked_engine.take_if(|engine| engine.precompiles.is_same_as(addresses))
        else {
            return false;
        };
        self.engine = Some(engine);
        true
    }

    #[inline(never)]
    fn transact_any(&mut self) -> Result<ResultAndState, EVMError<DB::Error>> {
        let engine = self.engine.as_deref_mut().expect("the caller found one");
        match CompiledHandler::new(engine, Engine::start_transaction).run(&mut self.stock) {
            Ok(result) => Ok(ResultAndState::new(result, self.stock.finalize())),
            Err(error) => self.recover(error),
        }
    }

    /// Drops a failed transaction's state. One that may have paid for more memory than a frame can have is
    /// left to stock revm.
    #[cold]
    fn recover(&mut self, error: EVMError<DB::Error>) -> Result<ResultAndState, EVMError<DB::Error>> {
        if self.discard_state() == Some(Abort::MemoryLimit) { self.fall_back() } else { Err(error) }
    }

    fn discard_state(&mut self) -> Option<Abort> {
        self.stock.finalize();
        self.engine.as_deref_mut().and_then(|engine| engine.abort.take())
    }

    #[cold]
    #[inline(never)]
    fn fall_back(&mut self) -> Result<ResultAndState, EVMError<DB::Error>> {
        self.fallbacks += 1;
        self.stock.replay()
    }

    /// Whether compiled code is linked in and suited this revm when it was wrapped.
    pub fn has_compiled_code(&self) -> bool {
        self.engine.is_some() || self.parked_engine.is_some()
    }

    /// Leaves all that follows to stock revm.
    pub fn abandon_compiled_code(&mut self) {
        (self.engine, self.parked_engine) = (None, None);
    }

    /// How many transactions and system calls ran on stock revm.
    pub fn fallbacks(&self) -> u64 {
        self.fallbacks
    }

    pub fn db_mut(&mut self) -> &mut DB {
        &mut self.stock.ctx.journaled_state.database
    }

    /// The database, the inspector and the precompiles. The next transaction checks the last again.
    pub fn components_mut(&mut self) -> (&mut DB, &mut INSP, &mut P) {
        self.parked_engine = self.engine.take().or(self.parked_engine.take());
        let StockEvm { ctx, inspector, precompiles, .. } = &mut self.stock;
        (&mut ctx.journaled_state.database, inspector, precompiles)
    }

    pub fn stock(&self) -> &StockEvm<DB, INSP, P> {
        &self.stock
    }

    pub fn into_stock(self) -> StockEvm<DB, INSP, P> {
        self.stock
    }
}

/// Whether everything that compiled code assumes holds of this revm.
fn suits<DB: Database, INSP, P>(program: &Program, stock: &StockEvm<DB, INSP, P>) -> bool
where
    P: PrecompileProvider<EthContext<DB>>,
{
    let Context { cfg, block, journaled_state, .. } = &stock.ctx;
    let is_amsterdam = cfg.spec.is_enabled_in(SpecId::AMSTERDAM);
    program.fork == cfg.spec as u32
        && cfg.gas_params == GasParams::new_spec(cfg.spec)
        && *stock.instruction.gas_table() == gas_table_spec(cfg.spec)
        && cfg.is_amsterdam_eip8037_enabled() == is_amsterdam
        && cfg.is_amsterdam_eip2780_enabled() == is_amsterdam
        && cfg.memory_limit() >= MEMORY_LIMIT
        && PrecompileSet::new(cfg.spec).is_same_as(stock.precompiles.warm_addresses())
        && block.number.bit_len() <= 64
        && block.timestamp.bit_len() <= 64
        && journaled_state.state.is_empty()
}
