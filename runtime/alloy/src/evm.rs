use core::mem;

use alloy_evm::precompiles::PrecompilesMap;
use alloy_evm::{Database, Evm, EvmEnv};
use evm2llvm_revm::EthContext;
use revm::context::result::{EVMError, HaltReason, ResultAndState};
use revm::context::{BlockEnv, CfgEnv, TxEnv};
use revm::primitives::hardfork::SpecId;
use revm::primitives::{Address, Bytes};
use revm::{Context, Inspector};

use crate::lookup::has_lookup;

/// What [`CompiledEvmFactory`](crate::CompiledEvmFactory) makes.
pub struct CompiledEvm<DB: Database, I> {
    inner: evm2llvm_revm::Evm<DB, I, PrecompilesMap>,
    is_inspecting: bool,
    may_have_new_lookup: bool,
}

impl<DB: Database, I> CompiledEvm<DB, I> {
    pub(crate) fn new(inner: evm2llvm_revm::Evm<DB, I, PrecompilesMap>) -> Self {
        Self { inner, is_inspecting: false, may_have_new_lookup: true }
    }

    /// How many transactions and system calls ran on stock revm.
    pub fn fallbacks(&self) -> u64 {
        self.inner.fallbacks()
    }

    /// A lookup can put a precompile at any address, where compiled code would not expect one.
    #[inline]
    fn rule_out_lookup(&mut self) {
        if mem::take(&mut self.may_have_new_lookup)
            && self.inner.has_compiled_code()
            && has_lookup(self.inner.components_mut().2)
        {
            self.inner.abandon_compiled_code();
        }
    }
}

impl<DB: Database, I: Inspector<EthContext<DB>>> Evm for CompiledEvm<DB, I> {
    type DB = DB;
    type Tx = TxEnv;
    type Error = EVMError<DB::Error>;
    type HaltReason = HaltReason;
    type Spec = SpecId;
    type BlockEnv = BlockEnv;
    type Precompiles = PrecompilesMap;
    type Inspector = I;

    fn block(&self) -> &BlockEnv {
        &self.inner.stock().ctx.block
    }

    fn cfg_env(&self) -> &CfgEnv {
        &self.inner.stock().ctx.cfg
    }

    fn chain_id(&self) -> u64 {
        self.cfg_env().chain_id
    }

    fn transact_raw(&mut self, tx: TxEnv) -> Result<ResultAndState, Self::Error> {
        self.rule_out_lookup();
        if self.is_inspecting { self.inner.inspect(tx) } else { self.inner.transact(tx) }
    }

    /// As with alloy's own EVM, the inspector does not see system calls.
    fn transact_system_call(
        &mut self,
        caller: Address,
        contract: Address,
        data: Bytes,
    ) -> Result<ResultAndState, Self::Error> {
        self.rule_out_lookup();
        self.inner.system_call(caller, contract, data)
    }

    fn finish(self) -> (DB, EvmEnv) {
        let Context { block, cfg, journaled_state, .. } = self.inner.into_stock().ctx;
        (journaled_state.database, EvmEnv { block_env: block, cfg_env: cfg })
    }

    fn set_inspector_enabled(&mut self, enabled: bool) {
        self.is_inspecting = enabled;
    }

    /// Not by way of `components_mut`, which would have the precompiles checked after every commit.
    fn db_mut(&mut self) -> &mut DB {
        self.inner.db_mut()
    }

    fn components(&self) -> (&DB, &I, &PrecompilesMap) {
        let stock = self.inner.stock();
        (&stock.ctx.journaled_state.database, &stock.inspector, &stock.precompiles)
    }

    fn components_mut(&mut self) -> (&mut DB, &mut I, &mut PrecompilesMap) {
        self.may_have_new_lookup = true;
        self.inner.components_mut()
    }
}
