//! An assembler for words separated by spaces.
//!
//! | Word | Meaning |
//! |---|---|
//! | `ADD` | the opcode |
//! | `7`, `0xff` | the shortest PUSH of the number, but never PUSH0 |
//! | `name:` | a JUMPDEST with a label |
//! | `name=` | a label alone |
//! | `@name` | PUSH2 of the label |
//! | `&name` | the label's two bytes |
//! | `#60ff` | these bytes |
//!
//! After `@` or `&`, `end-start` is the distance between two labels.

use std::{collections::HashMap, sync::LazyLock};

use revm::{
    bytecode::opcode::{JUMPDEST, OpCode, PUSH0, PUSH2},
    primitives::{Bytes, U256, hex},
};

pub fn opcode_named(name: &str) -> Option<OpCode> {
    static OPCODES: LazyLock<HashMap<&str, OpCode>> =
        LazyLock::new(|| (0..=255).filter_map(OpCode::new).map(|opcode| (opcode.as_str(), opcode)).collect());
    OPCODES.get(name).copied()
}

/// Panics on a word or a label that it does not know.
pub fn assemble(source: &str) -> Bytes {
    try_assemble(source).unwrap_or_else(|problem| panic!("{problem}"))
}

pub fn try_assemble(source: &str) -> Result<Bytes, String> {
    let (mut code, mut labels, mut references) = (Vec::new(), HashMap::new(), Vec::new());
    for word in source.split_whitespace() {
        if let Some(name) = word.strip_suffix([':', '=']) {
            if labels.insert(name, code.len() as u16).is_some() {
                return Err(format!("the label {name} is defined twice"));
            }
            code.extend(word.ends_with(':').then_some(JUMPDEST));
        } else if let Some(reference) = word.strip_prefix(['@', '&']) {
            code.extend(word.starts_with('@').then_some(PUSH2));
            references.push((code.len(), reference));
            code.extend([0, 0]);
        } else if let Some(digits) = word.strip_prefix('#') {
            code.extend(hex::decode(digits).map_err(|error| format!("{word}: {error}"))?);
        } else if let Some(opcode) = opcode_named(word) {
            code.push(opcode.get());
        } else {
            let number: U256 = word.parse().map_err(|_| format!("{word} is no opcode or number"))?;
            let length = number.byte_len().max(1);
            code.push(PUSH0 + length as u8);
            code.extend(&number.to_be_bytes::<32>()[32 - length..]);
        }
    }
    let find = |name: &str| labels.get(name).copied().ok_or_else(|| format!("no label is named {name}"));
    for (position, reference) in references {
        let value = match reference.split_once('-') {
            Some((end, start)) => find(end)?.wrapping_sub(find(start)?),
            None => find(reference)?,
        };
        code[position..position + 2].copy_from_slice(&value.to_be_bytes());
    }
    Ok(code.into())
}

/// How many bytes a word assembles to, and by how much it raises the stack.
pub fn size_and_growth(word: &str) -> (usize, isize) {
    match word.as_bytes() {
        [.., b':'] => (1, 0),
        [.., b'='] => (0, 0),
        [b'@', ..] => (3, 1),
        [b'&', ..] => (2, 0),
        [b'#', digits @ ..] => (digits.len() / 2, 0),
        _ => match opcode_named(word) {
            Some(opcode) => (1, opcode.io_diff().into()),
            None => (1 + word.parse().map_or(0, |number: U256| number.byte_len().max(1)), 1),
        },
    }
}

/// The sources that `part` gives for `0..count`, one after another.
pub fn repeat(count: usize, part: impl FnMut(usize) -> String) -> String {
    (0..count).map(part).collect::<Vec<_>>().join(" ")
}

/// Creation code that deploys `code`.
pub fn deployer(code: &[u8]) -> Bytes {
    assemble(&format!("{} DUP1 @code 0 CODECOPY 0 RETURN code= #{}", code.len(), hex::encode(code)))
}
