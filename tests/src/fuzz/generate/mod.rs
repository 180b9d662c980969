//! Writes random contracts that run for long.
//!
//! It compiles a random structured program, so the stack is always balanced, jumps land, loops end, and
//! most offsets are small. What is computed ends up in a log, in storage or in the output.

mod control;
mod expressions;
mod functions;
mod memory;
mod state;

use evm2llvm::Fork;
use evm2llvm_frontend::opcode::Schedule;
use revm::primitives::U256;

use super::source::{Part, Source};
use crate::{
    assembler::{opcode_named, size_and_growth},
    random::Random,
};
use functions::Function;

/// Calldata starts with two small words. The next two may be huge but have a small sum: as parts of an
/// offset they fail a guard, and yet the frame goes on. The rest are any words.
const SKEW: usize = 64;
const UNSKEW: usize = 96;
const FIRST_WORD: usize = 128;
const WORDS: usize = 4;

pub fn calldata_words(random: &mut Random) -> Vec<U256> {
    let skew = if random.percent(35) { random.word() } else { U256::ZERO };
    let mut small = || match random.below(40) {
        0 => random.word(),
        1..20 => U256::from(32 * random.below(8)),
        _ => U256::from(random.below(200)),
    };
    let mut words = vec![small(), small(), skew, small().wrapping_sub(skew)];
    for _ in 0..WORDS {
        let near_last = words[words.len() - 1].wrapping_add(U256::from(random.below(2)));
        words.push(if random.percent(15) { near_last } else { random.word() });
    }
    words
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Word,
    Offset,
    /// An offset once the calldata word at `UNSKEW` is added.
    Skewed,
    /// Small, and assigned only by its loop or its recursion.
    Counter,
}

#[derive(Clone, Copy, Debug)]
struct Variable {
    /// From the bottom of the function's stack.
    slot: usize,
    kind: Kind,
}

type Statement<'a> = fn(&mut Generator<'a>);

struct Generator<'a> {
    random: &'a mut Random,
    schedule: Schedule,
    source: Source,
    bytes: usize,
    /// No statement starts once there are this many bytes.
    byte_limit: usize,
    /// The stack's height within the current function.
    height: usize,
    variables: Vec<Variable>,
    functions: Vec<Function>,
    /// The label after each enclosing loop, and the height there.
    loop_exits: Vec<(String, usize)>,
    nesting: usize,
    labels: usize,
    /// Goes after the code.
    data: String,
    /// Expressions to write again, so that there is something to reuse.
    keys: Vec<String>,
    /// LLVM can treat a constant differently once a function uses it twice.
    repeated_operation: String,
    has_free_pointer: bool,
    /// The indices of the contracts that this one may call.
    callees: std::ops::Range<usize>,
    /// Each statement as often as it should be chosen.
    statements: Vec<Statement<'a>>,
}

/// A contract of about `size` bytes.
pub fn contract(random: &mut Random, fork: Fork, size: usize, callees: std::ops::Range<usize>) -> Source {
    let mut generator = Generator {
        has_free_pointer: random.percent(50),
        statements: Generator::choose_statements(random, !callees.is_empty()),
        repeated_operation: expressions::operation_with_constant(random),
        random,
        schedule: Schedule::new(fork),
        source: Source::default(),
        bytes: 0,
        byte_limit: 0,
        height: 0,
        variables: Vec::new(),
        functions: Vec::new(),
        loop_exits: Vec::new(),
        nesting: 0,
        labels: 0,
        data: String::new(),
        keys: Vec::new(),
        callees,
    };
    generator.contract(size);
    generator.source
}

