//! Seeded choices. The generator is SplitMix64, so that a seed means the same everywhere and for good.

use std::ops::RangeInclusive;

use revm::primitives::U256;

/// Widths at which a value needs another limb on either target, or fails a guard, and common ones.
const WIDTHS: [usize; 20] =
    [8, 16, 24, 27, 31, 32, 32, 63, 64, 64, 96, 112, 127, 128, 128, 160, 192, 224, 255, 256];

pub struct Random(u64);

impl Random {
    /// Each `stream` of a seed is independent of the others.
    pub fn new(seed: u64, stream: u64) -> Self {
        Self(Self(Self(seed).bits() ^ stream).bits())
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound as u64) as usize
    }

    pub fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.below(range.end() - range.start() + 1)
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn pick_if_any<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        (!choices.is_empty()).then(|| self.pick(choices))
    }

    pub fn bytes(&mut self, length: usize) -> Vec<u8> {
        (0..length).map(|_| self.bits() as u8).collect()
    }

    /// A number of bits in `1..=256`.
    pub fn width(&mut self) -> usize {
        match self.below(10) {
            0 => self.within(1..=256),
            1 => (self.pick(&WIDTHS) + 1).min(256),
            _ => self.pick(&WIDTHS),
        }
    }

    /// A word of the kind that finds mistakes in carries, signs and narrowing.
    pub fn word(&mut self) -> U256 {
        let mask = U256::MAX >> (256 - self.width());
        let magnitude = match self.below(10) {
            0 | 1 => U256::from(self.below(4)),
            2 => U256::from(self.below(300)),
            3..=5 => mask.wrapping_add(U256::from(self.below(4))).wrapping_sub(U256::ONE),
            6 | 7 => U256::from_be_slice(&self.bytes(32)) & mask,
            _ => {
                let limbs = [0, 0, 1, 0x7fff_ffff, 0x8000_0000, 0xffff_0000, u32::MAX, u32::MAX];
                let limb = |_| self.pick(&limbs).to_be_bytes();
                U256::from_be_slice(&(0..8).flat_map(limb).collect::<Vec<_>>()) & mask
            }
        };
        if self.percent(20) { magnitude.wrapping_neg() } else { magnitude }
    }
}
