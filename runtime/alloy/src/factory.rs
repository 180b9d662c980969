use alloy_evm::eth::EthEvmBuilder;
use alloy_evm::precompiles::PrecompilesMap;
use alloy_evm::{Database, Evm, EvmEnv, EvmFactory};
use evm2llvm_revm::{DEFAULT_HOST_STACK, EthContext};
use revm::Inspector;
use revm::context::result::{EVMError, HaltReason};
use revm::context::{BlockEnv, DBErrorMarker, TxEnv};
use revm::handler::EthPrecompiles;
use revm::inspector::NoOpInspector;
use revm::primitives::hardfork::SpecId;

use crate::CompiledEvm;

/// Makes EVMs that run the contracts which were linked into the guest.
#[derive(Clone, Copy, Debug)]
pub struct CompiledEvmFactory {
    precompiles: fn(SpecId) -> PrecompilesMap,
    host_stack: usize,
}

impl CompiledEvmFactory {
    /// With revm's precompiles, and so with whatever `Crypto` the guest has installed.
    pub const fn new() -> Self {
        Self::with_precompiles(|spec| EthPrecompiles::new(spec).into())
    }

    /// With the guest's own precompiles. Those at Ethereum's addresses must behave as Ethereum's do.
    pub const fn with_precompiles(precompiles: fn(SpecId) -> PrecompilesMap) -> Self {
        Self { precompiles, host_stack: DEFAULT_HOST_STACK }
    }

    /// Sets the native stack, in bytes, that is kept free for the database and the precompiles.
    pub const fn host_stack(self, host_stack: usize) -> Self {
        Self { host_stack, ..self }
    }

    fn create<DB: Database, I: Inspector<EthContext<DB>>>(
        &self,
        db: DB,
        env: EvmEnv,
        inspector: I,
    ) -> CompiledEvm<DB, I> {
        let precompiles = (self.precompiles)(env.cfg_env.spec);
        let stock = EthEvmBuilder::new(db, env).inspector(inspector).precompiles(precompiles).build();
        CompiledEvm::new(evm2llvm_revm::Evm::with_host_stack(stock.into_inner(), self.host_stack))
    }
}

impl Default for CompiledEvmFactory {
    fn default() -> Self {
        Self::new()
    }
}

impl EvmFactory for CompiledEvmFactory {
    type Evm<DB: Database, I: Inspector<EthContext<DB>>> = CompiledEvm<DB, I>;
    type Context<DB: Database> = EthContext<DB>;
    type Tx = TxEnv;
    type Error<DBError: DBErrorMarker> = EVMError<DBError>;
    type HaltReason = HaltReason;
    type Spec = SpecId;
    type BlockEnv = BlockEnv;
    type Precompiles = PrecompilesMap;

    fn create_evm<DB: Database>(&self, db: DB, env: EvmEnv) -> CompiledEvm<DB, NoOpInspector> {
        self.create(db, env, NoOpInspector)
    }

    fn create_evm_with_inspector<DB: Database, I: Inspector<EthContext<DB>>>(
        &self,
        db: DB,
        env: EvmEnv,
        inspector: I,
    ) -> CompiledEvm<DB, I> {
        let mut evm = self.create(db, env, inspector);
        evm.enable_inspector();
        evm
    }
}
