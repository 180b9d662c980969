//! Finds the contracts in files of any kind, and picks those that the user means.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    slice,
};

use alloy_primitives::{Bytes, keccak256};
use evm2llvm_lower::MAX_CODE_SIZE;

use super::{
    contents::{Candidate, Contents, has_extension},
    expand, raw, undeployed,
};
use crate::{Error, Fork, distinct_code};

const EXTENSIONS: [&str; 4] = ["hex", "bin", "bin-runtime", "json"];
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
        let mut reader = Reader { chosen, several, inputs: Self::default(), names: BTreeSet::new() };
        for path in paths {
            if path.is_dir() { reader.add_directory(path)? } else { reader.add_file(path)? }
        }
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
    fn new(file: &Path, name: Option<String>, code: Bytes) -> Self {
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

    fn full_name(&self) -> String {
        self.name
            .clone()
            .unwrap_or_else(|| self.file.file_stem().unwrap_or_default().to_string_lossy().into())
    }

    fn answers_to(&self, wanted: &str) -> bool {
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

struct Reader<'a> {
    chosen: &'a [String],
    several: Several,
    inputs: Inputs,
    /// Of all the contracts seen, chosen or not.
    names: BTreeSet<String>,
}

impl Reader<'_> {
    fn add_file(&mut self, file: &Path) -> Result<(), Error> {
        match Contents::read(file)? {
            Contents::Nothing(reason) => Err(Error::input(file, reason)),
            Contents::CompilerOutput(all) if all.is_empty() => {
                Err(Error::input(file, "has no deployed code: its contracts are interfaces, or abstract"))
            }
            Contents::CompilerOutput(all)
                if all.len() > 1 && self.chosen.is_empty() && self.several == Several::Refuse =>
            {
                Err(ambiguous(file, all.into_iter().filter_map(|candidate| candidate.name)))
            }
            contents => self.add(file, contents, false),
        }
    }

    /// A build directory also holds interfaces, creation code and JSON of other kinds, which are passed over.
    fn add_directory(&mut self, directory: &Path) -> Result<(), Error> {
        let mut has_code = false;
        for file in expand(&[directory.to_owned()], &EXTENSIONS)? {
            if has_extension(&file, "bin") && file.with_extension("bin-runtime").exists() {
                continue;
            }
            match Contents::read(&file)? {
                Contents::Nothing(_) => {}
                Contents::Hex(only) if only.is_empty() => {}
                Contents::CompilerOutput(all) if all.is_empty() => {}
                contents => {
                    has_code = true;
                    self.add(&file, contents, true)?;
                }
            }
        }
        if has_code { Ok(()) } else { Err(Error::input(directory, "holds no deployed code")) }
    }

    fn add(&mut self, file: &Path, contents: Contents, is_among_others: bool) -> Result<(), Error> {
        match contents {
            Contents::Nothing(_) => Ok(()),
            Contents::Raw(code) => {
                let warning = raw::warning(&code).or_else(|| undeployed::warning(&code));
                self.offer(Input::new(file, None, code), warning)
            }
            Contents::Hex(only) => self.add_candidate(file, only, is_among_others),
            Contents::CompilerOutput(all) => {
                let is_among_others = is_among_others || all.len() > 1;
                all.into_iter().try_for_each(|candidate| self.add_candidate(file, candidate, is_among_others))
            }
            Contents::Workload(workload) => {
                let job = workload.job;
                let runnable = BTreeSet::from_iter(distinct_code(slice::from_ref(&job)));
                let mut accounts =
                    job.accounts.iter().filter(|(_, account)| runnable.contains(&account.code));
                accounts.try_for_each(|(address, account)| {
                    let input = Input::new(file, Some(format!("{address:#x}")), account.code.clone());
                    // Its code is on chain already, and so needs no warning.
                    self.offer(Input { fork: Some(Fork(job.spec)), ..input }, None)
                })
            }
        }
    }

    fn add_candidate(
        &mut self,
        file: &Path,
        candidate: Candidate,
        is_among_others: bool,
    ) -> Result<(), Error> {
        let Candidate { name, code, is_unlinked } = candidate;
        match code {
            Ok(code) => {
                let warning = undeployed::warning(&code);
                self.offer(Input::new(file, name, code), warning)
            }
            // A fault in code that was not chosen does not matter.
            Err(_) if !self.is_wanted(&Input::new(file, name, Bytes::new())) => Ok(()),
            Err(error) if is_unlinked && is_among_others && self.chosen.is_empty() => {
                self.inputs.warnings.push(format!("{error}. It is left out"));
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    fn is_wanted(&mut self, input: &Input) -> bool {
        self.names.insert(input.full_name());
        self.chosen.is_empty() || self.chosen.iter().any(|name| input.answers_to(name))
    }

    fn offer(&mut self, input: Input, warning: Option<String>) -> Result<(), Error> {
        if !self.is_wanted(&input) {
            return Ok(());
        }
        if input.code.len() > MAX_CODE_SIZE {
            let problem = format!("{} bytes of code is over the limit of {MAX_CODE_SIZE}", input.code.len());
            return Err(Error::Input { place: input.place(), problem });
        }
        self.inputs.warnings.extend(warning.map(|warning| format!("{}: {warning}", input.place())));
        self.inputs.contracts.push(input);
        Ok(())
    }
}

fn ambiguous(file: &Path, names: impl IntoIterator<Item = String>) -> Error {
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
