//! A transaction's intrinsic gas, with its calldata counted a limb at a time.

use revm::context::{Cfg, CfgEnv, Transaction, TxEnv};
use revm::interpreter::InitialAndFloorGas;

/// revm's figure for a transaction before Amsterdam that has the gas for it. For anything else this gives
/// `None`, and revm decides.
#[inline(always)]
pub fn of_valid(tx: &TxEnv, cfg: &CfgEnv) -> Option<InitialAndFloorGas> {
    if cfg.is_amsterdam_eip2780_enabled() || cfg.is_eip7623_disabled() {
        return None;
    }
    let prices = &cfg.gas_params;
    let listed = if tx.tx_type == 0 { &[] } else { tx.access_list.as_slice() };
    let slots: usize = listed.iter().map(|item| item.storage_keys.len()).sum();
    let authorizations = tx.authorization_list_len() as u64;
    let creates = tx.kind.is_create();
    let bare = prices.initial_tx_gas(&[], creates, listed.len() as u64, slots as u64, authorizations, None);

    let nonzero = count_nonzero(&tx.data) as u64;
    let tokens = tx.data.len() as u64 - nonzero + nonzero * prices.tx_token_non_zero_byte_multiplier();
    let init_code = if creates { prices.tx_initcode_cost(tx.data.len()) } else { 0 };
    let regular = bare.initial_regular_gas() + init_code + tokens * prices.tx_token_cost();
    let floor = bare.floor_gas() + tokens * prices.tx_floor_cost_per_token();
    (regular.max(floor) <= tx.gas_limit).then(|| bare.with_initial_regular_gas(regular).with_floor_gas(floor))
}

fn count_nonzero(bytes: &[u8]) -> usize {
    const ONES: usize = usize::MAX / 0xff;
    const LOW_BITS: usize = ONES * 0x7f;
    // SAFETY: any bytes are a valid `usize`.
    let (head, limbs, tail) = unsafe { bytes.align_to::<usize>() };
    let flags = |limb: usize| (((limb & LOW_BITS) + LOW_BITS) | limb) >> 7 & ONES;
    // The sum over a chunk must fit one byte.
    let sum_bytes = |counts: usize| counts.wrapping_mul(ONES) >> (usize::BITS - 8);
    let (chunks, rest) = limbs.as_chunks::<4>();
    let count = |limbs: &[usize]| sum_bytes(limbs.iter().map(|&limb| flags(limb)).sum());
    let edges = head.iter().chain(tail).filter(|&&byte| byte != 0).count();
    chunks.iter().map(|chunk| count(chunk)).sum::<usize>() + count(rest) + edges
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use revm::context::transaction::AccessListItem;
    use revm::primitives::hardfork::SpecId;
    use revm::primitives::{B256, Bytes};

    use super::*;

    #[test]
    fn agrees_with_revm_on_every_fork() {
        let mut rng = fastrand::Rng::with_seed(1);
        for spec in (0..=SpecId::OSAKA as u8).filter_map(SpecId::try_from_u8) {
            let cfg = CfgEnv::new_with_spec(spec);
            for len in 0..100 {
                let bytes: Vec<u8> = (0..len + 7).map(|_| [0, 0x80, rng.u8(..)][rng.usize(..3)]).collect();
                let item =
                    AccessListItem { storage_keys: [B256::ZERO].repeat(len % 3), ..Default::default() };
                let tx = TxEnv {
                    tx_type: rng.u8(..3),
                    kind: rng.bool().then(Default::default).into(),
                    data: Bytes::from(bytes).slice(len % 8..),
                    access_list: alloc::vec![item].into(),
                    ..Default::default()
                };
                assert_eq!(of_valid(&tx, &cfg), Some(cfg.gas_params.initial_tx_gas_for_tx(&tx, None)));
                assert_eq!(of_valid(&TxEnv { gas_limit: 20_999, ..tx }, &cfg), None);
            }
        }
    }
}
