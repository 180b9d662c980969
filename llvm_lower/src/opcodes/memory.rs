//! Memory, calldata and hashing.

use evm2llvm_frontend::opcode::{CALLDATACOPY, CODECOPY, MLOAD, MSTORE, MSTORE8, RETURNDATACOPY};
use evm2llvm_runtime::abi::{Helper, MEMORY_LIMIT, MEMORY_REGISTER};
use evm2llvm_runtime::{Status, U256};

use crate::emit::{Emitter, Int, Odds, Routine, Word, field};

/// CODECOPY of up to this many bytes, as from a table of jumps, is done in line.
const SHORT_COPY: u64 = 8;

impl<'ctx> Emitter<'ctx> {
    /// An offset or length as a register. One that does not fit halts.
    fn extent(&self, word: &Word<'ctx>) -> Int<'ctx> {
        // One negative limb is far beyond the limit as it is.
        if word.bits() <= self.xlen {
            return self.fit(word, self.xlen);
        }
        let (low, rest) = self.low_and_rest(word);
        // No gas pays for 2^64 bytes, but some could for 2^32.
        self.halt_if(
            self.is_nonzero(rest),
            if self.xlen == 64 { Status::OutOfGas } else { Status::MemoryLimit },
        );
        low
    }

    pub fn expand(&self, offset: &Word<'ctx>, len: &Word<'ctx>) {
        let count = self.extent(len);
        let start = if len.fact.contains(U256::ZERO) { self.saturate(offset) } else { self.extent(offset) };
        let grow = || _ = self.routine(Routine::Expand, &[start, count]);
        if len.fact.constant().is_some()
            && len.fact.is_below(MEMORY_LIMIT)
            && offset.fact.is_below(MEMORY_LIMIT)
        {
            self.when(self.below(self.get(field!(memory.size)), self.add(start, count)), Odds::Rare, grow);
        } else {
            grow();
        }
    }

    pub fn set_memory_size(&self, size: Int<'ctx>) {
        self.set(field!(memory.size), size);
        self.set(field!(memory.word_limit), self.sub(size, self.limb(31)));
    }

    /// Charges for each word of a length that memory has grown over.
    pub fn charge_words(&self, gas: u8, len: &Word<'ctx>) {
        let words = self.lshr(self.add(self.fit(len, self.xlen), self.limb(31)), self.limb(5));
        self.charge(self.mul(words, self.limb(gas.into())));
        self.check_gas();
    }

    /// MLOAD, MSTORE or MSTORE8.
    pub(super) fn access(&self, opcode: u8, args: &[Word<'ctx>], in_bounds: bool) -> Option<Int<'ctx>> {
        let offset = &args[0];
        let alignment = (1u32 << offset.fact.trailing_zeros().min(3)).min(self.limb_bytes());
        if opcode != MSTORE8 && alignment < 4 {
            return self.access_unaligned(
                if in_bounds { self.fit(offset, self.xlen) } else { self.extent(offset) },
                args.get(1),
            );
        }
        let len: i64 = if opcode == MSTORE8 { 1 } else { 32 };
        if !in_bounds {
            let start = self.extent(offset);
            let limit =
                self.get(if opcode == MSTORE8 { field!(memory.size) } else { field!(memory.word_limit) });
            let is_beyond = self.compare(inkwell::IntPredicate::UGE, start, limit);
            self.when(is_beyond, Odds::Rare, || _ = self.routine(Routine::Expand, &[start, self.limb(len)]));
        }
        let place = self.memory(self.fit(offset, self.xlen), len);
        match opcode {
            MLOAD => return Some(self.load_aligned(place, 256, alignment)),
            MSTORE => self.store_aligned(place, self.fit(&args[1], 256), alignment),
            _ => self.store(place, self.fit(&args[1], 8)),
        }
        None
    }

    /// After a helper that may have moved memory, or turned it round.
    pub fn follow_memory(&self) {
        self.write_register(MEMORY_REGISTER, self.get(field!(memory.origin)));
    }

    pub fn is_forward(&self) -> Int<'ctx> {
        self.is_nonzero(self.load_byte(self.frame(field!(memory.order.is_forward))))
    }

    /// Makes memory fit for compiled code to go on with.
    pub fn turn_back(&self) {
        self.when(self.is_forward(), Odds::Rare, || {
            self.helper(Helper::TurnBack, &[], &[]);
            self.follow_memory();
        });
    }

    /// Whether a range uses up the frame's [allowance](evm2llvm_runtime::Memory::allowance). For a length
    /// beyond a register, which is about to halt, this may say either.
    pub fn uses_up_allowance(&self, len: &Word<'ctx>) -> Int<'ctx> {
        self.compare(inkwell::IntPredicate::UGE, self.fit(len, self.xlen), self.get(field!(memory.allowance)))
    }

    fn access_unaligned(&self, offset: Int<'ctx>, stored: Option<&Word<'ctx>>) -> Option<Int<'ctx>> {
        let Some(value) = stored else {
            return Some(self.load(self.to_pointer(self.routine(Routine::Load, &[offset])), 256));
        };
        let (routine, bits) =
            if value.fits(self.xlen) { (Routine::StoreLimb, self.xlen) } else { (Routine::Store, 256) };
        self.routine(routine, &[vec![offset], self.limbs(value, bits)].concat());
        None
    }

    pub(super) fn load_input(&self, offset: &Word<'ctx>) -> Int<'ctx> {
        self.load(self.to_pointer(self.routine(Routine::LoadInput, &[self.saturate(offset)])), 256)
    }

    pub(super) fn keccak(&self, args: &[Word<'ctx>]) -> Int<'ctx> {
        let [offset, len] = [0, 1].map(|index| self.fit(&args[index], self.xlen));
        if args[1].fact.constant() == Some(U256::from(64)) && args[0].fact.trailing_zeros() >= 3 {
            self.helper(Helper::KeccakPair, &[], &[offset]);
        } else {
            self.helper(Helper::Keccak, &[], &[offset, len]);
        }
        self.result(256)
    }

    /// CALLDATACOPY, CODECOPY, RETURNDATACOPY or MCOPY.
    pub(super) fn copy(&self, opcode: u8, args: &[Word<'ctx>], in_bounds: bool) {
        let (offset, from, len) =
            (self.fit(&args[0], self.xlen), self.saturate(&args[1]), self.fit(&args[2], self.xlen));
        let helper = match opcode {
            CALLDATACOPY => Helper::CopyInput,
            CODECOPY => Helper::CopyCode,
            RETURNDATACOPY => Helper::CopyReturnData,
            _ => Helper::CopyMemory,
        };
        let call = || self.helper(helper, &[], &[offset, from, len]);
        let is_beyond =
            |size: Int<'ctx>| self.or(self.below(size, from), self.below(self.sub(size, from), len));
        if opcode == RETURNDATACOPY {
            self.halt_if(is_beyond(self.get(field!(return_data.len))), Status::ReturnDataOutOfBounds);
        }
        let Some(count) =
            args[2].fact.constant().filter(|_| opcode == CODECOPY && args[2].fact.is_below(SHORT_COPY + 1))
        else {
            return call();
        };
        let is_beyond =
            if in_bounds { self.number(U256::ZERO, 1) } else { is_beyond(self.get(field!(code.len))) };
        let copy_bytes = || {
            let (source, top) =
                (self.advance(self.get_pointer(field!(code.bytes)), from), self.memory(offset, 0));
            (0..count.to::<i64>()).for_each(|index| {
                self.store(self.offset(top, -1 - index), self.load(self.offset(source, index), 8))
            });
            len
        };
        let through_helper = || {
            call();
            len
        };
        self.choose(is_beyond, Odds::Rare, through_helper, copy_bytes);
    }
}
