//! LLVM's optimiser and code generator, set up for a machine on which every instruction costs the same.

use std::ffi::{CStr, c_void};
use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::context::AsContextRef;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{
    self, CodeModel, FileType, InitializationConfig, RelocMode, TargetMachine, TargetTriple,
};
use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::core::{
    LLVMContextSetDiagnosticHandler, LLVMDisposeMessage, LLVMGetDiagInfoDescription, LLVMGetDiagInfoSeverity,
};
use llvm_sys::prelude::LLVMDiagnosticInfoRef;

use crate::{Error, OptLevel, Options};

const LLVM_FLAGS: &[&CStr] = &[
    c"evm2llvm",
    // Internal functions save no registers, and their callers know which ones they use.
    c"-enable-ipra",
    // There is no pipeline to schedule for, and moving instructions only adds spills.
    c"-enable-misched=false",
    c"-pre-RA-sched=source",
    // Few loops have an index that it could improve, and it is slow on wide numbers.
    c"-disable-lsr",
    // A hoisted constant skips the folds that later rewrites rely on. On RV32, LLVM 22 then makes a product by
    // a limb such as 0xffff0000 into a shift by 32, and so loses it.
    c"-disable-constant-hoisting",
];

/// The frontend has done what depends on the EVM's meaning. These only tidy up after lowering.
/// A function that has lost its last call must go: with `-enable-ipra` LLVM crashes on one.
const PIPELINE: &str = "function(early-cse,simplifycfg<no-speculate-blocks>,adce),globaldce";

fn target_machine(options: &Options) -> TargetMachine {
    static SET_UP: Once = Once::new();
    SET_UP.call_once(|| {
        targets::Target::initialize_riscv(&InitializationConfig::default());
        let flags: Vec<_> = LLVM_FLAGS.iter().map(|flag| flag.as_ptr()).collect();
        // SAFETY: the strings are static, and no other thread is using LLVM's options yet.
        unsafe {
            llvm_sys::support::LLVMParseCommandLineOptions(flags.len() as i32, flags.as_ptr(), c"".as_ptr())
        };
    });
    let triple = TargetTriple::create(&format!("{}-unknown-none-elf", options.target));
    let level =
        if options.opt_level == OptLevel::O0 { OptimizationLevel::Less } else { OptimizationLevel::Default };
    let cpu = format!("generic-rv{}", options.target.xlen());
    targets::Target::from_triple(&triple)
        .ok()
        .and_then(|target| {
            target.create_target_machine(
                &triple,
                &cpu,
                &options.features(),
                level,
                RelocMode::Static,
                CodeModel::Medium,
            )
        })
        .expect("LLVM was built with RISC-V, or this would not have linked")
}

pub struct MachineCode {
    pub bytes: Vec<u8>,
    /// The sum of all the functions' native frames.
    pub stack_bytes: usize,
}

/// A module that has been verified and optimised.
pub struct Optimized<'ctx> {
    module: Module<'ctx>,
    machine: TargetMachine,
}

fn llvm_error(message: impl ToString) -> Error {
    Error::Llvm(message.to_string())
}

impl<'ctx> Optimized<'ctx> {
    pub fn new(module: Module<'ctx>, options: &Options) -> Result<Self, Error> {
        let machine = target_machine(options);
        module.set_triple(&machine.get_triple());
        module.set_data_layout(&machine.get_target_data().get_data_layout());
        module.verify().map_err(llvm_error)?;
        if options.opt_level != OptLevel::O0 {
            module.run_passes(PIPELINE, &machine, PassBuilderOptions::create()).map_err(llvm_error)?;
        }
        Ok(Self { module, machine })
    }

    pub fn text(&self) -> Vec<u8> {
        self.module.print_to_string().to_bytes().to_vec()
    }

    pub fn bitcode(&self) -> Vec<u8> {
        without_terminator(&self.module.write_bitcode_to_memory())
    }

    pub fn machine_code(&self, as_text: bool) -> Result<MachineCode, Error> {
        // Generating code changes the module.
        let module = self.module.clone();
        let context = module.get_context().as_ctx_ref();
        let mut reports = Reports::default();
        // SAFETY: `reports` outlives the handler, which is removed again below.
        unsafe { LLVMContextSetDiagnosticHandler(context, Some(report), (&raw mut reports).cast()) };
        let buffer = self
            .machine
            .write_to_memory_buffer(&module, if as_text { FileType::Assembly } else { FileType::Object });
        // SAFETY: the context is live.
        unsafe { LLVMContextSetDiagnosticHandler(context, None, std::ptr::null_mut()) };
        if let Some(message) = reports.error {
            return Err(Error::Llvm(message));
        }
        let bytes = without_terminator(&buffer.map_err(llvm_error)?);
        if !as_text {
            crate::legality::check(&bytes, &self.machine.get_feature_string().to_string_lossy())?;
        }
        Ok(MachineCode { bytes, stack_bytes: reports.stack_bytes })
    }
}

fn without_terminator(buffer: &inkwell::memory_buffer::MemoryBuffer<'_>) -> Vec<u8> {
    // SAFETY: the buffer is live.
    let len = unsafe { llvm_sys::core::LLVMGetBufferSize(buffer.as_mut_ptr()) };
    buffer.as_slice()[..len].to_vec()
}

#[derive(Default)]
struct Reports {
    stack_bytes: usize,
    error: Option<String>,
}

/// Every function asks to be warned of any frame at all, which is how LLVM's C interface tells its size.
extern "C" fn report(info: LLVMDiagnosticInfoRef, reports: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic and the pointer that `machine_code` gave it.
    let (reports, severity, message) = unsafe {
        let description = LLVMGetDiagInfoDescription(info);
        let message = CStr::from_ptr(description).to_string_lossy().into_owned();
        LLVMDisposeMessage(description);
        (&mut *reports.cast::<Reports>(), LLVMGetDiagInfoSeverity(info), message)
    };
    let frame_size = || message.split_once("stack frame size (")?.1.split_once(')')?.0.parse::<usize>().ok();
    match frame_size() {
        Some(bytes) => reports.stack_bytes += bytes,
        None if severity == LLVMDiagnosticSeverity::LLVMDSError => reports.error = Some(message),
        None => {}
    }
}
