//! Foresees how long LLVM will take. Its register allocation takes time and memory as the square of a
//! function's basic blocks.

use super::{Emitter, Word};

const MAX_BLOCKS: u64 = 7000;

impl<'ctx> Emitter<'ctx> {
    /// Counts a sum or a difference of this many bits, whose carries LLVM makes into branches.
    pub fn foresee_sum(&self, bits: u32) {
        self.foresee_blocks(bits / 128);
    }

    /// Counts a product of this many bits. On RV32 a few hundred whole ones take as long as the most blocks.
    pub fn foresee_product(&self, bits: u32, factors: &[Word<'ctx>]) {
        if self.xlen == 32 {
            let constants = factors.iter().filter_map(|factor| factor.fact.constant());
            let rows = constants.map(|word| word.bit_len().div_ceil(32) as u32 + 1).fold(bits / 32, u32::min);
            self.foresee_blocks(bits / 32 * rows * 3 / 8);
        }
    }

    fn foresee_blocks(&self, blocks: u32) {
        *self.foreseen_blocks.borrow_mut().entry(self.function()).or_default() += u64::from(blocks);
    }

    pub fn is_too_tangled(&self) -> bool {
        let foreseen = self.foreseen_blocks.borrow();
        let blocks = self.module.get_functions().map(|function| {
            u64::from(function.count_basic_blocks()) + foreseen.get(&function).copied().unwrap_or(0)
        });
        blocks.map(|blocks| blocks.pow(2)).sum::<u64>() > MAX_BLOCKS.pow(2)
    }
}
