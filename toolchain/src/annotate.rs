//! Turns the line tables of LLVM IR and assembly into comments that give each pc and opcode.

use evm2llvm_lower::disassemble::mnemonic_at;

use crate::{Emit, llvm_lines::Pcs};

pub(crate) fn has_comments(kind: Emit) -> bool {
    matches!(kind, Emit::Assembly | Emit::LlvmIr | Emit::LlvmIrUnoptimized)
}

/// `output` with a comment wherever the pc changes.
pub(crate) fn annotate(output: &[u8], kind: Emit, code: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(output);
    let (pcs, mut last, mut annotated) = (Pcs::new(&text), None, String::new());
    for line in text.lines() {
        let (marker, pc) = match kind {
            Emit::Assembly => ("\t#", pc_of_directive(line)),
            _ => ("  ;", pcs.of(line).map(|(_, pc)| pc)),
        };
        if let Some(pc) = pc.filter(|&pc| last.replace(pc) != Some(pc)) {
            annotated += &format!("{marker} {pc:#06x} {}\n", mnemonic_at(code, pc));
        }
        annotated.extend([line, "\n"]);
    }
    annotated.into_bytes()
}

/// The pc in `.loc 1 3 0`.
fn pc_of_directive(line: &str) -> Option<usize> {
    line.strip_prefix("\t.loc\t")?.split(' ').nth(1)?.parse::<usize>().ok()?.checked_sub(1)
}

#[cfg(test)]
mod tests {
    use alloy_primitives::bytes;

    use crate::{Emit, Options, Toolchain};

    #[test]
    fn text_names_each_pc_and_opcode() {
        // CALLER PUSH0 SSTORE
        let (code, kinds) = (bytes!("335f55"), [Emit::Assembly, Emit::Object, Emit::LlvmIr]);
        let outputs =
            Toolchain::new().unwrap().emit(&[code], &Options::default(), &kinds).unwrap().remove(0).outputs;
        assert!(String::from_utf8_lossy(&outputs[0]).contains("# 0x0002 SSTORE\n"));
        assert!(outputs[1].starts_with(b"\x7fELF"));
        assert!(String::from_utf8_lossy(&outputs[2]).contains("; 0x0002 SSTORE\n"));
    }
}
