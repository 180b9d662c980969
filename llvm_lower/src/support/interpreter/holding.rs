//! What registers hold of the interpreter's stack between one opcode and the next.

use evm2llvm_frontend::facts::Fact;

use crate::emit::{Emitter, Int, Word};

/// The words that are held, top first. A limb is a word that fits in one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holding {
    Nothing,
    Limb,
    LimbOnLimb,
    Word,
    LimbOnWord,
    /// A copy is held as the address of its original, since the next opcode often only reads it.
    CopyOnLimb,
    CopyOnWord,
}

/// The argument at which the deepest word starts, after any above it. With a limb on top, these are the
/// arguments of the routine that stores a word.
const DEEPEST_ARGUMENT: usize = 1;

impl Holding {
    pub const MAX_WORDS: usize = 2;

    pub fn all(emitter: &Emitter<'_>) -> &'static [Self] {
        match () {
            // A trace reads the stack from memory.
            () if emitter.options.trace => &[Self::Nothing],
            // Eight limbs and the rest of the state would not fit in the argument registers.
            () if emitter.xlen == 32 => &[Self::Nothing, Self::Limb, Self::LimbOnLimb],
            () => &[
                Self::Nothing,
                Self::Limb,
                Self::LimbOnLimb,
                Self::Word,
                Self::LimbOnWord,
                Self::CopyOnLimb,
                Self::CopyOnWord,
            ],
        }
    }

    /// The way to hold words of which just these are limbs, if there is one.
    pub fn of(emitter: &Emitter<'_>, are_limbs: impl Iterator<Item = bool> + Clone) -> Option<Self> {
        Self::all(emitter).iter().copied().find(|way| way.are_limbs().iter().copied().eq(are_limbs.clone()))
    }

    pub fn has_copy(self) -> bool {
        matches!(self, Self::CopyOnLimb | Self::CopyOnWord)
    }

    /// The same, but with the limb on top being the address of a copy.
    pub fn with_copy(self) -> Self {
        if self == Self::LimbOnLimb { Self::CopyOnLimb } else { Self::CopyOnWord }
    }

    fn are_limbs(self) -> &'static [bool] {
        match self {
            Self::Nothing => &[],
            Self::Limb => &[true],
            Self::LimbOnLimb | Self::CopyOnLimb => &[true, true],
            Self::Word => &[false],
            Self::LimbOnWord | Self::CopyOnWord => &[true, false],
        }
    }

    /// Each word's first argument and its bits.
    fn places(self, xlen: u32) -> impl Iterator<Item = (usize, u32)> {
        let first = DEEPEST_ARGUMENT + 1 - self.are_limbs().len();
        (first..).zip(self.are_limbs().iter().map(move |&is_limb| if is_limb { xlen } else { 256 }))
    }

    /// The words in a handler's arguments.
    pub fn words<'ctx>(self, emitter: &Emitter<'ctx>, arguments: &[Int<'ctx>]) -> Vec<Word<'ctx>> {
        let word = |(first, bits): (usize, u32)| {
            let limbs = &arguments[first..][..(bits / emitter.xlen) as usize];
            emitter.word(emitter.join(limbs), Fact::unsigned(bits as usize))
        };
        self.places(emitter.xlen).map(word).collect()
    }

    /// The arguments, by number, that pass these words on.
    pub fn arguments<'ctx>(self, emitter: &Emitter<'ctx>, words: &[Word<'ctx>]) -> Vec<(usize, Int<'ctx>)> {
        let limbs = |((first, bits), word)| (first..).zip(emitter.split(emitter.fit(word, bits)));
        self.places(emitter.xlen).zip(words).flat_map(limbs).collect()
    }
}
