use std::{
    io,
    path::{Path, PathBuf},
};

use alloy_primitives::B256;

use crate::Fault;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `place` is a file, with a line and column where they are known.
    #[error("{place}: {problem}")]
    Input { place: String, problem: String },
    #[error("{}: {error}", path.display())]
    File { path: PathBuf, error: io::Error },
    #[error("cannot compile the code with hash {hash}: {error}")]
    Contract { hash: B256, error: evm2llvm_lower::Error },
    #[error(transparent)]
    Compiler(#[from] evm2llvm_lower::Error),
    /// Something is missing from the machine. The message names the remedy.
    #[error("{0}")]
    Setup(String),
    #[error("{tool} failed:\n{output}")]
    Tool { tool: &'static str, output: String },
    #[error("unreadable guest ELF: {0}")]
    Elf(String),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl Error {
    /// Whether the user, rather than evm2llvm, can put it right.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Input { .. } | Self::File { .. } | Self::Setup(_) => true,
            Self::Contract { error, .. } | Self::Compiler(error) => error.is_bad_input(),
            Self::Tool { .. } | Self::Elf(_) | Self::Fault(_) => false,
        }
    }

    pub fn input(path: &Path, problem: impl ToString) -> Self {
        Self::Input { place: path.display().to_string(), problem: problem.to_string() }
    }

    /// A fault in one of the command's options.
    pub fn option(name: &str, problem: impl ToString) -> Self {
        Self::input(Path::new(name), problem)
    }

    /// For `map_err`: names the file in an I/O error.
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::File { path: path.to_owned(), error }
    }
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Elf(error.to_string())
    }
}

impl From<gimli::Error> for Error {
    fn from(error: gimli::Error) -> Self {
        Self::Elf(error.to_string())
    }
}
