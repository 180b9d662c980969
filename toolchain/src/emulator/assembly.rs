//! Prints a guest's instructions as linked.

use ckb_vm::{
    instructions::{extract_opcode, instruction_opcode_name, tagged::TaggedInstruction},
    registers::REGISTER_ABI_NAMES as NAMES,
};

use super::{Image, cpu};

impl Image {
    /// The instruction at `address`. A jump's target is an address, or a name if it starts a function.
    pub fn assembly(&self, address: u64) -> Option<String> {
        let decode = if self.is_64_bit { cpu::decode::<u64> } else { cpu::decode::<u32> };
        let instruction = decode(self.word_at(address)?, self.has_extensions)?;
        // ckb-vm has several versions of some instructions, as in `LD_VERSION1`.
        let name = instruction_opcode_name(extract_opcode(instruction)).split('_').next()?.to_lowercase();
        let target = |offset: i32| {
            let target = address.wrapping_add_signed(offset.into());
            let function = self.function_at(target).filter(|function| function.address == target);
            function.map_or_else(|| format!("{target:x}"), |function| function.name.clone())
        };
        let operands = match TaggedInstruction::try_from(instruction).ok()? {
            TaggedInstruction::Rtype(i) => {
                format!("{}, {}, {}", NAMES[i.rd()], NAMES[i.rs1()], NAMES[i.rs2()])
            }
            TaggedInstruction::Itype(i) if name.starts_with(['l', 'j']) => {
                format!("{}, {}({})", NAMES[i.rd()], i.immediate_s(), NAMES[i.rs1()])
            }
            TaggedInstruction::Itype(i) => {
                format!("{}, {}, {}", NAMES[i.rd()], NAMES[i.rs1()], i.immediate_s())
            }
            TaggedInstruction::Stype(i) if name.starts_with('b') => {
                format!("{}, {}, {}", NAMES[i.rs1()], NAMES[i.rs2()], target(i.immediate_s()))
            }
            TaggedInstruction::Stype(i) => {
                format!("{}, {}({})", NAMES[i.rs2()], i.immediate_s(), NAMES[i.rs1()])
            }
            TaggedInstruction::Utype(i) if name == "jal" => {
                format!("{}, {}", NAMES[i.rd()], target(i.immediate_s()))
            }
            TaggedInstruction::Utype(i) => format!("{}, {:#x}", NAMES[i.rd()], i.immediate_u() >> 12),
            _ => return None,
        };
        Some(format!("{name:<6} {operands}"))
    }
}
