//! The [`Program`] that a guest looks its contracts up in.

use evm2llvm_runtime::Program;
use evm2llvm_runtime::abi::PROGRAM_SYMBOL;
use inkwell::module::Linkage;
use inkwell::values::{BasicValueEnum, PointerValue, StructValue};

use crate::emit::Emitter;
use crate::{contract, support};

pub fn define<'ctx>(emitter: &Emitter<'ctx>, code_hashes: &[[u8; 32]]) {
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
    let mut hashes = code_hashes.to_vec();
    hashes.sort_unstable();
    hashes.dedup();
    let row_mask = (2 * hashes.len() + 1).next_power_of_two() as u32 - 1;
    let empty = row(&[0; 32], emitter.pointer_type().const_null());
    let mut rows = vec![empty; row_mask as usize + 1];
    for hash in &hashes {
        let limbs = std::array::from_fn(|index| u64::from_le_bytes(hash.as_chunks().0[index]));
        let mut index = Program::first_row(&limbs, row_mask);
        while rows[index as usize] != empty {
            index = (index + 1) & row_mask;
        }
        rows[index as usize] = row(hash, entry(&contract::symbol(hash)));
    }

    let rows =
        emitter.constant_data("rows", empty.get_type().const_array(&rows).into(), 8).as_pointer_value();
    let fields = [
        number(emitter.options.fork.0 as u32),
        number(row_mask),
        slot(rows),
        slot(entry(support::INTERPRETER_ENTRY)),
    ];
    let program = emitter.constant_data(PROGRAM_SYMBOL, context.const_struct(&fields, false).into(), 8);
    program.set_linkage(Linkage::External);
}
