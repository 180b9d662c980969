//! The ways in which EVM compilers write a switch.

use crate::assembler::repeat;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    DenseChain,
    SparseChain,
    /// solc's dispatcher.
    BinarySplit,
    VyperChain,
    /// A table in the code's data leads from a remainder to a short chain.
    VyperBuckets,
    TableInCode,
    TableInData,
    PackedTargets,
    PackedOffsets,
}

/// Goes by the top of the stack, which it keeps, to `{name}_{index}:` or `{name}_default:`.
///
/// The default must come before the cases, and the first word of memory must be zero.
pub struct Switch {
    pub dispatch: String,
    /// Belongs after all code, where it hides no JUMPDEST.
    pub data: String,
    /// The value that picks each case.
    pub keys: Vec<u32>,
}

impl Form {
    pub const ALL: [Self; 9] = [
        Self::DenseChain,
        Self::SparseChain,
        Self::BinarySplit,
        Self::VyperChain,
        Self::VyperBuckets,
        Self::TableInCode,
        Self::TableInData,
        Self::PackedTargets,
        Self::PackedOffsets,
    ];

    pub fn is_sparse(self) -> bool {
        matches!(self, Self::SparseChain | Self::BinarySplit | Self::VyperChain | Self::VyperBuckets)
    }

    pub fn is_packed(self) -> bool {
        matches!(self, Self::PackedTargets | Self::PackedOffsets)
    }

    pub fn uses_shifts(self) -> bool {
        self.is_packed() || self == Self::VyperBuckets
    }

    pub fn max_cases(self) -> usize {
        if self.is_packed() { 16 } else { 256 }
    }

    pub fn write(self, name: &str, count: usize) -> Switch {
        let key = |index: u32| if self.is_sparse() { selector(index) } else { index };
        let mut keys: Vec<u32> = (0..count as u32).map(key).collect();
        keys.sort_unstable();
        let cases: Vec<Case> = keys.iter().copied().enumerate().collect();
        let bounded = |bound: usize| format!("{bound} DUP2 LT ISZERO @{name}_default JUMPI");
        let fetch = format!("@{name}_table ADD 2 SWAP1 30 CODECOPY 0 MLOAD JUMP");
        let unpack = |suffix: &str| {
            let fields = repeat(count, |index| format!("&{name}_{}{suffix}", count - 1 - index));
            format!("{} #{:02x} {fields} DUP2 4 SHL SHR 0xffff AND", bounded(16), 0x5f + 2 * count)
        };
        let mut data = String::new();
        let dispatch = match self {
            Self::DenseChain | Self::SparseChain => chain(name, &cases),
            Self::BinarySplit => split(name, &cases),
            Self::VyperChain => vyper_chain(name, &cases),
            Self::VyperBuckets => {
                let buckets = count.div_ceil(2) | 1;
                data = format!("{name}_table= {}", repeat(buckets, |index| format!("&{name}_bucket{index}")));
                let bucket = |index| {
                    let within = cases.iter().copied().filter(|&(_, key)| key as usize % buckets == index);
                    format!("{name}_bucket{index}: {}", vyper_chain(name, &within.collect::<Vec<_>>()))
                };
                format!("{buckets} DUP2 MOD 1 SHL {fetch} {}", repeat(buckets, bucket))
            }
            Self::TableInCode => {
                let entries = repeat(count, |index| format!("JUMPDEST @{name}_{index} JUMP"));
                format!("{} DUP1 5 MUL @{name}_table ADD JUMP {name}_table= {entries}", bounded(count))
            }
            Self::TableInData => {
                data = format!("{name}_table= {}", repeat(count, |index| format!("&{name}_{index}")));
                format!("{} DUP1 2 MUL {fetch}", bounded(count))
            }
            Self::PackedTargets => {
                format!("{} DUP1 @{name}_go JUMPI POP @{name}_default JUMP {name}_go: JUMP", unpack(""))
            }
            Self::PackedOffsets => {
                format!("{} @{name}_default ADD JUMP", unpack(&format!("-{name}_default")))
            }
        };
        Switch { dispatch, data, keys }
    }
}

/// An index and its key.
type Case = (usize, u32);

fn selector(index: u32) -> u32 {
    u32::from_be_bytes(std::array::from_fn(|byte| revm::primitives::keccak256(index.to_be_bytes())[byte]))
}

fn chain(name: &str, cases: &[Case]) -> String {
    let test = |(index, key): Case| format!("DUP1 {key} EQ @{name}_{index} JUMPI");
    format!("{} @{name}_default JUMP", repeat(cases.len(), |position| test(cases[position])))
}

fn vyper_chain(name: &str, cases: &[Case]) -> String {
    let test = |(index, key): Case| {
        format!("{key} DUP2 XOR @{name}_not{index} JUMPI @{name}_{index} JUMP {name}_not{index}:")
    };
    format!("{} @{name}_default JUMP", repeat(cases.len(), |position| test(cases[position])))
}

fn split(name: &str, cases: &[Case]) -> String {
    if cases.len() <= 4 {
        return chain(name, cases);
    }
    let (low, high) = cases.split_at(cases.len() / 2);
    let (index, pivot) = high[0];
    let below = format!("{name}_below{index}");
    format!("DUP1 {pivot} GT @{below} JUMPI {} {below}: {}", split(name, high), split(name, low))
}

/// A whole program that switches on the first word of calldata, and returns the index of the case, or
/// `count` for the default. With it come the keys.
pub fn switch_program(form: Form, count: usize) -> (String, Vec<u32>) {
    let Switch { dispatch, data, keys } = form.write("case", count);
    let cases = repeat(count, |index| format!("case_{index}: {index} @end JUMP"));
    let end = "end: 0 MSTORE 32 0 RETURN";
    (format!("0 CALLDATALOAD {dispatch} case_default: {count} @end JUMP {cases} {end} {data}"), keys)
}
