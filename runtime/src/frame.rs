//! The state of one call frame, laid out alike on every target.

use alloc::boxed::Box;
use core::mem::{MaybeUninit, offset_of};
use core::ptr;

use crate::abi::STACK_LIMIT;
use crate::{Data, HashCache, Memory, U256};

/// Pads a pointer or `usize` to eight bytes, so that the compiler's own offsets hold on RV32 too.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(8))]
pub struct Slot<T>(pub T);

/// Bytecode as revm analyses it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Code {
    /// Padded with zeros so that a last PUSH is whole and execution ends in a STOP.
    pub bytes: Slot<*const u8>,
    /// The length without the padding.
    pub len: Slot<usize>,
    /// One bit per byte of code, lowest first, set for each JUMPDEST.
    pub jump_table: Slot<*const u8>,
}

impl Code {
    pub const EMPTY: Self = Self { bytes: Slot(&0), len: Slot(0), jump_table: Slot(ptr::null()) };

    #[inline]
    pub fn view(&self) -> Data {
        Data { origin: self.bytes, len: self.len, is_forward: true }
    }

    /// # Safety
    /// The bytecode must outlive the slice.
    #[inline]
    pub unsafe fn as_slice<'a>(&self) -> &'a [u8] {
        // SAFETY: `bytes` points at `len` bytes, which the caller keeps alive.
        unsafe { core::slice::from_raw_parts(self.bytes.0, self.len.0) }
    }
}

/// The values of the block and the transaction. Addresses must fit 160 bits, the two prices 128 bits,
/// and all else but `randomness` 64 bits.
#[derive(Clone, Debug, Default)]
#[repr(C)]
pub struct Environment {
    pub origin: U256,
    pub gas_price: U256,
    pub coinbase: U256,
    pub timestamp: U256,
    pub number: U256,
    /// The difficulty, or from Paris on the beacon chain's randomness.
    pub randomness: U256,
    pub gas_limit: U256,
    pub chain_id: U256,
    pub base_fee: U256,
    pub blob_base_fee: U256,
    pub slot_number: U256,
}

/// How the interpreter gets back into compiled code.
#[derive(Default)]
#[repr(C)]
pub struct Loops {
    /// The address of the table of the contract's compiled loops, or zero.
    pub table: Slot<usize>,
    /// The interpreter looks in the table at a jump to here or beyond.
    pub jump_limit: Slot<usize>,
    /// Falls when a loop does too little to pay for the way in and out. Below zero, the table is dropped.
    pub credit: Slot<isize>,
}

/// One call frame. A host keeps one for each depth and uses it again and again.
#[repr(C)]
pub struct Frame {
    /// The words that a hook or helper takes; the first is also its result.
    pub operands: [U256; 4],
    /// Holds a word that was read from an unaligned place.
    pub scratch: U256,
    pub address: U256,
    pub caller: U256,
    pub value: U256,
    pub memory: Memory,
    pub input: Data,
    /// The offsets below this hold a whole word of `input` back to front.
    pub input_word_limit: Slot<usize>,
    /// The bytes of `input` in their usual order, if the host has them so too. Otherwise null.
    pub forward_input: Slot<*const u8>,
    /// How many more of those may be copied before that counts towards turning memory round.
    pub input_credit: Slot<usize>,
    pub return_data: Data,
    /// What RETURN or REVERT gave. It lies in `memory`, so it lasts until the frame is used again.
    pub output: Data,
    pub code: Code,
    pub environment: Slot<*const Environment>,
    /// The gas that the frame starts with, and then what it ended with.
    pub gas: i64,
    pub depth: Slot<usize>,
    /// The interpreter's stack. Compiled code writes to it only when it exits.
    pub stack: Slot<*mut U256>,
    /// How many EVM stack slots lie below those of the running internal function, in code that may
    /// overflow the stack; otherwise zero.
    pub stack_base: Slot<usize>,
    /// Recursive code exits to the interpreter when the native stack pointer falls below this.
    pub recursion_limit: Slot<usize>,
    /// The native stack pointer to go back to when the frame ends.
    pub host_stack: Slot<usize>,
    pub loops: Loops,
    pub(crate) hashes: Slot<*mut HashCache>,
}

const _: () = assert!(offset_of!(Frame, operands) == 0 && size_of::<Frame>() == 544);

type EvmStack = MaybeUninit<[U256; STACK_LIMIT]>;

impl Frame {
    /// `hashes` may be null. Otherwise it must be live whenever the frame runs.
    pub fn new(depth: usize, hashes: *mut HashCache) -> Self {
        let stack: Box<EvmStack> = Box::new_uninit();
        Self {
            operands: [U256::ZERO; 4],
            scratch: U256::ZERO,
            address: U256::ZERO,
            caller: U256::ZERO,
            value: U256::ZERO,
            memory: Memory::default(),
            input: Data::EMPTY,
            input_word_limit: Slot(0),
            forward_input: Slot(ptr::null()),
            input_credit: Slot(0),
            return_data: Data::EMPTY,
            output: Data::EMPTY,
            code: Code::EMPTY,
            environment: Slot(ptr::null()),
            gas: 0,
            depth: Slot(depth),
            stack: Slot(Box::into_raw(stack).cast()),
            stack_base: Slot(0),
            recursion_limit: Slot(0),
            host_stack: Slot(0),
            loops: Loops::default(),
            hashes: Slot(hashes),
        }
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        // SAFETY: `new` took the pointer from a box of this type.
        drop(unsafe { Box::from_raw(self.stack.0.cast::<EvmStack>()) });
    }
}
