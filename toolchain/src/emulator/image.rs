//! A linked guest, and what its symbols mean for counting.

use std::{collections::HashMap, ops::Range};

use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

use crate::Error;

#[derive(Debug)]
pub struct Image {
    elf: Vec<u8>,
    pub(super) is_64_bit: bool,
    /// Whether any of it was compiled for Zba, Zbb or Zbs.
    pub(super) has_extensions: bool,
    pub(super) entry: u64,
    pub(super) text: Range<u64>,
    pub(super) stack_bottom: u64,
    /// Each segment's address, and its bytes' place in `elf`.
    segments: Vec<(u64, Range<usize>)>,
    /// Sorted by address.
    functions: Vec<Symbol>,
    /// Where the interpreter starts an opcode, sorted. An address is listed once for each opcode.
    steps: Vec<u64>,
    contract_bytes: u64,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub address: u64,
    /// Demangled, and without generic arguments.
    pub name: String,
    pub role: Role,
}

/// Where several symbols share an address, the greatest role counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Counts as whatever called it.
    Helper,
    /// Entering it ends contract code.
    Hook,
    /// Rust that the host calls to do a contract's work.
    CodeFunction,
    /// Generated code that contracts share.
    Routine,
    /// The generated interpreter's code for one opcode.
    Interpreter,
    /// Part of a compiled contract.
    Contract,
    /// Stock revm's function for this opcode.
    RevmHandler(u8),
}

impl Role {
    fn of(name: &str) -> Self {
        let function = name.rsplit("::").next().unwrap_or(name);
        match name.strip_prefix("evm2llvm.") {
            Some(rest) if rest.starts_with("op.") => Self::Interpreter,
            Some(_) if contract_hash_prefix(name).is_some() => Self::Contract,
            Some(_) => Self::Routine,
            None if contract_hash_prefix(name).is_some() => Self::Contract,
            None if function.starts_with("evm2llvm_hook_") => Self::Hook,
            None if function.starts_with("evm2llvm_code_") => Self::CodeFunction,
            None => Self::Helper,
        }
    }
}

/// `<A<B> as C>::f::<D>` becomes `<A as C>::f`.
fn without_generics(name: &str) -> String {
    let (mut short, mut depth) = (String::new(), 0);
    for (index, character) in name.replace("::<", "<").replace("->", "").char_indices() {
        match character {
            '<' if index > 0 => depth += 1,
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => short.push(character),
            _ => {}
        }
    }
    short
}

fn contract_hash_prefix(name: &str) -> Option<u64> {
    let hash = name.strip_prefix("evm2llvm_contract_").or_else(|| name.strip_prefix("evm2llvm."))?;
    u64::from_str_radix(hash.get(..16)?, 16).ok()
}

impl Symbol {
    /// The mnemonic, if this is the interpreter's code for an opcode.
    pub fn interpreted_opcode(&self) -> Option<&str> {
        self.name.split('.').nth(2).filter(|_| self.role == Role::Interpreter)
    }

    /// The first eight bytes of the code hash, if this is part of a compiled contract.
    pub fn contract(&self) -> Option<u64> {
        contract_hash_prefix(&self.name)
    }
}

