//! revm's prices for storage, worked out once for each kind of change.

use evm2llvm_runtime::U256;
use evm2llvm_runtime::arithmetic::{is_zero, limbs_equal};
use revm::context_interface::cfg::GasParams;
use revm::context_interface::context::SStoreResult;
use revm::primitives::hardfork::SpecId;

pub struct Price {
    pub changes: bool,
    /// Beyond the base and a cold access.
    pub gas: i64,
    pub refund: i64,
    /// Negative where it comes back.
    pub state_gas: i64,
}

pub struct StoragePrices {
    pub cold_load: i64,
    pub cold_store: i64,
    pub store_base: i64,
    /// The least gas with which an SSTORE goes on to read its slot.
    pub least_to_store: i64,
    /// By the original, present and new value. Prices depend only on which of those are zero and which
    /// are equal, so the numbers up to 3 can stand for them all.
    changes: [[[Price; 4]; 3]; 2],
}

impl StoragePrices {
    pub fn new(prices: &GasParams, spec: SpecId) -> Self {
        use core::array::from_fn;
        let is_istanbul = spec.is_enabled_in(SpecId::ISTANBUL);
        let price = |original: usize, present: usize, new: usize| {
            let change = SStoreResult {
                original_value: U256::from(original),
                present_value: U256::from(present),
                new_value: U256::from(new),
            };
            Price {
                changes: present != new,
                gas: prices.sstore_dynamic_gas(is_istanbul, &change, false) as i64,
                refund: prices.sstore_refund(is_istanbul, &change),
                state_gas: prices.sstore_state_gas(&change) as i64
                    - prices.sstore_state_gas_refill(&change) as i64,
            }
        };
        let sentry = if is_istanbul { prices.call_stipend() + 1 } else { 0 };
        Self {
            cold_load: prices.cold_storage_additional_cost() as i64,
            cold_store: prices.cold_storage_cost() as i64,
            store_base: prices.sstore_static_gas() as i64,
            least_to_store: sentry.max(prices.sstore_static_gas()) as i64,
            changes: from_fn(|original| from_fn(|present| from_fn(|new| price(original, present, new)))),
        }
    }

    #[inline(always)]
    pub fn of_change(&self, original: &U256, present: &U256, new: &U256) -> &Price {
        let same = |left: &U256, right: &U256| limbs_equal(left.as_limbs(), right.as_limbs());
        let unless_zero = |word: &U256, stand_in: usize| if is_zero(word) { 0 } else { stand_in };
        let first = unless_zero(original, 1);
        let second = if same(present, original) { first } else { unless_zero(present, 2) };
        let third = match new {
            _ if same(new, present) => second,
            _ if same(new, original) => first,
            _ => unless_zero(new, 3),
        };
        &self.changes[first][second][third]
    }
}
