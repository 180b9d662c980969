//! Lowers lifted EVM bytecode to RISC-V through LLVM.
//!
//! `opcodes` gives each opcode's meaning once. `contract` uses it for compiled code, where the operands are
//! SSA values with facts, and `support` for the interpreter, where they are stack slots with none. A guest
//! links the objects of its contracts, one [`support_object`] and one [`dispatch_table`].

mod backend;
mod contract;
mod emit;
mod legality;
mod opcodes;
mod options;
mod support;
mod table;

use emit::Emitter;
use evm2llvm_frontend::Settings;
pub use evm2llvm_frontend::code::equivalent_fork;
use evm2llvm_frontend::ir::{BrokenIr, Dot, Program};
pub use evm2llvm_frontend::passes::PASSES;
pub use evm2llvm_frontend::{Fork, Guide, Shape, UnknownFork, disassemble, family};
use evm2llvm_runtime::abi::CONTRACT_STACK_BOUND;
use inkwell::context::Context;
pub use options::{Emit, Extension, OptLevel, Options, Target, UnknownName};
pub use table::Dispatch;

/// Longer bytecode is refused. Ethereum's own limit is far lower.
pub const MAX_CODE_SIZE: usize = 1 << 20;

/// Changes whenever the compiler's output may.
pub const FINGERPRINT: &str = env!("EVM2LLVM_FINGERPRINT");

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the bytecode is {0} bytes long, and the limit is {MAX_CODE_SIZE}")]
    TooLong(usize),
    #[error("unknown pass {0:?}; the passes are {list}", list = PASSES.join(", "))]
    UnknownPass(String),
    #[error("compiler bug: {0}")]
    BrokenIr(#[from] BrokenIr),
    #[error("compiler bug: LLVM reports: {0}")]
    Llvm(String),
    #[error("compiler bug: {0}")]
    Illegal(#[from] legality::Illegal),
}

impl Error {
    /// Whether the user can put it right, as opposed to its being a fault of the compiler's.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::TooLong(_) | Self::UnknownPass(_))
    }
}

#[derive(Clone, Debug)]
pub struct Compiled {
    /// One for each kind that was asked for.
    pub outputs: Vec<Vec<u8>>,
    /// Some code was left to the interpreter for want of budget.
    pub over_budget: bool,
}

/// Compiles one contract's deployed code.
///
/// ```
/// use evm2llvm_lower::{Emit, Options, compile};
///
/// // PUSH1 1 PUSH0 SSTORE
/// let compiled = compile(&[0x60, 0x01, 0x5f, 0x55], &Options::default(), &[Emit::Object])?;
/// assert!(compiled.outputs[0].starts_with(b"\x7fELF"));
/// # Ok::<(), evm2llvm_lower::Error>(())
/// ```
pub fn compile(code: &[u8], options: &Options, kinds: &[Emit]) -> Result<Compiled, Error> {
    compile_guided(code, &Guide::default(), options, kinds)
}

/// As [`compile`], for the hot paths or the family that `guide` gives. No guide can make the result wrong.
pub fn compile_guided(
    code: &[u8],
    guide: &Guide,
    options: &Options,
    kinds: &[Emit],
) -> Result<Compiled, Error> {
    if code.len() > MAX_CODE_SIZE {
        return Err(Error::TooLong(code.len()));
    }
    if let Some(unknown) = options
        .disabled_passes
        .iter()
        .chain(options.stop_after.iter().filter(|name| *name != "lift"))
        .find(|name| !PASSES.contains(&name.as_str()))
    {
        return Err(Error::UnknownPass(unknown.clone()));
    }
    let mut settings = Settings { guide: guide.clone(), ..options.settings() };
    loop {
        let program = evm2llvm_frontend::translate(code, &settings)?;
        match emit_all(code, guide, &program, options, kinds)? {
            Some(outputs) => return Ok(Compiled { outputs, over_budget: program.over_budget }),
            None => settings.max_weight /= 6,
        }
    }
}

/// `None` if the code would take LLVM too long, or needs more native stack than the runtime gives a contract.
fn emit_all(
    code: &[u8],
    guide: &Guide,
    program: &Program,
    options: &Options,
    kinds: &[Emit],
) -> Result<Option<Vec<Vec<u8>>>, Error> {
    let context = Context::create();
    let name = contract::symbol(&evm2llvm_frontend::code::hash(code));
    let emitter = Emitter::new(&context, &name, options);
    if kinds.iter().any(|kind| !matches!(kind, Emit::Ir | Emit::Cfg | Emit::Listing)) {
        contract::lower(&emitter, program, &name);
        guide.shape.iter().for_each(|shape| table::define_pattern(&emitter, code, shape));
    }
    if emitter.is_too_tangled() {
        return Ok(None);
    }
    let module = emitter.finish();
    let unoptimized =
        kinds.contains(&Emit::LlvmIrUnoptimized).then(|| module.print_to_string().to_bytes().to_vec());
    let module = backend::Optimized::new(module, options)?;
    let mut outputs = Vec::new();
    for kind in kinds {
        outputs.push(match kind {
            Emit::Ir => program.to_string().into_bytes(),
            Emit::Cfg => Dot(program).to_string().into_bytes(),
            Emit::Listing => disassemble::listing(code).into_bytes(),
            Emit::LlvmIrUnoptimized => unoptimized.clone().unwrap_or_default(),
            Emit::LlvmIr => module.text(),
            Emit::LlvmBitcode => module.bitcode(),
            Emit::Object | Emit::Assembly => match module.machine_code(*kind == Emit::Assembly)? {
                code if code.stack_bytes > CONTRACT_STACK_BOUND => return Ok(None),
                code => code.bytes,
            },
        });
    }
    Ok(Some(outputs))
}

fn object(name: &str, options: &Options, fill: impl FnOnce(&Emitter<'_>)) -> Result<Vec<u8>, Error> {
    let options = options.for_support();
    let context = Context::create();
    let emitter = Emitter::new(&context, name, &options);
    fill(&emitter);
    Ok(backend::Optimized::new(emitter.finish(), &options)?.machine_code(false)?.bytes)
}

/// The object with the interpreter and the routines that contracts share.
pub fn support_object(options: &Options) -> Result<Vec<u8>, Error> {
    object("evm2llvm_support", options, support::define)
}

/// The object with the table that leads from code to these contracts.
pub fn dispatch_table(contracts: &[Dispatch], options: &Options) -> Result<Vec<u8>, Error> {
    object("evm2llvm_table", options, |emitter| table::define(emitter, contracts))
}
