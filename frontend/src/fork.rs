//! Ethereum's forks, by their usual names.

use std::fmt;
use std::str::FromStr;

use revm::primitives::hardfork::SpecId;

/// A fork of Ethereum. The default is the latest on mainnet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fork(pub SpecId);

/// Each fork with its name, and then other names for it and for forks that left the EVM alone.
const NAMES: [(SpecId, &[&str]); 15] = [
    (SpecId::FRONTIER, &["Frontier", "FrontierThawing"]),
    (SpecId::HOMESTEAD, &["Homestead", "DAO", "DAOFork"]),
    (SpecId::TANGERINE, &["TangerineWhistle", "Tangerine", "EIP150"]),
    (SpecId::SPURIOUS_DRAGON, &["SpuriousDragon", "Spurious", "EIP158"]),
    (SpecId::BYZANTIUM, &["Byzantium"]),
    (SpecId::PETERSBURG, &["Petersburg", "ConstantinopleFix", "StPetersburg", "Constantinople"]),
    (SpecId::ISTANBUL, &["Istanbul", "MuirGlacier"]),
    (SpecId::BERLIN, &["Berlin"]),
    (SpecId::LONDON, &["London", "ArrowGlacier", "GrayGlacier"]),
    (SpecId::MERGE, &["Paris", "Merge", "TheMerge"]),
    (SpecId::SHANGHAI, &["Shanghai", "Shapella"]),
    (SpecId::CANCUN, &["Cancun", "Dencun"]),
    (SpecId::PRAGUE, &["Prague", "Pectra"]),
    (SpecId::OSAKA, &["Osaka", "Fusaka", "BPO1", "BPO2"]),
    (SpecId::AMSTERDAM, &["Amsterdam", "Glamsterdam"]),
];

impl Fork {
    /// Every fork, oldest first.
    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.iter().map(|&(spec, _)| Self(spec))
    }

    pub fn since(self, spec: SpecId) -> bool {
        self.0.is_enabled_in(spec)
    }
}

impl Default for Fork {
    fn default() -> Self {
        Self(SpecId::OSAKA)
    }
}

impl fmt::Display for Fork {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(NAMES[self.0 as usize].1[0])
    }
}

#[derive(Debug, thiserror::Error)]
#[error("unknown fork {0:?}; the forks are {list}", list = NAMES.map(|(_, names)| names[0]).join(", "))]
pub struct UnknownFork(String);

impl FromStr for Fork {
    type Err = UnknownFork;

    fn from_str(text: &str) -> Result<Self, UnknownFork> {
        let bare = text.replace([' ', '-', '_', '.'], "");
        let found = NAMES.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(&bare)));
        found.map(|&(spec, _)| Self(spec)).ok_or_else(|| UnknownFork(text.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_its_own_names_and_the_usual_others() {
        for fork in Fork::all() {
            assert_eq!(fork.to_string().to_uppercase().parse::<Fork>().unwrap(), fork);
        }
        assert_eq!("merge".parse::<Fork>().unwrap().to_string(), "Paris");
        assert_eq!("spurious-dragon".parse::<Fork>().unwrap(), Fork(SpecId::SPURIOUS_DRAGON));
        assert!("Kyoto".parse::<Fork>().unwrap_err().to_string().contains("\"Kyoto\""));
    }
}
