//! The record that describes an exit from compiled code to the interpreter.
//!
//! Compiled code passes only the limbs that it holds, as variadic arguments. The record, which is far
//! smaller than the stores would be, tells how to make the stack from them.

use alloc::vec::Vec;

use crate::arithmetic::limbs::{Limb, limbs_mut};
use crate::{Frame, U256};

/// A record's start. One tag for each slot follows, bottom first, with a constant's bytes after its tag.
#[repr(C)]
pub struct Header {
    pub pc: u32,
    /// Static gas that has yet to be charged.
    pub gas: u32,
    pub height: u16,
}

const HEADER_LEN: usize = core::mem::offset_of!(Header, height) + 2;

// A tag's low bits count limbs, or the bytes of a constant.
const COUNT: u8 = 0x3f;
const SIGNED: u8 = 0x40;
const CONSTANT: u8 = 0x80;
const IN_PLACE: u8 = 0xff;

/// Where one slot of the stack comes from.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Constant(U256),
    /// Compiled code has stored it.
    InPlace,
    /// This many arguments, least significant first, extended by zeros or by their sign.
    Limbs {
        count: u8,
        signed: bool,
    },
}

pub fn encode(pc: u32, gas: u32, slots: &[Source]) -> Vec<u8> {
    let mut record =
        [&pc.to_le_bytes()[..], &gas.to_le_bytes(), &(slots.len() as u16).to_le_bytes()].concat();
    for slot in slots {
        match *slot {
            Source::Limbs { count, signed } => record.push(count | if signed { SIGNED } else { 0 }),
            Source::InPlace => record.push(IN_PLACE),
            Source::Constant(word) => {
                record.push(CONSTANT | word.byte_len() as u8);
                record.extend(&word.as_le_slice()[..word.byte_len()]);
            }
        }
    }
    record
}

crate::export! {
    unsafe extern "C" fn evm2llvm_helper_unpack_exit(frame: &mut Frame, record: *const Header, mut limbs: *const Limb) {
        // SAFETY: the compiler made the record and the arguments to match, for a stack within its limit.
        unsafe {
            let mut cursor = record.cast::<u8>().add(HEADER_LEN);
            for index in 0..usize::from((*record).height) {
                let slot = frame.stack.0.add(index);
                let (tag, count) = (*cursor, usize::from(*cursor & COUNT));
                cursor = cursor.add(1);
                if tag == IN_PLACE {
                    continue;
                }
                let is_negative = tag & SIGNED != 0 && (*limbs.add(count - 1) as isize) < 0;
                slot.write(if is_negative { U256::MAX } else { U256::ZERO });
                // Volatile, since these loops are too short to be worth the `memcpy` that they would become.
                if tag & CONSTANT != 0 {
                    (0..count).for_each(|byte| slot.cast::<u8>().add(byte).write_volatile(*cursor.add(byte)));
                    cursor = cursor.add(count);
                } else {
                    let out = limbs_mut(&mut *slot).as_mut_ptr();
                    (0..count).for_each(|limb| out.add(limb).write_volatile(*limbs.add(limb)));
                    limbs = limbs.add(count);
                }
            }
        }
    }
}
