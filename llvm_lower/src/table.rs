//! The [`Program`] that a guest looks its contracts up in.

use std::collections::{BTreeMap, BTreeSet};

use evm2llvm_frontend::Shape;
use evm2llvm_frontend::code::hash;
use evm2llvm_runtime::abi::PROGRAM_SYMBOL;
use evm2llvm_runtime::{Pattern, Program};
use inkwell::module::Linkage;
use inkwell::values::{BasicValueEnum, PointerValue, StructValue};

use crate::emit::Emitter;
use crate::{contract, support};

/// How a guest finds a compiled contract.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dispatch {
    /// Of the code that was compiled.
    pub hash: [u8; 32],
    /// If it was compiled for a family: the length of its code, and the hashes of the other known members,
    /// which then need not be compared.
    pub family: Option<(usize, Vec<[u8; 32]>)>,
}

fn pattern_symbol(hash: &[u8; 32]) -> String {
    contract::symbol(hash) + ".pattern"
}

/// Adds to a family's object what the runtime compares new code with.
pub fn define_pattern(emitter: &Emitter<'_>, code: &[u8], shape: &Shape) {
    let bytes = emitter.context.const_string(&Pattern::encode(&shape.fixed_ranges(code), code), false);
    emitter.constant_data(&pattern_symbol(&hash(code)), bytes.into(), 8).set_linkage(Linkage::External);
}

pub fn define<'ctx>(emitter: &Emitter<'ctx>, contracts: &[Dispatch]) {
    let context = emitter.context;
    let entry = |name: &str| {
        emitter.declare(name, context.void_type().fn_type(&[], false)).as_global_value().as_pointer_value()
    };
    let number = |value: u32| BasicValueEnum::from(context.i32_type().const_int(value.into(), false));
    let slot = |pointer: PointerValue<'ctx>| -> BasicValueEnum<'ctx> {
        let padding = (emitter.xlen == 32).then(|| number(0));
        context.const_struct(&[pointer.into()].into_iter().chain(padding).collect::<Vec<_>>(), false).into()
    };
    let row = |hash: &[u8; 32], entry: PointerValue<'ctx>| -> StructValue<'ctx> {
        context.const_struct(&[context.const_string(hash, false).into(), slot(entry)], false)
    };

    // Sorted, so that the order of the inputs does not show in the output.
    let mut hashes: BTreeMap<&[u8; 32], &[u8; 32]> = BTreeMap::new();
    let mut families = BTreeSet::new();
    for Dispatch { hash, family } in contracts.iter().collect::<BTreeSet<_>>() {
        let members = family.iter().flat_map(|(_, members)| members);
        members.for_each(|member| _ = hashes.entry(member).or_insert(hash));
        hashes.insert(hash, hash);
        families.extend(family.as_ref().map(|&(len, _)| (len, hash)));
    }
    let row_mask = (2 * hashes.len() + 1).next_power_of_two() as u32 - 1;
    let empty = row(&[0; 32], emitter.pointer_type().const_null());
    let mut rows = vec![empty; row_mask as usize + 1];
    for (hash, compiled) in hashes {
        let limbs = std::array::from_fn(|index| u64::from_le_bytes(hash.as_chunks().0[index]));
        let mut index = Program::first_row(&limbs, row_mask);
        while rows[index as usize] != empty {
            index = (index + 1) & row_mask;
        }
        rows[index as usize] = row(hash, entry(&contract::symbol(compiled)));
    }

    let rows =
        emitter.constant_data("rows", empty.get_type().const_array(&rows).into(), 8).as_pointer_value();
    let size = |value: usize| BasicValueEnum::from(context.i64_type().const_int(value as u64, false));
    let family = |&(len, hash): &(usize, &[u8; 32])| {
        let pattern =
            emitter.module.add_global(context.i8_type(), None, &pattern_symbol(hash)).as_pointer_value();
        context.const_struct(&[size(len), slot(pattern), slot(entry(&contract::symbol(hash)))], false).into()
    };
    let family_rows: Vec<BasicValueEnum<'ctx>> = families.iter().map(family).collect();
    let family_table = emitter
        .constant_data("families", context.const_struct(&family_rows, false).into(), 8)
        .as_pointer_value();
    let fields = [
        number(emitter.options.fork.0 as u32),
        number(row_mask),
        slot(rows),
        slot(entry(support::INTERPRETER_ENTRY)),
        slot(family_table),
        size(families.len()),
    ];
    let program = emitter.constant_data(PROGRAM_SYMBOL, context.const_struct(&fields, false).into(), 8);
    program.set_linkage(Linkage::External);
}
