//! Profiles: which code past blocks ran, and along which paths. They are tied to no fork.
//!
//! Merging is associative until a profile reaches its size limit, so blocks can be profiled anywhere and in
//! any order.

mod record;
mod select;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use alloy_primitives::{B256, Bytes, keccak256};
use evm2llvm_lower::family;
use rayon::prelude::*;
pub use select::{Chosen, Forecast, Selection};
use serde::{Deserialize, Serialize};

use crate::{Error, files, toolchain::in_thread_pool, workload::Workload, write_atomically};

/// Starts the file. A version byte follows, and then the profile in postcard's encoding.
const MAGIC: &[u8; 16] = b"evm2llvm profile";
const VERSION: u8 = 1;

/// Beyond this much code, the least useful is forgotten. No size budget has room for it all.
const MAX_CODE_BYTES: usize = 128 << 20;
/// Members beyond this many are recognised by their bytes, as new ones are.
const MAX_MEMBERS: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub blocks: u64,
    /// All that the blocks ran, with creation code and code that was forgotten.
    pub opcodes: u64,
    families: BTreeMap<B256, Family>,
}

/// The use of all code that has one [`family::key`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Family {
    /// The member with the lowest hash.
    code: Bytes,
    members: BTreeSet<B256>,
    /// The PUSH instructions in which members differ.
    varying: BTreeSet<u32>,
    blocks: u64,
    opcodes: u64,
    /// The most opcodes in any one block.
    peak_opcodes: u64,
    /// The starts of the basic blocks that ran.
    hot: BTreeSet<u32>,
    /// For each MLOAD and CALLDATALOAD, what it gave.
    loads: BTreeMap<u32, Load>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Load {
    count: u64,
    most_bits: u16,
}

impl Family {
    /// Adds the use of another member, in the same block or in others.
    fn merge(&mut self, other: Self, is_same_block: bool) {
        self.varying.extend(family::differences(&self.code, &other.code).into_iter().chain(other.varying));
        if other.members.first() < self.members.first() {
            self.code = other.code;
        }
        self.members = self.members.union(&other.members).copied().take(MAX_MEMBERS).collect();
        self.opcodes = self.opcodes.saturating_add(other.opcodes);
        if is_same_block {
            self.peak_opcodes = self.opcodes;
        } else {
            self.blocks = self.blocks.saturating_add(other.blocks);
            self.peak_opcodes = self.peak_opcodes.max(other.peak_opcodes);
        }
        self.hot.extend(other.hot);
        for (pc, load) in other.loads {
            let own = self.loads.entry(pc).or_default();
            *own = Load {
                count: own.count.saturating_add(load.count),
                most_bits: own.most_bits.max(load.most_bits),
            };
        }
    }

    /// The opcodes to expect in as many blocks again. The best block is mostly left out, since one that
    /// stands alone seldom comes back.
    fn expected_opcodes(&self) -> u64 {
        const MOST_FROM_ONE_BLOCK: u64 = 20_000;
        self.opcodes.saturating_sub(self.peak_opcodes) + self.peak_opcodes.min(MOST_FROM_ONE_BLOCK) / 5
    }
}

impl Profile {
    /// The profile of these workloads and profiles together.
    pub fn of_files(paths: &[PathBuf]) -> Result<Self, Error> {
        let of_file = |path: &PathBuf| {
            let mut start = [0; MAGIC.len()];
            let is_profile = fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
                && start == *MAGIC;
            if is_profile { Self::read(path) } else { Ok(Self::of_job(&Workload::read(path, None)?.job)) }
        };
        in_thread_pool(|| {
            paths.par_iter().map(of_file).try_reduce(Self::default, |all, one| Ok(all.merged(one)))
        })
    }

    pub fn merged(mut self, other: Self) -> Self {
        self.blocks = self.blocks.saturating_add(other.blocks);
        self.opcodes = self.opcodes.saturating_add(other.opcodes);
        other.families.into_iter().for_each(|(key, family)| self.add(key, family, false));
        if self.code_bytes() > MAX_CODE_BYTES {
            let mut families: Vec<_> = std::mem::take(&mut self.families).into_iter().collect();
            families.sort_by_key(|(_, family)| {
                Reverse(family.expected_opcodes().saturating_mul(1024) / family.code.len() as u64)
            });
            let mut room = MAX_CODE_BYTES * 3 / 4;
            self.families = families
                .into_iter()
                .take_while(|(_, family)| {
                    room.checked_sub(family.code.len()).map(|left| room = left).is_some()
                })
                .collect();
        }
        self
    }

    fn add(&mut self, key: B256, family: Family, is_same_block: bool) {
        match self.families.get_mut(&key) {
            Some(known) => known.merge(family, is_same_block),
            None => _ = self.families.insert(key, family),
        }
    }

    pub fn families(&self) -> usize {
        self.families.len()
    }

    pub fn code_bytes(&self) -> usize {
        self.families.values().map(|family| family.code.len()).sum()
    }

    /// The file's contents: the header, the profile, and the Keccak-256 of both.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes =
            postcard::to_extend(self, [&MAGIC[..], &[VERSION]].concat()).expect("a profile encodes");
        bytes.extend(keccak256(&bytes));
        bytes
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        write_atomically(path, &self.to_bytes())
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = files::read(path)?;
        let body = match bytes.strip_prefix(MAGIC) {
            Some([VERSION, body @ ..]) => body,
            Some([version, ..]) => {
                return Err(Error::input(
                    path,
                    format!("this profile has version {version}, which needs a newer evm2llvm"),
                ));
            }
            _ => {
                return Err(Error::input(
                    path,
                    "this is not a profile; make one with `evm2llvm profile`".to_owned(),
                ));
            }
        };
        // Members are dispatched by their hashes alone, so a damaged file must not be believed.
        let is_whole = bytes.split_last_chunk::<32>().is_some_and(|(rest, sum)| keccak256(rest) == sum);
        postcard::from_bytes(body)
            .ok()
            .filter(|_| is_whole)
            .ok_or_else(|| Error::input(path, "this profile is damaged or cut short".to_owned()))
    }
}
