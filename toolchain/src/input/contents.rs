//! Tells what kind of file an input is.

use std::path::Path;

use alloy_primitives::Bytes;
use serde_json::Value;

use super::{artifact, decode, hex, parse_json, read, solc_text};
use crate::{Error, workload::Workload};

const SOURCE_CODE: &str = "is source code, and evm2llvm takes bytecode. Give it the output of `solc --bin-runtime`, \
                           `vyper -f bytecode_runtime`, Foundry or Hardhat";

/// A contract in a file. A fault in its code matters only if it is picked.
pub(super) struct Candidate {
    pub name: Option<String>,
    pub code: Result<Bytes, Error>,
    pub is_unlinked: bool,
}

impl Candidate {
    pub fn is_empty(&self) -> bool {
        self.code.as_ref().is_ok_and(|code| code.is_empty())
    }
}

pub(super) enum Contents {
    /// Bytes that are no text.
    Raw(Bytes),
    Hex(Candidate),
    CompilerOutput(Vec<Candidate>),
    Workload(Box<Workload>),
    /// JSON without code, and the reason.
    Nothing(String),
}

impl Contents {
    pub fn read(file: &Path) -> Result<Self, Error> {
        let bytes = read(file)?;
        let (text, is_malformed) = decode(&bytes);
        let text = without_solcjs_notice(&text);
        if has_extension(file, "sol") || has_extension(file, "vy") {
            Err(Error::input(file, SOURCE_CODE))
        } else if has_extension(file, "json") || !is_malformed && text.trim_start().starts_with('{') {
            Self::from_json(text, file)
        } else if is_malformed {
            Ok(Self::Raw(bytes.into()))
        } else if solc_text::is_listing(text) {
            Ok(Self::compiler_output(solc_text::contracts(text, file)?))
        } else {
            let code = hex::parse_hex(text, &file.display().to_string());
            Ok(Self::Hex(Candidate { name: None, code, is_unlinked: hex::is_unlinked(text) }))
        }
    }

    fn from_json(text: &str, file: &Path) -> Result<Self, Error> {
        let json: Value = parse_json(text, file, "JSON file")?;
        if json.get("pre").is_some() {
            // Parsed again from the text, so that errors have lines.
            return Ok(Self::Workload(Workload::parse(text, file)?.into()));
        }
        Ok(match artifact::contracts(&json, file) {
            none if none.is_empty() => Self::Nothing(artifact::explain_absence(&json)),
            candidates => Self::compiler_output(candidates),
        })
    }

    fn compiler_output(mut candidates: Vec<Candidate>) -> Self {
        candidates.retain(|candidate| !candidate.is_empty());
        Self::CompilerOutput(candidates)
    }
}

/// `solcjs --standard-json` prints a line about SMT solvers first. Its end stays, to keep lines' numbers.
fn without_solcjs_notice(text: &str) -> &str {
    text.strip_prefix(">>> ").and_then(|rest| Some(&rest[rest.find('\n')?..])).unwrap_or(text)
}

pub(super) fn has_extension(file: &Path, wanted: &str) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
