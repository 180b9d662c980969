//! The record from which anyone can build an archive again, and so check the guest that links it.

use std::{
    collections::BTreeMap,
    fmt::Display,
    path::{Path, PathBuf},
    str::FromStr,
};

use alloy_primitives::{B256, Bytes, keccak256};
use evm2llvm_lower::FINGERPRINT;
use serde::{Deserialize, Serialize};

use crate::{
    Cache, Contract, Error, Guidance, OptLevel, Options, Toolchain, files, input::read_versioned_json,
};

const VERSION: u32 = 1;
const EXTENSION: &str = "lock";

/// Holds no path, time or order of inputs, so that it is as reproducible as the archive.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lock {
    version: u32,
    compiler: Compiler,
    options: LockedOptions,
    /// What selected the contracts, if the user did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<LockedProfile>,
    /// The Keccak-256 of the archive.
    pub archive: B256,
    /// By code hash.
    pub contracts: BTreeMap<B256, LockedContract>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Compiler {
    evm2llvm: String,
    /// Tells apart builds of one version from different sources.
    fingerprint: String,
    llvm: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct LockedProfile {
    /// The Keccak-256 of the file.
    hash: B256,
    /// In bytes.
    size_budget: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LockedContract {
    /// The Keccak-256 of its object.
    pub object: B256,
    /// Left out where the profile holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Bytes>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LockedOptions {
    target: String,
    target_features: Vec<String>,
    fork: String,
    opt_level: String,
    checked: bool,
    trace: bool,
    debug_lines: bool,
    disabled_passes: Vec<String>,
    stop_after: Option<String>,
}

impl Lock {
    pub fn new(archive: &[u8], contracts: &[Contract], options: &Options) -> Result<Self, Error> {
        let lock = |Contract { hash, code, object, .. }: &Contract| {
            Ok((*hash, LockedContract { object: hash_file(object)?, code: Some(code.clone()) }))
        };
        Ok(Self {
            version: VERSION,
            compiler: Compiler::current(),
            options: options.into(),
            profile: None,
            archive: keccak256(archive),
            contracts: contracts.iter().map(lock).collect::<Result<_, Error>>()?,
        })
    }

    /// Notes that a profile chose all the contracts but those with the `required` codes.
    pub fn record_profile(
        &mut self,
        profile: &Path,
        size_budget: Option<u64>,
        required: &[Bytes],
    ) -> Result<(), Error> {
        self.profile = Some(LockedProfile { hash: hash_file(profile)?, size_budget });
        for contract in self.contracts.values_mut() {
            contract.code.take_if(|code| !required.contains(code));
        }
        Ok(())
    }

    /// The paths of an archive and of its lock file, given either.
    pub fn paths(either: &Path) -> (PathBuf, PathBuf) {
        if either.extension().is_some_and(|extension| extension == EXTENSION) {
            (either.with_extension(""), either.to_owned())
        } else {
            (either.to_owned(), Self::path_beside(either))
        }
    }

    pub fn path_beside(archive: &Path) -> PathBuf {
        archive.with_added_extension(EXTENSION)
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        read_versioned_json(path, "lock file", VERSION)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("hashes are string keys") + "\n"
    }

    /// Builds the archive again without the cache, and lists what came out otherwise. `path` names the
    /// lock file in errors. `profile` is needed if one chose the contracts.
    pub fn verify(
        &self,
        toolchain: &Toolchain,
        path: &Path,
        profile: Option<&Path>,
    ) -> Result<Vec<String>, Error> {
        let options = self.options.parse(path)?;
        let scratch = files::scratch_directory()?;
        let toolchain = Toolchain { cache: Cache::at(scratch.path())?, ..toolchain.clone() };
        let codes = Vec::from_iter(self.contracts.values().filter_map(|contract| contract.code.clone()));
        let guidance = match (&self.profile, profile) {
            (None, None) => None,
            (None, Some(_)) => {
                return Err(Error::input(path, "was made without a profile: leave out --profile"));
            }
            (Some(locked), Some(profile)) if hash_file(profile)? == locked.hash => {
                Some(Guidance { profile, size_budget: locked.size_budget })
            }
            (Some(LockedProfile { hash, .. }), _) => {
                let problem = format!(
                    "was made from the profile whose Keccak-256 is {hash}: give that one with --profile"
                );
                return Err(Error::input(path, problem));
            }
        };
        let rebuilt = toolchain.build_archive(&codes, guidance, &options)?.lock;

        let mut differences = Vec::new();
        for (hash, locked) in &self.contracts {
            if locked.code.as_ref().is_some_and(|code| keccak256(code) != *hash) {
                differences.push(format!("the code listed under {hash} has another hash"));
            } else if rebuilt.contracts.get(hash).is_none_or(|rebuilt| rebuilt.object != locked.object) {
                differences.push(format!("the code with hash {hash} compiles to another object"));
            }
        }
        if rebuilt.archive != self.archive {
            differences
                .push(format!("the rebuilt archive has hash {}, not {}", rebuilt.archive, self.archive));
        }
        if !differences.is_empty() && rebuilt.compiler != self.compiler {
            differences.push(format!("it was built by {}, and this is {}", self.compiler, rebuilt.compiler));
        }
        Ok(differences)
    }
}

/// Its Keccak-256.
pub fn hash_file(path: &Path) -> Result<B256, Error> {
    files::read(path).map(keccak256)
}

impl Compiler {
    fn current() -> Self {
        let (major, minor, patch) = inkwell::support::get_llvm_version();
        Self {
            evm2llvm: env!("CARGO_PKG_VERSION").to_owned(),
            fingerprint: FINGERPRINT.to_owned(),
            llvm: format!("{major}.{minor}.{patch}"),
        }
    }
}

impl Display for Compiler {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "evm2llvm {} ({}) with LLVM {}", self.evm2llvm, self.fingerprint, self.llvm)
    }
}

impl From<&Options> for LockedOptions {
    fn from(options: &Options) -> Self {
        // Without `..`, so that no new option can go unrecorded.
        let Options {
            target,
            extensions,
            fork,
            opt_level,
            checked,
            trace,
            debug_lines,
            disabled_passes,
            stop_after,
        } = options.clone();
        let opt_level = match opt_level {
            OptLevel::O0 => "0",
            OptLevel::O1 => "1",
            OptLevel::O2 => "2",
            OptLevel::Os => "s",
        };
        Self {
            target: target.to_string(),
            target_features: extensions.iter().map(ToString::to_string).collect(),
            fork: fork.to_string(),
            opt_level: opt_level.to_owned(),
            checked,
            trace,
            debug_lines,
            disabled_passes,
            stop_after,
        }
    }
}

impl LockedOptions {
    fn parse(&self, path: &Path) -> Result<Options, Error> {
        fn field<T: FromStr<Err: Display>>(text: &str, path: &Path) -> Result<T, Error> {
            text.parse().map_err(|error| Error::input(path, format!("\"options\": {error}")))
        }
        Ok(Options {
            target: field(&self.target, path)?,
            extensions: self
                .target_features
                .iter()
                .map(|name| field(name, path))
                .collect::<Result<_, _>>()?,
            fork: field(&self.fork, path)?,
            opt_level: field(&self.opt_level, path)?,
            checked: self.checked,
            trace: self.trace,
            debug_lines: self.debug_lines,
            disabled_passes: self.disabled_passes.clone(),
            stop_after: self.stop_after.clone(),
        })
    }
}
