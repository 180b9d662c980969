//! What `--emit` can ask for.

use clap::ValueEnum;
use evm2llvm::Emit;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Kind {
    /// An ELF object for each contract
    Obj,
    /// One archive of all contracts, the interpreter and the dispatch table, with a lock file beside it
    Lib,
    /// LLVM IR as text
    LlvmIr,
    /// The same before LLVM optimises it
    LlvmIrUnoptimized,
    /// LLVM bitcode
    LlvmBc,
    /// RISC-V assembly
    Asm,
    /// evm2llvm's own IR
    Ir,
    /// The control-flow graph, for Graphviz
    Cfg,
    /// The EVM listing that -g refers to
    Listing,
}

impl Kind {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Obj => "o",
            Self::Lib => "a",
            Self::LlvmIr => "ll",
            Self::LlvmBc => "bc",
            Self::Asm => "s",
            Self::Ir => "ir",
            Self::Cfg => "dot",
            Self::LlvmIrUnoptimized => "unoptimized.ll",
            Self::Listing => "evm",
        }
    }

    pub fn is_binary(self) -> bool {
        matches!(self, Self::Obj | Self::Lib | Self::LlvmBc)
    }

    /// `None` for the kinds that are made of cached objects.
    pub fn uncached(self) -> Option<Emit> {
        match self {
            Self::Obj | Self::Lib => None,
            Self::LlvmIr => Some(Emit::LlvmIr),
            Self::LlvmBc => Some(Emit::LlvmBitcode),
            Self::Asm => Some(Emit::Assembly),
            Self::Ir => Some(Emit::Ir),
            Self::Cfg => Some(Emit::Cfg),
            Self::LlvmIrUnoptimized => Some(Emit::LlvmIrUnoptimized),
            Self::Listing => Some(Emit::Listing),
        }
    }
}
