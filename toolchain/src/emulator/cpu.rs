//! The state that ckb-vm's instructions act on.

use ckb_vm::{
    CoreMachine, Error, ISA_IMC, Instruction, Register,
    ckb_vm_definitions::instructions::{OP_EBREAK, OP_FENCE, OP_FENCEI},
    instructions::{b, extract_opcode, i, m},
    machine::VERSION2,
};

use super::memory::Memory;

pub struct Cpu<R> {
    /// ckb-vm's register indices are bytes, so at this length no access needs a bounds check.
    pub registers: [R; 256],
    pub pc: R,
    pub next_pc: R,
    pub memory: Memory<R>,
}

impl<R: Register> Cpu<R> {
    pub fn new(memory: Memory<R>) -> Self {
        Self { registers: std::array::from_fn(|_| R::zero()), pc: R::zero(), next_pc: R::zero(), memory }
    }

    pub fn register(&self, index: usize) -> u64 {
        self.registers[index].to_u64()
    }
}

/// Decodes the part of RV-IM that every zkVM runs, and perhaps Zba, Zbb and Zbs.
pub fn decode<R: Register>(bits: u32, has_extensions: bool) -> Option<Instruction> {
    i::factory::<R>(bits, VERSION2)
        .or_else(|| m::factory::<R>(bits, VERSION2))
        .or_else(|| b::factory::<R>(bits, VERSION2).filter(|_| has_extensions))
        .filter(|&instruction| ![OP_EBREAK, OP_FENCE, OP_FENCEI].contains(&extract_opcode(instruction)))
}

impl<R: Register> CoreMachine for Cpu<R> {
    type REG = R;
    type MEM = Memory<R>;

    #[inline(always)]
    fn pc(&self) -> &R {
        &self.pc
    }

    #[inline(always)]
    fn update_pc(&mut self, pc: R) {
        self.next_pc = pc;
    }

    #[inline(always)]
    fn commit_pc(&mut self) {
        self.pc = self.next_pc.clone();
    }

    #[inline(always)]
    fn memory(&self) -> &Memory<R> {
        &self.memory
    }

    #[inline(always)]
    fn memory_mut(&mut self) -> &mut Memory<R> {
        &mut self.memory
    }

    #[inline(always)]
    fn registers(&self) -> &[R] {
        &self.registers
    }

    #[inline(always)]
    fn set_register(&mut self, index: usize, value: R) {
        self.registers[index] = value;
    }

    #[inline(always)]
    fn version(&self) -> u32 {
        VERSION2
    }

    #[inline(always)]
    fn isa(&self) -> u8 {
        ISA_IMC
    }
}

impl<R: Register> ckb_vm::Machine for Cpu<R> {
    /// Leaves the call to the run loop, which then needs no test for it on its fast path.
    fn ecall(&mut self) -> Result<(), Error> {
        Err(Error::Yield)
    }

    fn ebreak(&mut self) -> Result<(), Error> {
        Err(Error::InvalidOp(OP_EBREAK))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_zkvms_run_is_decoded() {
        let (mul, ld) = (0x02b5_0533, 0x0005_3503);
        assert!(decode::<u64>(mul, false).is_some() && decode::<u64>(ld, false).is_some());
        assert!(decode::<u32>(mul, false).is_some() && decode::<u32>(ld, false).is_none());
        let sh1add = 0x2052_a2b3;
        assert!(decode::<u64>(sh1add, true).is_some());
        let (ebreak, fence, unimp, amoadd, compressed) =
            (0x0010_0073, 0x0ff0_000f, 0xc000_1073, 0x00b5_252f, 0x0505_0505);
        for bits in [ebreak, fence, unimp, amoadd, compressed, sh1add, 0] {
            assert_eq!(decode::<u64>(bits, false), None, "{bits:#x}");
        }
    }
}
