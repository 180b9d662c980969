//! Lifts EVM bytecode to SSA form and analyses it. Knows nothing of LLVM.
//!
//! [`translate`] goes from bytes to an optimised [`ir::Program`]: `flow` resolves the jumps, `lift` makes
//! the stack into values, and [`passes`] improve the result with the help of [`facts`].

pub mod code;
pub mod disassemble;
pub mod evaluate;
pub mod facts;
pub mod family;
mod flow;
mod fork;
mod guide;
pub mod ir;
mod lift;
pub mod opcode;
pub mod passes;

pub use fork::{Fork, UnknownFork};
pub use guide::{Guide, Shape};

/// How to translate a contract.
#[derive(Clone, Debug)]
pub struct Settings {
    pub fork: Fork,
    pub optimize: bool,
    /// By how much a contract may grow from copying functions into their callers.
    pub growth_percent: u64,
    /// By how much it may grow from copies of loops, by which the interpreter gets back into compiled code.
    pub loop_percent: u64,
    /// Roughly how many instructions a contract may compile to. The rest is left to the interpreter.
    pub max_weight: u64,
    /// Report the state before every opcode.
    pub trace: bool,
    /// Keep what the passes would remove, and assert that they were right. Verify the IR after each.
    pub checked: bool,
    /// Names from [`passes::PASSES`].
    pub disabled_passes: Vec<String>,
    /// The name of a pass, or `lift`, after whose first run to stop. The result is only for reading.
    pub stop_after: Option<String>,
    pub guide: Guide,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            fork: Fork::default(),
            optimize: true,
            growth_percent: 50,
            loop_percent: 5,
            max_weight: 200_000,
            trace: false,
            checked: false,
            disabled_passes: Vec::new(),
            stop_after: None,
            guide: Guide::default(),
        }
    }
}

/// Lifts and optimises any bytecode. It fails only on a fault of the compiler's own.
pub fn translate(bytes: &[u8], settings: &Settings) -> Result<ir::Program, ir::BrokenIr> {
    let code = code::Code::new(bytes, settings.fork).of_family(settings.guide.shape.as_ref());
    let mut program = lift::lift(&code, &flow::plan(&code, settings), settings);
    passes::run(&mut program, &code, settings)?;
    Ok(program)
}
