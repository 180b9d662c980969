//! Tells a block's fork from its header.

use alloy_primitives::U64;
use revm::primitives::hardfork::SpecId;
use serde_json::Value;

use crate::Fork;

/// Osaka added no field to the header. This is when it began on mainnet.
const OSAKA_TIMESTAMP: u64 = 1_764_798_551;

/// The field that each fork added, latest first.
const NEW_FIELDS: [(&str, SpecId); 5] = [
    ("slotNumber", SpecId::AMSTERDAM),
    ("requestsHash", SpecId::PRAGUE),
    ("excessBlobGas", SpecId::CANCUN),
    ("withdrawalsRoot", SpecId::SHANGHAI),
    ("baseFeePerGas", SpecId::LONDON),
];

/// The first mainnet block of each fork before London, latest first.
const FIRST_BLOCKS: [(u64, SpecId); 7] = [
    (12_244_000, SpecId::BERLIN),
    (9_069_000, SpecId::ISTANBUL),
    (7_280_000, SpecId::PETERSBURG),
    (4_370_000, SpecId::BYZANTIUM),
    (2_675_000, SpecId::SPURIOUS_DRAGON),
    (2_463_000, SpecId::TANGERINE),
    (1_150_000, SpecId::HOMESTEAD),
];

pub(super) fn of(block: &Value) -> Fork {
    let number =
        |field: &str| block[field].as_str().and_then(|hex| hex.parse().ok()).map_or(0, |n: U64| n.to());
    Fork(match NEW_FIELDS.iter().find(|(field, _)| !block[field].is_null()) {
        Some((_, SpecId::PRAGUE)) if number("timestamp") >= OSAKA_TIMESTAMP => SpecId::OSAKA,
        Some((_, SpecId::LONDON)) if block["difficulty"] == "0x0" => SpecId::MERGE,
        Some(&(_, spec)) => spec,
        None => {
            let latest = FIRST_BLOCKS.iter().find(|&&(first, _)| number("number") >= first);
            latest.map_or(SpecId::FRONTIER, |&(_, spec)| spec)
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_header_gives_the_fork() {
        let name = |block| of(&block).to_string();
        assert_eq!(name(json!({"number": "0x42ae4f"})), "SpuriousDragon");
        assert_eq!(name(json!({"number": "0x42ae50"})), "Byzantium");
        assert_eq!(name(json!({"baseFeePerGas": "0x7", "difficulty": "0x2"})), "London");
        assert_eq!(name(json!({"baseFeePerGas": "0x7", "difficulty": "0x0"})), "Paris");
        assert_eq!(name(json!({"requestsHash": "0x", "timestamp": "0x6930b056"})), "Prague");
        assert_eq!(name(json!({"requestsHash": "0x", "timestamp": "0x6930b057"})), "Osaka");
    }
}
