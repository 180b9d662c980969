//! The contracts that a user means, and the names that they go by.

use std::path::{Path, PathBuf};

use alloy_primitives::{Bytes, keccak256};

use super::reader::Reader;
use crate::{Error, Fork};

const NAMES_SHOWN: usize = 20;

/// One contract's code, and where it came from.
#[derive(Clone, Debug)]
pub struct Input {
    pub file: PathBuf,
    /// What the file calls it: `Token.sol:Token`, or an address.
    pub name: Option<String>,
    pub code: Bytes,
    /// The fork of the workload that holds it.
    pub fork: Option<Fork>,
}

/// What to do when a compiler's output holds several contracts, and none was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Several {
    TakeAll,
    Refuse,
}

#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub contracts: Vec<Input>,
    /// Each names a contract whose hash would not match on chain, and the remedy.
    pub warnings: Vec<String>,
}

impl Inputs {
    /// Reads files, directories, or `-` for standard input. Unless `chosen` is empty, only the contracts
    /// with those names, addresses or code hashes are kept.
    pub fn read(paths: &[PathBuf], chosen: &[String], several: Several) -> Result<Self, Error> {
        let mut reader = Reader::new(chosen, several);
        paths.iter().try_for_each(|path| reader.add_path(path))?;
        let Reader { inputs, names, .. } = reader;
        match chosen.iter().find(|name| !inputs.contracts.iter().any(|input| input.answers_to(name))) {
            Some(name) => Err(Error::Input {
                place: format!("--contract {name}"),
                problem: format!("no contract with code has that name. There are: {}", list(names)),
            }),
            None => Ok(inputs),
        }
    }

    pub fn codes(&self) -> Vec<Bytes> {
        self.contracts.iter().map(|input| input.code.clone()).collect()
    }

    /// The fork of the workloads among the inputs, which must agree.
    pub fn fork(&self) -> Result<Option<Fork>, Error> {
        let mut forks = self.contracts.iter().filter_map(|input| Some((input.fork?, &input.file)));
        let Some((fork, first)) = forks.next() else { return Ok(None) };
        match forks.find(|&(other, _)| other != fork) {
            Some((other, file)) => Err(Error::input(
                file,
                format!("is for {other}, but {} is for {fork}: choose with --fork", first.display()),
            )),
            None => Ok(Some(fork)),
        }
    }

    /// The one contract that was read.
    pub fn only(&self) -> Result<&Input, Error> {
        match &self.contracts[..] {
            [first, rest @ ..] if rest.iter().all(|other| other.code == first.code) => Ok(first),
            [] => Err(Error::option("INPUT", "holds no contract")),
            all => Err(ambiguous(&all[0].file, all.iter().map(Input::full_name))),
        }
    }
}

impl Input {
    pub(super) fn new(file: &Path, name: Option<String>, code: Bytes) -> Self {
        Self { file: file.to_owned(), name, code, fork: None }
    }

    /// A name for files made from it.
    pub fn stem(&self) -> String {
        let name = self.full_name();
        let last = name.rsplit([':', '/', '\\']).next().unwrap_or_default();
        match last.strip_suffix(".vy").unwrap_or(last) {
            "-" | "" => "contract".to_owned(),
            stem => stem.to_owned(),
        }
    }

    pub(super) fn full_name(&self) -> String {
        self.name
            .clone()
            .unwrap_or_else(|| self.file.file_stem().unwrap_or_default().to_string_lossy().into())
    }

    pub(super) fn answers_to(&self, wanted: &str) -> bool {
        if wanted.starts_with("0x") {
            return [self.full_name(), keccak256(&self.code).to_string()]
                .iter()
                .any(|known| known.eq_ignore_ascii_case(wanted));
        }
        let name = self.full_name();
        wanted == name || wanted == self.stem() || name.ends_with(&format!("/{wanted}"))
    }

    /// The file, and the name within it.
    pub fn place(&self) -> String {
        let name = self.name.as_ref().map(|name| format!(" ({name})"));
        format!("{}{}", self.file.display(), name.unwrap_or_default())
    }
}

pub(super) fn ambiguous(file: &Path, names: impl IntoIterator<Item = String>) -> Error {
    Error::input(file, format!("holds several contracts, so choose with --contract: {}", list(names)))
}

fn list(names: impl IntoIterator<Item = String>) -> String {
    let names = Vec::from_iter(names);
    match names.split_at_checked(NAMES_SHOWN) {
        _ if names.is_empty() => "none".to_owned(),
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
