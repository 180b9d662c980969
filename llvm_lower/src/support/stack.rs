//! The interpreter's stack: slots in memory, of which the top one may be held in registers instead.

use evm2llvm_frontend::facts::Fact;
use evm2llvm_frontend::opcode::Shuffle;
use evm2llvm_runtime::Status;
use inkwell::IntPredicate;

use crate::emit::{Emitter, Int, Pointer, Word};

/// What registers hold of the top word between one opcode and the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holding {
    Nothing,
    /// All of a word that fits in one register.
    Limb,
    Word,
}

impl Holding {
    pub fn all(emitter: &Emitter<'_>) -> &'static [Self] {
        match () {
            // A trace reads the stack from memory.
            () if emitter.options.trace => &[Self::Nothing],
            // Eight limbs and the rest of the state would not fit in the argument registers.
            () if emitter.xlen == 32 => &[Self::Nothing, Self::Limb],
            () => &[Self::Nothing, Self::Limb, Self::Word],
        }
    }

    pub fn of(emitter: &Emitter<'_>, held: &Option<Word<'_>>) -> Self {
        held.map_or(Self::Nothing, |word| if word.fits(emitter.xlen) { Self::Limb } else { Self::Word })
    }

    fn is_available(self, emitter: &Emitter<'_>) -> bool {
        Self::all(emitter).contains(&self)
    }

    pub fn bits(self, emitter: &Emitter<'_>) -> u32 {
        [0, emitter.xlen, 256][self as usize]
    }

    /// The word that starts in these registers.
    pub fn word<'ctx>(self, emitter: &Emitter<'ctx>, registers: &[Int<'ctx>]) -> Option<Word<'ctx>> {
        let (bits, limbs) = (self.bits(emitter) as usize, (self.bits(emitter) / emitter.xlen) as usize);
        (limbs > 0).then(|| emitter.word(emitter.join(&registers[..limbs]), Fact::unsigned(bits)))
    }
}

#[derive(Clone, Copy)]
pub struct Stack<'ctx> {
    /// The address of the top slot when the handler began.
    pub top: Int<'ctx>,
    /// The slots gained since then.
    pub growth: i64,
    /// The address of the bottom slot.
    pub bottom: Int<'ctx>,
    /// The address of the last slot that may be used.
    pub limit: Int<'ctx>,
    /// The top word, if its slot is stale.
    pub held: Option<Word<'ctx>>,
}

impl<'ctx> Stack<'ctx> {
    pub fn new(top: Int<'ctx>, bottom: Int<'ctx>, limit: Int<'ctx>, held: Option<Word<'ctx>>) -> Self {
        Self { top, growth: 0, bottom, limit, held }
    }

    /// Halts unless the handler began with `inputs` slots, and room for `outputs` in their place.
    pub fn check(&self, emitter: &Emitter<'ctx>, inputs: usize, outputs: usize) {
        if inputs > usize::from(self.held.is_some()) {
            let is_short = match inputs {
                2 => emitter.compare(IntPredicate::ULE, self.top, self.bottom),
                _ => emitter.below(emitter.plus(self.top, 32 - 32 * inputs as i64), self.bottom),
            };
            emitter.halt_if(is_short, Status::StackUnderflow);
        }
        if outputs > inputs {
            emitter.halt_if(emitter.compare(IntPredicate::UGE, self.top, self.limit), Status::StackOverflow);
        }
    }

    pub fn slot(&self, emitter: &Emitter<'ctx>, depth: usize) -> Pointer<'ctx> {
        emitter.offset(emitter.to_pointer(self.top), 32 * (self.growth - depth as i64))
    }

    pub fn read(&self, emitter: &Emitter<'ctx>, depth: usize) -> Word<'ctx> {
        self.held
            .filter(|_| depth == 0)
            .unwrap_or_else(|| emitter.load_word(self.slot(emitter, depth), Fact::ANY))
    }

    /// With more slots or fewer. A held word is dropped.
    pub fn grown(self, slots: i64) -> Self {
        Self { growth: self.growth + slots, held: None, ..self }
    }

    pub fn popped(self, slots: usize) -> Self {
        if slots == 0 { self } else { self.grown(-(slots as i64)) }
    }

    /// With every word in its slot.
    pub fn spilled(self, emitter: &Emitter<'ctx>) -> Self {
        self.held.iter().for_each(|word| emitter.store(self.slot(emitter, 0), emitter.fit(word, 256)));
        self.grown(0)
    }

    pub fn pushed(self, emitter: &Emitter<'ctx>, word: Word<'ctx>) -> Self {
        debug_assert!(self.held.is_none(), "the word below would be lost");
        let stack = Self { held: Some(word), ..self.grown(1) };
        if Holding::of(emitter, &stack.held).is_available(emitter) { stack } else { stack.spilled(emitter) }
    }

    pub fn shuffled(self, emitter: &Emitter<'ctx>, shuffle: Shuffle) -> Self {
        let (inputs, outputs) = shuffle.arity();
        self.check(emitter, inputs, outputs);
        let holds_words = Holding::Word.is_available(emitter);
        match shuffle {
            Shuffle::Pop => self.popped(1),
            Shuffle::Copy(depth) => {
                let stack = self.spilled(emitter);
                if holds_words || depth == 0 && self.held.is_some() {
                    return stack.pushed(emitter, self.read(emitter, depth));
                }
                emitter.move_word(stack.slot(emitter, depth), stack.grown(1).slot(emitter, 0), false);
                stack.grown(1)
            }
            Shuffle::Swap(0, depth) if holds_words => {
                let word = self.read(emitter, depth);
                emitter.store(self.slot(emitter, depth), emitter.fit(&self.read(emitter, 0), 256));
                self.popped(1).pushed(emitter, word)
            }
            Shuffle::Swap(0, depth) if let Some(word) = self.held => {
                emitter.move_word(self.slot(emitter, depth), self.slot(emitter, 0), false);
                emitter.store(self.slot(emitter, depth), emitter.fit(&word, 256));
                self.grown(0)
            }
            Shuffle::Swap(first, second) => {
                let stack = self.spilled(emitter);
                emitter.move_word(stack.slot(emitter, first), stack.slot(emitter, second), true);
                stack
            }
        }
    }
}

impl<'ctx> Emitter<'ctx> {
    pub(super) fn plus(&self, address: Int<'ctx>, bytes: i64) -> Int<'ctx> {
        if bytes == 0 { address } else { self.add(address, self.limb(bytes)) }
    }

    /// Exchanges two slots, or copies the first over the second, a limb at a time to spare registers.
    pub(super) fn move_word(&self, first: Pointer<'ctx>, second: Pointer<'ctx>, exchange: bool) {
        for offset in (0..32).step_by(self.limb_bytes() as usize) {
            let (first, second) = (self.offset(first, offset), self.offset(second, offset));
            let (one, other) = (self.load(first, self.xlen), exchange.then(|| self.load(second, self.xlen)));
            self.store(second, one);
            other.into_iter().for_each(|other| self.store(first, other));
        }
    }
}
