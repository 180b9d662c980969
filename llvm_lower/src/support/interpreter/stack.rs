//! The interpreter's stack: slots in memory, of which the top few may be held in registers instead.

use evm2llvm_frontend::facts::Fact;
use evm2llvm_frontend::opcode::Shuffle;
use evm2llvm_runtime::Status;
use inkwell::IntPredicate;

use super::holding::Holding;
use crate::emit::{Emitter, Int, Odds, Pointer, Word};

#[derive(Clone)]
pub struct Stack<'ctx> {
    /// The address of the top slot that was not held when the handler began. Many opcodes leave it as it is.
    pub top: Int<'ctx>,
    /// How many slots there are above that.
    pub growth: i64,
    /// The address of the bottom slot.
    pub bottom: Int<'ctx>,
    /// The address [`Holding::MAX_WORDS`] below the last slot that may be used.
    pub limit: Int<'ctx>,
    /// The words whose slots are stale, top first.
    pub held: Vec<Word<'ctx>>,
    /// The first of those is only the address of the word. That is so just between handlers.
    pub has_copy: bool,
}

impl<'ctx> Stack<'ctx> {
    /// Halts unless there are `inputs` slots, and room for `outputs` in their place. None may have come or gone yet.
    pub fn check(&self, emitter: &Emitter<'ctx>, inputs: usize, outputs: usize) {
        match inputs.saturating_sub(self.growth as usize) {
            0 => {}
            2 => emitter
                .halt_if(emitter.compare(IntPredicate::ULE, self.top, self.bottom), Status::StackUnderflow),
            stored => {
                let deepest = emitter.plus(self.top, 32 - 32 * stored as i64);
                emitter.halt_if(emitter.below(deepest, self.bottom), Status::StackUnderflow);
            }
        }
        if outputs > inputs {
            let is_full = |spare: usize| {
                emitter.compare(IntPredicate::UGE, self.top, emitter.plus(self.limit, 32 * spare as i64))
            };
            let halt = emitter.halt_label(Status::StackOverflow);
            emitter.when(is_full(0), Odds::Rare, || {
                // Or LLVM would keep only this test, which takes two instructions.
                emitter.assembly("", "", 0, &[]);
                emitter.leave_if(is_full(Holding::MAX_WORDS - self.growth as usize), Odds::Even, halt);
            });
        }
    }

    pub fn slot(&self, emitter: &Emitter<'ctx>, depth: usize) -> Pointer<'ctx> {
        emitter.offset(emitter.to_pointer(self.top), 32 * (self.growth - depth as i64))
    }

    pub fn read(&self, emitter: &Emitter<'ctx>, depth: usize) -> Word<'ctx> {
        self.held
            .get(depth)
            .copied()
            .unwrap_or_else(|| emitter.load_word(self.slot(emitter, depth), Fact::ANY))
    }

    pub fn pop(&mut self, slots: usize) {
        self.growth -= slots as i64;
        self.held.drain(..slots.min(self.held.len()));
    }

    pub fn push(&mut self, word: Word<'ctx>) {
        self.growth += 1;
        self.held.insert(0, word);
    }

    /// Adds a slot, whose address it returns for the caller to fill.
    pub fn push_slot(&mut self, emitter: &Emitter<'ctx>) -> Pointer<'ctx> {
        self.spill_below(emitter, 0);
        self.growth += 1;
        self.slot(emitter, 0)
    }

    /// Stores all the held words but the top `kept`.
    pub fn spill_below(&mut self, emitter: &Emitter<'ctx>, kept: usize) {
        for (depth, word) in self.held.iter().enumerate().skip(kept) {
            emitter.store(self.slot(emitter, depth), emitter.fit(word, 256));
        }
        self.held.truncate(kept);
    }

    /// Stores the words that could not stay held once `popped` of them give way to a limb or a wider word.
    /// That is best done before the new word is made, which may then take their registers.
    pub fn make_room(&mut self, emitter: &Emitter<'ctx>, popped: usize, is_limb: bool) {
        let can_keep = |&kept: &usize| {
            let below = self.held[popped..kept].iter().map(|word| word.fits(emitter.xlen));
            Holding::of(emitter, [is_limb].into_iter().chain(below)).is_some()
        };
        self.spill_below(emitter, (popped..=self.held.len()).rfind(can_keep).unwrap_or(popped));
    }

    /// Stores the deepest words until the rest can be held.
    pub fn settle(&mut self, emitter: &Emitter<'ctx>) -> Holding {
        loop {
            match Holding::of(emitter, self.held.iter().map(|word| word.fits(emitter.xlen))) {
                Some(holding) if self.has_copy => return holding.with_copy(),
                Some(holding) => return holding,
                None => self.spill_below(emitter, self.held.len() - 1),
            }
        }
    }

    /// Loads the copy on top. Unless it is about to be used up, the word below first makes way.
    pub fn load_copy(&mut self, emitter: &Emitter<'ctx>, is_operand: bool) {
        if !is_operand {
            self.spill_below(emitter, 1);
        }
        self.held[0] = emitter.load_word(emitter.to_pointer(self.held[0].int), Fact::ANY);
    }

    pub fn shuffle(&mut self, emitter: &Emitter<'ctx>, shuffle: Shuffle) {
        let (inputs, outputs) = shuffle.arity();
        self.check(emitter, inputs, outputs);
        let holds_words = Holding::all(emitter).contains(&Holding::Word);
        match shuffle {
            Shuffle::Pop => self.pop(1),
            Shuffle::Copy(depth) if depth < self.held.len() => self.push(self.held[depth]),
            Shuffle::Copy(depth) if holds_words && !self.held.is_empty() => {
                self.spill_below(emitter, 1);
                let address = emitter.to_address(self.slot(emitter, depth));
                self.push(emitter.word(address, Fact::unsigned(emitter.xlen as usize)));
                self.has_copy = true;
            }
            Shuffle::Copy(depth) if holds_words => {
                self.push(self.read(emitter, depth));
            }
            Shuffle::Copy(depth) => {
                emitter.move_word(self.slot(emitter, depth), self.push_slot(emitter), false)
            }
            Shuffle::Swap(0, depth) if depth < self.held.len() => self.held.swap(0, depth),
            Shuffle::Swap(0, depth) if holds_words => {
                self.make_room(emitter, 1, false);
                let word = self.read(emitter, depth);
                emitter.store(self.slot(emitter, depth), emitter.fit(&self.read(emitter, 0), 256));
                self.pop(1);
                self.push(word);
            }
            Shuffle::Swap(0, depth) if let Some(&word) = self.held.first() => {
                self.spill_below(emitter, 1);
                emitter.move_word(self.slot(emitter, depth), self.slot(emitter, 0), false);
                emitter.store(self.slot(emitter, depth), emitter.fit(&word, 256));
                self.held.clear();
            }
            Shuffle::Swap(first, second) => {
                self.spill_below(emitter, 0);
                emitter.move_word(self.slot(emitter, first), self.slot(emitter, second), true);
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
