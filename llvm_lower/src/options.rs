//! What to compile for, and what to write.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use evm2llvm_frontend::{Fork, Settings};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Target {
    /// RV64IM.
    #[default]
    Riscv64,
    /// RV32IM.
    Riscv32,
}

impl Target {
    /// The bits in a register.
    pub const fn xlen(self) -> u32 {
        match self {
            Self::Riscv64 => 64,
            Self::Riscv32 => 32,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "riscv{}", self.xlen())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("unknown {what} {found:?}; use {expected}")]
pub struct UnknownName {
    what: &'static str,
    found: String,
    expected: &'static str,
}

impl FromStr for Target {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        match text.to_ascii_lowercase().as_str() {
            "riscv64" | "riscv64im" | "rv64" | "rv64im" => Ok(Self::Riscv64),
            "riscv32" | "riscv32im" | "rv32" | "rv32im" => Ok(Self::Riscv32),
            _ => Err(UnknownName { what: "target", found: text.into(), expected: "riscv64 or riscv32" }),
        }
    }
}

/// A bit-manipulation extension that some zkVMs have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Extension {
    Zba,
    Zbb,
    Zbs,
}

impl fmt::Display for Extension {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Extension {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        let is_named =
            |extension: &Self| extension.to_string().eq_ignore_ascii_case(text.trim_start_matches('+'));
        let unknown =
            || UnknownName { what: "target feature", found: text.into(), expected: "zba, zbb or zbs" };
        [Self::Zba, Self::Zbb, Self::Zbs].into_iter().find(is_named).ok_or_else(unknown)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OptLevel {
    /// No passes on the IR.
    O0,
    /// No guards, and only the smallest functions are copied.
    O1,
    #[default]
    O2,
    /// Only the smallest functions are copied, and LLVM favours size.
    Os,
}

impl FromStr for OptLevel {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        match text {
            "0" => Ok(Self::O0),
            "1" => Ok(Self::O1),
            "2" => Ok(Self::O2),
            "s" => Ok(Self::Os),
            _ => {
                Err(UnknownName { what: "optimisation level", found: text.into(), expected: "0, 1, 2 or s" })
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    pub target: Target,
    /// What the code may use beyond the base integer instructions and M.
    pub extensions: BTreeSet<Extension>,
    pub fork: Fork,
    pub opt_level: OptLevel,
    /// Assert at run time every fact that analysis claims.
    pub checked: bool,
    /// Call `evm2llvm_trace` before every opcode.
    pub trace: bool,
    /// Add DWARF line tables in which a line is a pc plus one. The code stays the same.
    pub debug_lines: bool,
    /// Names from [`PASSES`](crate::PASSES).
    pub disabled_passes: Vec<String>,
    /// One of those names, or `lift`: our IR is left as that pass first leaves it.
    pub stop_after: Option<String>,
}

impl Options {
    /// Only those on which the interpreter and the dispatch table depend.
    pub fn for_support(&self) -> Self {
        let Self { target, fork, trace, .. } = *self;
        Self { target, extensions: self.extensions.clone(), fork, trace, ..Self::default() }
    }

    /// The target's features, as LLVM spells them.
    pub(crate) fn features(&self) -> String {
        self.extensions
            .iter()
            .fold("+m,+relax".into(), |features, extension| format!("{features},+{extension}"))
    }

    pub(crate) fn settings(&self) -> Settings {
        let mut settings = Settings {
            fork: self.fork,
            optimize: self.opt_level != OptLevel::O0,
            trace: self.trace,
            checked: self.checked,
            disabled_passes: self.disabled_passes.clone(),
            stop_after: self.stop_after.clone(),
            ..Settings::default()
        };
        if self.opt_level != OptLevel::O2 {
            (settings.growth_percent, settings.loop_percent) = (0, 0);
        }
        if self.opt_level == OptLevel::O1 {
            settings.disabled_passes.push("speculate".into());
        }
        settings
    }
}

/// A kind of output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Emit {
    Object,
    LlvmIr,
    /// LLVM IR as it was lowered, before LLVM's passes.
    LlvmIrUnoptimized,
    LlvmBitcode,
    Assembly,
    /// Our own IR.
    Ir,
    /// Its control-flow graph, for Graphviz.
    Cfg,
    /// The opcodes, a line for each byte, which is the source that line tables refer to.
    Listing,
}
