//! Finds out whether precompiles have a dynamic lookup, which alloy-evm tells only to the next lookup.

use alloc::borrow::Cow;
use alloc::sync::Arc;
use core::mem;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use alloy_evm::precompiles::PrecompilesMap;
use revm::primitives::Address;

/// Leaves the map answering as it did.
#[cold]
pub fn has_lookup(precompiles: &mut PrecompilesMap) -> bool {
    let answer = Arc::new(AtomicBool::new(true));
    let report = Arc::clone(&answer);
    precompiles.map_precompile_lookup(move |address, previous| {
        report.store(previous.is_some(), Relaxed);
        previous?.lookup(address)
    });
    precompiles.get(&Address::repeat_byte(0xff));
    let has_lookup = answer.load(Relaxed);
    if !has_lookup {
        // Only a new map is rid of the probe, which the next check would take for the guest's own.
        let probed = mem::replace(precompiles, PrecompilesMap::new(Cow::Owned(Default::default())));
        precompiles.extend_precompiles(probed.into_dyn_precompiles().into_precompiles());
    }
    has_lookup
}

#[cfg(test)]
mod tests {
    use revm::handler::EthPrecompiles;
    use revm::primitives::hardfork::SpecId;

    use super::*;

    #[test]
    fn only_the_guests_own_lookup_is_found() {
        let mut precompiles = PrecompilesMap::from(EthPrecompiles::new(SpecId::CANCUN));
        assert!(!has_lookup(&mut precompiles) && !has_lookup(&mut precompiles));
        assert_eq!(precompiles.addresses().count(), 10);
        precompiles.set_precompile_lookup(|_: &Address| None);
        assert!(has_lookup(&mut precompiles));
    }
}
