//! Checks an object for what zkVMs reject, so that a fault of ours shows here and not in a prover.
//!
//! Only known instructions pass. That rules out compressed, atomic, floating-point and system ones, and
//! `unimp`. SP1 decodes every word of code, so data may not lie there. Vendors accelerate `memcpy` and its
//! kin, so an object may not define them.

use std::collections::BTreeMap;

use object::elf::R_RISCV_ALIGN;
use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, Section, SectionKind, SymbolKind};

const VENDOR_SYMBOLS: [&str; 5] = ["bcmp", "memcmp", "memcpy", "memmove", "memset"];

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum Illegal {
    #[error("the object cannot be read: {0}")]
    Unreadable(#[from] object::Error),
    #[error("zkVMs reject the instruction {word:#010x} at {section}+{offset:#x}")]
    Instruction { word: u32, section: String, offset: usize },
    #[error("{0} holds data, or part of an instruction")]
    DataInCode(String),
    #[error("the object defines {0}, which is the guest's to define")]
    VendorSymbol(String),
}

/// `features` is a list such as `+m,+zbb`, of the extensions to allow beyond the base set.
pub fn check(object: &[u8], features: &str) -> Result<(), Illegal> {
    let object = object::File::parse(object)?;
    let allowed: Vec<_> =
        features.split(',').filter_map(|feature| feature.strip_prefix('+')).chain(["i"]).collect();
    for symbol in object.symbols() {
        let (name, Some(section)) = (symbol.name()?, symbol.section_index()) else { continue };
        let section = object.section_by_index(section)?;
        if VENDOR_SYMBOLS.contains(&name) {
            return Err(Illegal::VendorSymbol(name.into()));
        }
        // The assembler marks the start of data with `$d`.
        if section.kind() == SectionKind::Text
            && (symbol.kind() == SymbolKind::Data || name.starts_with("$d"))
        {
            return Err(Illegal::DataInCode(section.name()?.into()));
        }
    }
    let mut code = object.sections().filter(|section| section.kind() == SectionKind::Text);
    code.try_for_each(|section| check_instructions(&section, &allowed, object.is_64()))
}

fn check_instructions(section: &Section<'_, '_>, allowed: &[&str], is_64: bool) -> Result<(), Illegal> {
    // The linker replaces padding, which LLVM starts with a compressed NOP on any target.
    let mut padding: BTreeMap<u64, i64> = section
        .relocations()
        .filter(|(_, relocation)| relocation.flags() == RelocationFlags::Elf { r_type: R_RISCV_ALIGN })
        .map(|(offset, relocation)| (offset, relocation.addend()))
        .collect();
    let (code, mut offset) = (section.data()?, 0);
    while offset < code.len() {
        if let Some(len) = padding.remove(&(offset as u64)) {
            offset += len as usize;
            continue;
        }
        let Some(word) = code[offset..].first_chunk().copied().map(u32::from_le_bytes) else {
            return Err(Illegal::DataInCode(section.name()?.into()));
        };
        if !extensions_with(word, is_64).iter().any(|extension| allowed.contains(extension)) {
            return Err(Illegal::Instruction { word, section: section.name()?.into(), offset });
        }
        offset += 4;
    }
    Ok(())
}

/// The integer extensions that have this instruction.
fn extensions_with(word: u32, is_64: bool) -> &'static [&'static str] {
    const LOAD: u32 = 0x03;
    const OP_IMM: u32 = 0x13;
    const AUIPC: u32 = 0x17;
    const OP_IMM_32: u32 = 0x1b;
    const STORE: u32 = 0x23;
    const OP: u32 = 0x33;
    const LUI: u32 = 0x37;
    const OP_32: u32 = 0x3b;
    const BRANCH: u32 = 0x63;
    const JALR: u32 = 0x67;
    const JAL: u32 = 0x6f;

    let (opcode, funct3, rs2, mut funct7) = (word & 0x7f, word >> 12 & 7, word >> 20 & 31, word >> 25);
    if is_64 && opcode == OP_IMM {
        // This bit belongs to the amount of a shift.
        funct7 &= !1;
    } else if !is_64 && matches!((opcode, funct3), (OP_32 | OP_IMM_32, _) | (LOAD, 3 | 6) | (STORE, 3)) {
        return &[];
    }
    match (opcode, funct3, funct7) {
        (LUI | AUIPC | JAL, ..) | (JALR, 0, _) | (BRANCH, 0 | 1 | 4..=7, _) => &["i"],
        (LOAD, 0..=6, _) | (STORE, 0..=3, _) => &["i"],
        (OP_IMM, 0 | 2..=4 | 6 | 7, _) | (OP_IMM_32, 0, _) => &["i"],
        (OP_IMM | OP_IMM_32, 1 | 5, 0) | (OP_IMM | OP_IMM_32, 5, 0x20) => &["i"],
        (OP, _, 0) | (OP_32, 0 | 1 | 5, 0) | (OP | OP_32, 0 | 5, 0x20) => &["i"],
        (OP, 0..=3, 1) | (OP_32, 0, 1) => &["m", "zmmul"],
        (OP | OP_32, 4..=7, 1) => &["m"],
        (OP | OP_32, 2 | 4 | 6, 0x10) | (OP_32, 0, 0x04) | (OP_IMM_32, 1, 0x04 | 0x05) => &["zba", "b"],
        (OP, 4 | 6 | 7, 0x20) | (OP | OP_32, 1 | 5, 0x30) | (OP_IMM | OP_IMM_32, 5, 0x30) => {
            &["zbb", "zbkb", "b"]
        }
        (OP_IMM, 5, 0x34) if rs2 == 0x18 => &["zbb", "zbkb", "b"],
        (OP | OP_32, 4, 0x04) if rs2 == 0 && is_64 == (opcode == OP_32) => &["zbb", "zbkb", "b"],
        (OP, 4..=7, 0x05) | (OP_IMM | OP_IMM_32, 1, 0x30) | (OP_IMM, 5, 0x14) => &["zbb", "b"],
        (OP, 4 | 7, 0x04) | (OP_32, 4, 0x04) | (OP_IMM, 5, 0x34) | (OP_IMM, 1 | 5, 0x04) => &["zbkb"],
        (OP | OP_IMM, 1, 0x14 | 0x24 | 0x34) | (OP | OP_IMM, 5, 0x24) => &["zbs", "b"],
        (OP, 1..=3, 0x05) => &["zbc"],
        (OP, 5 | 7, 0x07) => &["zicond"],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use inkwell::OptimizationLevel;
    use inkwell::context::Context;
    use inkwell::targets::{CodeModel, FileType, InitializationConfig, RelocMode, Target, TargetTriple};

    use super::*;

    /// Checks what LLVM assembles for RV64 with every extension.
    fn checked(assembly: &str, features: &str) -> Result<(), Illegal> {
        static SET_UP: std::sync::Once = std::sync::Once::new();
        SET_UP.call_once(|| Target::initialize_riscv(&InitializationConfig::default()));
        let (context, triple) = (Context::create(), TargetTriple::create("riscv64-unknown-none-elf"));
        let module = context.create_module("test");
        module.set_triple(&triple);
        module.set_inline_assembly(&format!(".option arch, rv64g_zba_zbb_zbs_zbkb_zicond\n{assembly}"));
        let target = Target::from_triple(&triple).unwrap();
        let machine = target.create_target_machine(
            &triple,
            "",
            "",
            OptimizationLevel::None,
            RelocMode::Static,
            CodeModel::Medium,
        );
        check(
            machine.unwrap().write_to_memory_buffer(&module, FileType::Object).unwrap().as_slice(),
            features,
        )
    }

    #[test]
    fn instructions_that_zkvms_reject_are_found() {
        let compressed = ".option rvc; c.nop; c.nop";
        let others = ["amoadd.w a0, a1, (a2)", "fadd.d f0, f1, f2", "flw f0, 0(a0)", "csrr a0, cycle"];
        for assembly in others.into_iter().chain([compressed, "fence", "ebreak", "ecall", "unimp"]) {
            let found = checked(&format!("ret; {assembly}"), "+m,+zbb");
            assert!(matches!(found, Err(Illegal::Instruction { offset: 4, .. })), "{assembly}: {found:?}");
        }
    }

    #[test]
    fn an_extension_passes_only_if_allowed() {
        for (feature, instructions) in [
            ("+m", "mulhu a0, a1, a2; divuw a0, a1, a2"),
            ("+zba", "sh3add a0, a1, a2; add.uw a0, a1, a2; slli.uw a0, a1, 40"),
            (
                "+zbb",
                "rev8 a0, a1; clz a0, a1; andn a0, a1, a2; rori a0, a1, 40; zext.h a0, a1; maxu a0, a1, a2",
            ),
            ("+zbs", "bseti a0, a1, 63; bext a0, a1, a2"),
            ("+zbkb", "packh a0, a1, a2; brev8 a0, a1; rev8 a0, a1"),
            ("+zicond", "czero.eqz a0, a1, a2"),
        ] {
            for instruction in instructions.split(';') {
                assert_eq!(checked(instruction, feature), Ok(()), "{instruction}");
                assert!(checked(instruction, "+relax").is_err(), "{instruction}");
            }
        }
    }

    #[test]
    fn data_in_code_is_found_even_if_it_looks_like_an_instruction() {
        assert_eq!(checked("ret; .word 0x13", ""), Err(Illegal::DataInCode(".text".into())));
        assert_eq!(checked("ret; .section .rodata; .word 0", ""), Ok(()));
    }

    #[test]
    fn memcpy_may_be_called_but_not_defined() {
        assert_eq!(checked("call memcpy", ""), Ok(()));
        assert_eq!(checked(".weak memcpy; memcpy: ret", ""), Err(Illegal::VendorSymbol("memcpy".into())));
    }
}
