//! The opcodes that read a value of the frame, the transaction or the block.

use std::mem::offset_of;

use evm2llvm_frontend::opcode::*;
use evm2llvm_runtime::Environment;

use crate::emit::{Emitter, Int, field};

impl<'ctx> Emitter<'ctx> {
    /// The low `bits` of the value, or all of it that is not zero.
    pub(super) fn environment(&self, opcode: u8, bits: u32) -> Int<'ctx> {
        let offset = match opcode {
            GAS => return self.gas(),
            MSIZE => return self.get(field!(memory.size)),
            CALLDATASIZE => return self.get(field!(input.len)),
            RETURNDATASIZE => return self.get(field!(return_data.len)),
            CODESIZE => return self.get(field!(code.len)),
            ADDRESS => return self.load_bits(self.frame(field!(address)), bits),
            CALLER => return self.load_bits(self.frame(field!(caller)), bits),
            CALLVALUE => return self.load_bits(self.frame(field!(value)), bits),
            ORIGIN => offset_of!(Environment, origin),
            GASPRICE => offset_of!(Environment, gas_price),
            COINBASE => offset_of!(Environment, coinbase),
            TIMESTAMP => offset_of!(Environment, timestamp),
            NUMBER => offset_of!(Environment, number),
            DIFFICULTY => offset_of!(Environment, randomness),
            GASLIMIT => offset_of!(Environment, gas_limit),
            CHAINID => offset_of!(Environment, chain_id),
            BASEFEE => offset_of!(Environment, base_fee),
            BLOBBASEFEE => offset_of!(Environment, blob_base_fee),
            SLOTNUM => offset_of!(Environment, slot_number),
            _ => unreachable!("{} has no meaning here", name(opcode)),
        };
        self.load_bits(self.offset(self.get_pointer(field!(environment)), offset as i64), bits)
    }
}