impl<'a> Generator<'a> {
    /// Leaves whole families out, so that the others meet each other more often.
    fn choose_statements(random: &mut Random, has_callees: bool) -> Vec<Statement<'a>> {
        let families: [(Statement<'a>, usize); 16] = [
            (Self::assignment, 4),
            (Self::branch, 4),
            (Self::range_check, 4),
            (Self::counted_loop, 3),
            (Self::early_exit, 1),
            (Self::switch, 1),
            (Self::odd_jump, 1),
            (Self::shuffle, 1),
            (Self::store, 6),
            (Self::allocation, 2),
            (Self::copy, 2),
            (Self::repeated_bulk, 1),
            (Self::storage_write, 2),
            (Self::log, 1),
            (Self::message_call, 1),
            (Self::creation, 1),
        ];
        let mut statements: Vec<Statement<'a>> = vec![Self::declaration, Self::observation];
        statements.extend([Self::internal_call as Statement<'a>; 4]);
        statements.extend(vec![Self::message_call as Statement<'a>; 4 * usize::from(has_callees)]);
        for (statement, weight) in families {
            statements.extend(vec![statement; weight * random.pick(&[0, 0, 1, 1, 2])]);
        }
        statements
    }

    fn contract(&mut self, size: usize) {
        if self.has_free_pointer {
            self.emit("0x80 0x40 MSTORE");
        }
        let functions = if size < 120 { 0 } else { self.random.below(3 + size / 400) };
        if functions > 0 {
            self.emit("@main JUMP");
            (0..functions).for_each(|_| self.function(size / 3 / functions));
            self.emit("main:");
        }
        (self.height, self.byte_limit) = (0, size.max(self.bytes + size / 3));
        if self.random.percent(2) {
            // So that the limit of 1,024 falls somewhere in what follows.
            let filler = self.random.within(1000..=1020);
            self.part("", |this| this.emit(&"PC ".repeat(filler)));
            self.byte_limit += filler;
        }
        if size > 1500 && self.random.percent(60) {
            self.dispatcher();
        } else {
            self.body();
        }
        let data = std::mem::take(&mut self.data);
        self.emit(&data);
    }

    /// Statements up to the limit, and the end of the frame.
    fn body(&mut self) {
        self.scope(|this| {
            (0..this.random.within(1..=3)).for_each(|_| this.declaration());
            if this.random.percent(35) {
                this.loop_around(Self::statements_to_limit);
            }
            this.statements_to_limit();
        });
        self.finish();
    }

    fn statements_to_limit(&mut self) {
        while self.bytes < self.byte_limit {
            self.statement();
        }
    }

    fn statement(&mut self) {
        let statement = self.random.pick(&self.statements);
        let (start, height) = (self.source.words.len(), self.height);
        statement(self);
        if self.height == height {
            self.source.parts.push(Part { words: start..self.source.words.len(), replacement: "" });
        }
    }

    /// A few statements that leave the stack as it was.
    fn block(&mut self) {
        self.nesting += 1;
        self.scope(|this| {
            for _ in 0..this.random.within(1..=3) {
                if this.bytes < this.byte_limit && this.nesting < 5 {
                    this.statement();
                }
            }
        });
        self.nesting -= 1;
    }

    /// Consumes the variables that `inside` declares.
    fn scope(&mut self, inside: impl FnOnce(&mut Self)) {
        let outer = self.variables.len();
        inside(self);
        while self.variables.len() > outer {
            self.variables.pop();
            self.observe();
        }
    }

    fn declaration(&mut self) {
        let kind = self.kind();
        self.value(kind);
        self.declare(kind);
    }

    fn kind(&mut self) -> Kind {
        self.random.pick(&[
            Kind::Word,
            Kind::Word,
            Kind::Word,
            Kind::Word,
            Kind::Offset,
            Kind::Offset,
            Kind::Skewed,
        ])
    }

    /// Makes a variable of the top of the stack.
    fn declare(&mut self, kind: Kind) -> Variable {
        *self.variables.push_mut(Variable { slot: self.height - 1, kind })
    }

    fn assignment(&mut self) {
        let kind = self.kind();
        let Some(variable) = self.variable(kind) else { return self.declaration() };
        self.value(kind);
        self.assign(variable);
    }

    fn observation(&mut self) {
        self.word(3);
        self.observe();
    }

    /// Pops a word to where a wrong value would show.
    fn observe(&mut self) {
        let slot = self.random.below(8);
        match (self.random.below(16), self.variable(Kind::Word)) {
            (0, _) => self.emit("POP"),
            (1, _) => self.emit(&format!("{slot} SSTORE")),
            (2..8, Some(variable)) => {
                self.read(variable);
                self.emit_one_of(&["ADD", "XOR", "SUB"]);
                self.assign(variable);
            }
            // A callee may be static.
            (choice, _) if choice < 11 || (self.callees.start > 1 && choice < 15) => {
                self.emit(&format!("{} MSTORE", 0x200 + 32 * slot));
            }
            _ => self.emit("0 0 LOG1"),
        }
    }

    /// One that DUP and SWAP can reach, even after a few more pushes. The latest are the likeliest.
    fn variable(&mut self, kind: Kind) -> Option<Variable> {
        let fits = |variable: &&Variable| variable.kind == kind && self.height - variable.slot <= 13;
        let candidates: Vec<Variable> = self.variables.iter().filter(fits).copied().collect();
        if self.random.percent(30) {
            candidates.last().copied()
        } else {
            self.random.pick_if_any(&candidates)
        }
    }

    fn read(&mut self, variable: Variable) {
        self.emit(&format!("DUP{}", self.height - variable.slot));
    }

    fn assign(&mut self, variable: Variable) {
        self.emit(&format!("SWAP{} POP", self.height - 1 - variable.slot));
    }

    /// Follows the stack's height as if the words ran in a row.
    fn emit(&mut self, text: &str) {
        for word in text.split_whitespace() {
            let (size, growth) = size_and_growth(word);
            self.bytes += size;
            self.height = self.height.wrapping_add_signed(growth);
            self.source.words.push(word.to_owned());
        }
    }

    /// One of the texts whose opcodes the fork has. There must be one.
    fn emit_one_of(&mut self, texts: &[&str]) {
        let possible: Vec<&str> = texts.iter().copied().filter(|text| self.has(text)).collect();
        let text = self.random.pick(&possible);
        self.emit(text);
    }

    fn push(&mut self, number: impl ToString) {
        self.emit(&number.to_string());
    }

    /// Whether the fork has all the opcodes in `text`.
    fn has(&self, text: &str) -> bool {
        text.split_whitespace()
            .filter_map(opcode_named)
            .all(|opcode| self.schedule.gas(opcode.get()).is_some())
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("l{}", self.labels)
    }

    /// Lets shrinking put `replacement` for what `write` emits.
    fn part(&mut self, replacement: &'static str, write: impl FnOnce(&mut Self)) {
        let start = self.source.words.len();
        write(self);
        self.source.parts.push(Part { words: start..self.source.words.len(), replacement });
    }
}
