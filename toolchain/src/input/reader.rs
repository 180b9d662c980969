//! Goes through files and directories, keeps the contracts that were chosen, and passes over the rest.

use std::{collections::BTreeSet, path::Path, slice};

use alloy_primitives::Bytes;
use evm2llvm_lower::MAX_CODE_SIZE;

use super::{
    Input, Inputs, Several,
    contents::{Candidate, Contents, has_extension},
    contracts::ambiguous,
    expand, raw, undeployed,
};
use crate::{Error, Fork, distinct_code};

const EXTENSIONS: [&str; 4] = ["hex", "bin", "bin-runtime", "json"];

pub(super) struct Reader<'a> {
    chosen: &'a [String],
    several: Several,
    pub inputs: Inputs,
    /// Of all the contracts seen, chosen or not.
    pub names: BTreeSet<String>,
}

impl<'a> Reader<'a> {
    pub fn new(chosen: &'a [String], several: Several) -> Self {
        Self { chosen, several, inputs: Inputs::default(), names: BTreeSet::new() }
    }

    pub fn add_path(&mut self, path: &Path) -> Result<(), Error> {
        if path.is_dir() { self.add_directory(path) } else { self.add_file(path) }
    }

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
