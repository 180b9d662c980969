//! Compares our factory with alloy's. `is_compiled` says whether compiled code is expected to run.

use alloy_consensus::transaction::Recovered;
use alloy_consensus::{SignableTransaction, TxEnvelope, TxLegacy};
use alloy_eips::{eip2935, eip4788, eip7002, eip7251};
use alloy_evm::block::BlockExecutor;
use alloy_evm::eth::receipt_builder::AlloyReceiptBuilder;
use alloy_evm::eth::spec::EthSpec;
use alloy_evm::eth::{EthBlockExecutionCtx, EthBlockExecutor};
use alloy_evm::precompiles::{DynPrecompile, PrecompileInput, PrecompilesMap};
use alloy_evm::{EthEvmFactory, Evm, EvmEnv, EvmFactory};
use evm2llvm_alloy::CompiledEvmFactory;
use revm::context::{BlockEnv, CfgEnv, TxEnv};
use revm::database::InMemoryDB;
use revm::inspector::CountInspector;
use revm::precompile::{PrecompileId, PrecompileOutput};
use revm::primitives::alloy_primitives::Signature;
use revm::primitives::hardfork::SpecId;
use revm::primitives::{Address, B256, Bytes, TxKind, U256, hex};
use revm::state::{AccountInfo, Bytecode};

/// Stores its caller, reads the coinbase, calls a precompile, counts in slot 1, and logs the gas left.
const CODE: &str = include_str!("contract.hex");
const CONTRACT: Address = Address::repeat_byte(0xcc);
const SENDER: Address = Address::repeat_byte(0x11);

fn database() -> InMemoryDB {
    let mut database = InMemoryDB::default();
    database.insert_account_info(SENDER, AccountInfo::from_balance(U256::from(u64::MAX)));
    for (address, code) in [
        (CONTRACT, hex::decode(CODE.trim()).unwrap().into()),
        (eip2935::HISTORY_STORAGE_ADDRESS, eip2935::HISTORY_STORAGE_CODE.clone()),
        (eip4788::BEACON_ROOTS_ADDRESS, eip4788::BEACON_ROOTS_CODE.clone()),
        (eip7002::WITHDRAWAL_REQUEST_PREDEPLOY_ADDRESS, eip7002::WITHDRAWAL_REQUEST_PREDEPLOY_CODE.clone()),
        (
            eip7251::CONSOLIDATION_REQUEST_PREDEPLOY_ADDRESS,
            eip7251::CONSOLIDATION_REQUEST_PREDEPLOY_CODE.clone(),
        ),
    ] {
        database.insert_account_info(address, AccountInfo::default().with_code(Bytecode::new_raw(code)));
    }
    database
}

fn environment() -> EvmEnv {
    let block = BlockEnv {
        number: U256::from(24_000_000),
        timestamp: U256::from(1_770_000_000),
        beneficiary: Address::repeat_byte(0xbe),
        ..BlockEnv::default()
    };
    EvmEnv::new(CfgEnv::new_with_spec(SpecId::OSAKA), block)
}

fn call(target: Address) -> TxEnv {
    TxEnv { caller: SENDER, kind: target.into(), gas_limit: 200_000, ..TxEnv::default() }
}

/// A call, a withdrawal request for the last system calls to collect, a creation, and a call that reverts.
fn transactions() -> Vec<Recovered<TxEnvelope>> {
    let requests = TxKind::Call(eip7002::WITHDRAWAL_REQUEST_PREDEPLOY_ADDRESS);
    let parts = [
        (CONTRACT.into(), vec![7; 32]),
        (requests, vec![9; 56]),
        (TxKind::Create, hex::decode(CODE.trim()).unwrap()),
        (requests, vec![9]),
    ];
    let sign = |(nonce, (to, input)): (u64, (TxKind, Vec<u8>))| {
        let input = input.into();
        let tx = TxLegacy {
            chain_id: Some(1),
            nonce,
            gas_price: 3,
            gas_limit: 500_000,
            to,
            value: U256::ONE,
            input,
        };
        Recovered::new_unchecked(tx.into_signed(Signature::new(U256::ONE, U256::ONE, false)).into(), SENDER)
    };
    (0..).zip(parts).map(sign).collect()
}

