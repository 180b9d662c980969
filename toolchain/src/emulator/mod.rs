//! Runs a guest on ckb-vm's RV64IM or RV32IM semantics, and counts its instructions.

mod assembly;
mod cpu;
mod handovers;
mod host;
mod image;
mod machine;
mod memory;
mod meter;

use evm2llvm_protocol::{Job, Receipt, Step};
pub use handovers::Handover;
pub use image::{Image, Role, Symbol};
pub(crate) use machine::run_all;
pub use meter::{BlockProfile, Counts, Split};
use revm::precompile::{PrecompileSpecId, Precompiles};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default)]
pub struct RunOptions {
    /// Stop a job after this many instructions, counted or not.
    pub instruction_limit: Option<u64>,
    /// Fill in [`Outcome::profile`] and [`Outcome::handovers`].
    pub profile: bool,
}

/// What a guest made of a job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub receipts: Vec<Receipt>,
    /// One for each receipt.
    pub counts: Vec<Counts>,
    /// Empty unless the code was compiled for tracing.
    pub trace: Vec<Step>,
    pub profile: Vec<BlockProfile>,
    pub handovers: Vec<Handover>,
    /// The instructions of revm's dispatch loop per opcode, which the baseline's `code` includes.
    pub dispatch_cost: u64,
}

impl Outcome {
    /// The counts of all transactions together.
    pub fn total(&self) -> Counts {
        self.counts.iter().copied().sum()
    }
}

/// A guest stopped without a result.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the guest stopped at pc {pc:#x} in {place}: {kind}")]
pub struct Fault {
    pub kind: FaultKind,
    pub pc: u64,
    /// The symbol that holds `pc`, and the one that `ra` points into.
    pub place: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    #[error("{0}")]
    Execution(String),
    #[error("{0:#010x} is not an RV-IM instruction that a zkVM runs")]
    IllegalInstruction(u32),
    #[error("jump to {0:#x}, which holds no code")]
    WildJump(u64),
    #[error("unknown ecall {0}")]
    UnknownEcall(u64),
    #[error("instruction limit reached")]
    InstructionLimit,
    #[error("exit status {status}: {message}")]
    Exit { status: u64, message: String },
    #[error("unreadable output: {0}")]
    Output(#[from] postcard::Error),
}

impl From<ckb_vm::Error> for FaultKind {
    fn from(error: ckb_vm::Error) -> Self {
        match error {
            ckb_vm::Error::External(message) => Self::Execution(message),
            other => Self::Execution(other.to_string()),
        }
    }
}

/// The bytes that a guest reads to run `job`.
pub fn guest_input(job: &Job) -> Vec<u8> {
    let mut addresses: Vec<_> = precompiles(job).addresses().collect();
    addresses.sort();
    postcard::to_allocvec(&(job, addresses)).expect("every sequence in a job has a known length")
}

fn precompiles(job: &Job) -> &'static Precompiles {
    Precompiles::new(PrecompileSpecId::from_spec_id(job.spec))
}