impl Image {
    pub fn parse(elf: Vec<u8>) -> Result<Self, Error> {
        let file = object::File::parse(&*elf)?;
        let section = |name| file.section_by_name(name).map(|s| s.address()..s.address() + s.size());
        let missing = |what| Error::Elf(format!("no {what}"));
        let mut text = section(".text").ok_or_else(|| missing(".text"))?;
        let contract_text = section(".contracts.text").unwrap_or_default();
        let contract_data = section(".contracts.rodata").unwrap_or_default();
        text.end = text.end.max(contract_text.end);

        let handlers = revm_handlers(&file)?;
        let (mut functions, mut steps) = (Vec::new(), Vec::new());
        for symbol in file.symbols().filter(|symbol| text.contains(&symbol.address())) {
            let (address, name) = (symbol.address(), symbol.name()?);
            if name.starts_with("evm2llvm.step.") {
                steps.push(address);
            } else if symbol.kind() == SymbolKind::Text || symbol.is_global() {
                let name = without_generics(&format!("{:#}", rustc_demangle::demangle(name)));
                let role =
                    handlers.get(&address).map_or_else(|| Role::of(&name), |&op| Role::RevmHandler(op));
                functions.push(Symbol { address, name, role });
            }
        }
        functions.sort_by(|a, b| a.address.cmp(&b.address).then(b.role.cmp(&a.role)));
        functions.dedup_by_key(|function| function.address);
        steps.extend(functions.iter().filter(|f| f.role == Role::Interpreter).map(|f| f.address));
        steps.sort_unstable();

        let attributes = file.section_by_name(".riscv.attributes").map_or(Ok(&[][..]), |s| s.data())?;
        let segments = file.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            (segment.address(), offset as usize..(offset + size) as usize)
        });
        Ok(Self {
            is_64_bit: file.is_64(),
            has_extensions: String::from_utf8_lossy(attributes).contains("_zb"),
            entry: file.entry(),
            stack_bottom: section(".stack").ok_or_else(|| missing(".stack"))?.start,
            segments: segments.filter(|(_, bytes)| !bytes.is_empty()).collect(),
            contract_bytes: contract_text.end - contract_text.start + contract_data.end - contract_data.start,
            text,
            functions,
            steps,
            elf,
        })
    }

    pub fn elf(&self) -> &[u8] {
        &self.elf
    }

    /// The code and read-only data of the compiled contracts, as linked.
    pub fn contract_bytes(&self) -> u64 {
        self.contract_bytes
    }

    pub fn function_at(&self, address: u64) -> Option<&Symbol> {
        let after = self.functions.partition_point(|function| function.address <= address);
        self.functions[..after].last().filter(|_| self.text.contains(&address))
    }

    /// `symbol+offset`.
    pub fn describe(&self, address: u64) -> String {
        match self.function_at(address) {
            Some(function) => format!("{}+{:#x}", function.name, address - function.address),
            None => "no function".to_owned(),
        }
    }

    pub(super) fn segments(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.segments.iter().map(|(address, bytes)| (*address, &self.elf[bytes.clone()]))
    }

    pub(crate) fn word_at(&self, address: u64) -> Option<u32> {
        let mut rests =
            self.segments().filter_map(|(start, bytes)| bytes.get(address.checked_sub(start)? as usize..));
        rests.find_map(|rest| rest.first_chunk().copied()).map(u32::from_le_bytes)
    }

    /// How many opcodes the interpreter starts by executing the instruction at `address`.
    pub(super) fn steps_at(&self, address: u64) -> usize {
        self.steps.partition_point(|&step| step <= address)
            - self.steps.partition_point(|&step| step < address)
    }

    /// The first address after `address` at which counting may change.
    pub(super) fn next_boundary(&self, address: u64) -> u64 {
        let function = self.functions.get(self.functions.partition_point(|f| f.address <= address));
        let step = self.steps.get(self.steps.partition_point(|&step| step <= address));
        function.map(|f| f.address).into_iter().chain(step.copied()).fold(self.text.end, u64::min)
    }
}

/// The opcode of each of revm's handlers, by address. Only the baseline has the table.
fn revm_handlers(file: &object::File<'_>) -> Result<HashMap<u64, u8>, Error> {
    let Some(table) = file.symbol_by_name("REVM_HANDLERS") else { return Ok(HashMap::new()) };
    let bytes = file
        .segments()
        .find_map(|segment| segment.data_range(table.address(), table.size()).ok().flatten())
        .ok_or_else(|| Error::Elf("REVM_HANDLERS has no data".to_owned()))?;
    let address = |pointer: &[u8]| pointer.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
    Ok(bytes.chunks(bytes.len() / 256).map(address).zip(0..=u8::MAX).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generic_arguments_do_not_hide_a_name() {
        assert_eq!(without_generics("a::evm2llvm_hook_log::<b::C<fn() -> d::E>>"), "a::evm2llvm_hook_log");
        assert_eq!(without_generics("<a::A<B> as C<D>>::f::<E>::{closure#0}"), "<a::A as C>::f::{closure#0}");
    }

    #[test]
    fn names_give_roles() {
        assert_eq!(Role::of(&format!("evm2llvm_contract_{}", "ab".repeat(32))), Role::Contract);
        assert_eq!(Role::of("evm2llvm.0123456789abcdef.block_7"), Role::Contract);
        assert_eq!(Role::of("evm2llvm.op.ADD"), Role::Interpreter);
        assert_eq!(Role::of("evm2llvm.routine.mul"), Role::Routine);
        assert_eq!(Role::of("evm2llvm_revm::hooks::evm2llvm_hook_sload"), Role::Hook);
        assert_eq!(Role::of("evm2llvm_code_execute"), Role::CodeFunction);
        assert_eq!(Role::of("evm2llvm_code_execute::{{closure}}"), Role::Helper);
        assert_eq!(Role::of("memcpy"), Role::Helper);
    }
}