pub fn block_executor(is_compiled: bool) {
    let context = EthBlockExecutionCtx {
        parent_hash: B256::repeat_byte(1),
        parent_beacon_block_root: Some(B256::repeat_byte(2)),
        ommers: &[],
        withdrawals: None,
        extra_data: Bytes::new(),
        tx_count_hint: None,
        slot_number: None,
    };
    macro_rules! execute {
        ($factory:expr) => {{
            let evm = $factory.create_evm(database(), environment());
            let mut executor = EthBlockExecutor::new(
                evm,
                context.clone(),
                EthSpec::mainnet(),
                AlloyReceiptBuilder::default(),
            );
            executor.apply_pre_execution_changes().unwrap();
            for transaction in &transactions() {
                executor.execute_transaction(transaction).unwrap();
            }
            executor.finish().unwrap()
        }};
    }
    let (ours, our_result) = execute!(CompiledEvmFactory::new());
    let (alloys, alloys_result) = execute!(EthEvmFactory::default());
    assert_eq!(our_result, alloys_result);
    assert_eq!((our_result.receipts.len(), our_result.requests.len()), (4, 1));
    assert_eq!(ours.fallbacks(), if is_compiled { 0 } else { 8 });

    let (ours, alloys) = (&ours.db().cache.accounts, &alloys.db().cache.accounts);
    assert_eq!(ours.len(), alloys.len());
    for (address, account) in alloys {
        assert_eq!((&ours[address].info, &ours[address].storage), (&account.info, &account.storage));
    }
}

pub fn system_call(is_compiled: bool) {
    let mut ours = CompiledEvmFactory::new().create_evm(database(), environment());
    let mut alloys = EthEvmFactory::default().create_evm(database(), environment());
    // revm takes precompiles for cold until it has run a transaction, on whichever engine.
    for is_last in [false, true] {
        let actual = ours.transact_system_call(SENDER, CONTRACT, Bytes::new()).unwrap();
        let expected = alloys.transact_system_call(SENDER, CONTRACT, Bytes::new()).unwrap();
        assert_eq!(actual.result, expected.result);
        assert_eq!(actual.state.len(), expected.state.len());
        assert!(!actual.state.contains_key(&SENDER));
        if !is_last {
            assert_eq!(
                ours.transact(call(CONTRACT)).unwrap().result,
                alloys.transact(call(CONTRACT)).unwrap().result
            );
        }
    }
    assert_eq!(ours.fallbacks() == 0, is_compiled);
}

pub fn inspector(is_compiled: bool) {
    let mut evm =
        CompiledEvmFactory::new().create_evm_with_inspector(database(), environment(), CountInspector::new());
    let inspected = evm.transact(call(CONTRACT)).unwrap().result;
    assert_eq!(evm.inspector_mut().total_opcodes(), 33);
    evm.disable_inspector();
    assert_eq!(evm.transact(call(CONTRACT)).unwrap().result, inspected);
    assert_eq!(evm.inspector().total_opcodes(), 33);
    assert_eq!(evm.fallbacks(), if is_compiled { 1 } else { 2 });
}

pub fn added_precompiles() {
    const ADDED: Address = Address::repeat_byte(0xad);
    fn greeter() -> DynPrecompile {
        DynPrecompile::new(PrecompileId::custom("greeter"), |input: PrecompileInput<'_>| {
            Ok(PrecompileOutput::new(1, Bytes::from_static(b"hello"), input.reservoir))
        })
    }
    let changes: [fn(&mut PrecompilesMap); 2] = [
        |map| map.extend_precompiles([(ADDED, greeter())]),
        |map| map.set_precompile_lookup(|address: &Address| (*address == ADDED).then(greeter)),
    ];
    for change in changes {
        let mut evm = CompiledEvmFactory::new().create_evm(database(), environment());
        assert!(evm.transact(call(ADDED)).unwrap().result.output().unwrap().is_empty());
        change(evm.precompiles_mut());
        assert_eq!(evm.transact(call(ADDED)).unwrap().result.output().unwrap()[..], *b"hello");
    }
}
