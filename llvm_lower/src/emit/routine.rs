//! Shared routines that use so few registers that calling one costs no spills.
//!
//! Each is defined with every other register reserved, and called through inline assembly that names the
//! ones that it may change.

use evm2llvm_runtime::abi::MEMORY_REGISTER;

use inkwell::values::FunctionValue;

use super::{Emitter, Int, Registers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    /// Grows memory over the word at an offset, and returns the address of that word or of an aligned copy.
    Load,
    /// As `Load`, for calldata.
    LoadInput,
    /// Grows memory over the word at an offset, and stores the limbs that follow.
    Store,
    /// As `Store`, for a word of one limb.
    StoreLimb,
    /// Grows memory over an offset and a length.
    Expand,
    /// Returns the address of the word that an offset and a length in the code spell.
    LoadCode,
    /// Calls the helper of the same name, which may turn memory round.
    ConsiderTurning,
}

/// The registers in which LLVM's `fastcc` passes arguments.
const ARGUMENT_REGISTERS: [u8; 12] = [10, 11, 12, 13, 14, 15, 16, 17, 28, 29, 30, 31];
/// What a `preserve_most` function may change, so a routine that calls one may too.
const SCRATCH_REGISTERS: [u8; 3] = [6, 7, 28];

impl Routine {
    fn symbol(self) -> &'static str {
        match self {
            Self::Load => "evm2llvm.routine.load",
            Self::LoadInput => "evm2llvm.routine.load_input",
            Self::Store => "evm2llvm.routine.store",
            Self::StoreLimb => "evm2llvm.routine.store_limb",
            Self::Expand => "evm2llvm.routine.expand",
            Self::LoadCode => "evm2llvm.routine.load_code",
            Self::ConsiderTurning => "evm2llvm.routine.consider_turning",
        }
    }

    fn params(self, xlen: u32) -> usize {
        match self {
            Self::Load | Self::LoadInput => 1,
            Self::Store => 1 + 256 / xlen as usize,
            Self::StoreLimb | Self::Expand | Self::LoadCode => 2,
            Self::ConsiderTurning => 3,
        }
    }

    /// The registers that it may change, its arguments first.
    fn registers(self, xlen: u32) -> Vec<u8> {
        let spare = if xlen == 64 { 1 } else { 2 };
        let mut registers = ARGUMENT_REGISTERS[..self.params(xlen).max(2) + spare].to_vec();
        registers.extend(
            SCRATCH_REGISTERS.iter().filter(|register| !registers.contains(register)).collect::<Vec<_>>(),
        );
        registers
    }
}

impl<'ctx> Emitter<'ctx> {
    /// The function of a routine, or of the rare path that goes with it.
    pub fn routine_function(&self, routine: Routine, is_slow: bool) -> FunctionValue<'ctx> {
        let has_result = matches!(routine, Routine::Load | Routine::LoadInput | Routine::LoadCode);
        let name = format!("{}{}", routine.symbol(), if is_slow { ".slow" } else { "" });
        let function = self.declare(&name, self.signature(routine.params(self.xlen), has_result));
        function.set_call_conventions(Self::FAST);
        function
    }

    /// Starts the body of one of those, and returns its parameters.
    pub fn begin_routine(&self, routine: Routine, is_slow: bool) -> Vec<Int<'ctx>> {
        self.begin(self.routine_function(routine, is_slow), Registers::Only(&routine.registers(self.xlen)))
    }

    /// Calls a routine. The value means something only if it has a result.
    pub fn routine(&self, routine: Routine, args: &[Int<'ctx>]) -> Int<'ctx> {
        let registers = routine.registers(self.xlen);
        let (inputs, others) = registers.split_at(args.len());
        let pinned =
            self.gas_registers().iter().chain(&[MEMORY_REGISTER]).filter(|_| routine != Routine::LoadInput);
        let outputs: Vec<String> =
            inputs.iter().chain(pinned).map(|register| format!("={{x{register}}}")).collect();
        let inputs = inputs.iter().map(|register| format!("{{x{register}}}"));
        let clobbers = others.iter().chain(&[1]).map(|register| format!("~{{x{register}}}"));
        let constraints: Vec<String> =
            outputs.iter().cloned().chain(inputs).chain(clobbers).chain(["~{memory}".into()]).collect();
        let text = format!("call {}", routine.symbol());
        self.assembly(&text, &constraints.join(","), outputs.len(), args).expect("it has an output")
    }
}
