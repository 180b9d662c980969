//! Expressions: each pushes one word.

use revm::primitives::U256;

use super::{FIRST_WORD, Generator, Kind, SKEW, UNSKEW, WORDS};
use crate::random::Random;

const ARITHMETIC: [&str; 15] = [
    "ADD", "ADD", "ADD", "SUB", "SUB", "SUB", "MUL", "MUL", "DIV", "SDIV", "MOD", "SMOD", "AND", "OR", "XOR",
];
pub const COMPARISONS: [&str; 8] = ["LT", "GT", "SLT", "SGT", "EQ", "LT ISZERO", "GT ISZERO", "SLT ISZERO"];

/// Overflow checks and other shapes that the compiler rewrites, and near misses. Each takes two words.
const IDIOMS: [&str; 16] = [
    "DUP2 DUP2 MUL DIV EQ",
    "DUP2 DUP2 MUL DUP2 SWAP1 DIV DUP3 EQ SWAP1 ISZERO OR SWAP1 POP",
    "DUP2 DUP2 MUL DUP2 SWAP1 DIV SWAP1 POP EQ",
    "DUP2 DUP2 MUL DUP2 SWAP1 SDIV SWAP1 POP EQ",
    "0 NOT DIV LT",
    "0 NOT DIV GT",
    "DUP1 ISZERO ISZERO SWAP2 SWAP1 0 NOT DIV LT AND",
    "DUP2 ADD LT",
    "DUP2 ADD GT",
    "DUP2 SUB GT",
    "DUP2 SUB LT",
    "DUP2 ADD SUB",
    "DUP2 ADD SWAP1 SUB",
    "DUP2 SWAP1 SUB ADD",
    "SUB ISZERO",
    "DUP2 DUP2 MUL SWAP2 0 NOT SWAP2 MULMOD SUB",
];

const ENVIRONMENT: [&str; 23] = [
    "ADDRESS",
    "ORIGIN",
    "CALLER",
    "CALLVALUE",
    "CALLDATASIZE",
    "CODESIZE",
    "GASPRICE",
    "COINBASE",
    "TIMESTAMP",
    "NUMBER",
    "DIFFICULTY",
    "GASLIMIT",
    "CHAINID",
    "BASEFEE",
    "BLOBBASEFEE",
    "SLOTNUM",
    "SELFBALANCE",
    "RETURNDATASIZE",
    "PC",
    "GAS",
    "GAS",
    "MSIZE",
    "MSIZE",
];

/// Takes a word, and gives what some opcode makes of it and a constant.
pub fn operation_with_constant(random: &mut Random) -> String {
    format!("{:#x} {} {}", random.word(), random.pick(&["", "SWAP1"]), random.pick(&ARITHMETIC))
}

impl Generator<'_> {
    pub(super) fn value(&mut self, kind: Kind) {
        match kind {
            Kind::Word => self.word(2),
            Kind::Offset => self.offset(),
            Kind::Counter => self.masked(3),
            Kind::Skewed => {
                match self.variable(Kind::Skewed) {
                    Some(variable) => self.read(variable),
                    None => self.emit(&format!("{SKEW} CALLDATALOAD")),
                }
                self.emit_one_of(&["", "", "32 ADD", "1 ADD"]);
            }
        }
    }

    pub(super) fn word(&mut self, depth: usize) {
        self.part("1", |this| if depth == 0 { this.leaf() } else { this.operation(depth - 1) });
    }

    fn operation(&mut self, depth: usize) {
        let operands = |this: &mut Self, count: usize| {
            for _ in 0..count {
                let depth = this.random.within(0..=depth);
                this.word(depth);
            }
        };
        match self.random.below(34) {
            0..10 => {
                operands(self, 2);
                self.emit_one_of(&ARITHMETIC);
            }
            10..12 => {
                operands(self, 2);
                self.emit_one_of(&COMPARISONS);
            }
            12..16 => {
                operands(self, 1);
                self.shift_amount();
                self.emit_one_of(&[
                    "SHL",
                    "SHL",
                    "SHR",
                    "SHR",
                    "SAR",
                    "SAR",
                    "BYTE",
                    "SIGNEXTEND",
                    "SWAP1 EXP",
                ]);
            }
            16..18 => {
                operands(self, 1);
                self.emit_one_of(&[
                    "NOT", "ISZERO", "CLZ", "0 SUB", "DUP1 MUL", "DUP1 ADD", "2 EXP", "256 EXP",
                ]);
            }
            18 => {
                operands(self, 3);
                self.emit_one_of(&["ADDMOD", "MULMOD", "ADDMOD", "MULMOD", "EXP ADD"]);
            }
            19..21 => {
                operands(self, 2);
                self.emit_one_of(&IDIOMS);
            }
            21..24 => {
                operands(self, 1);
                self.narrow();
            }
            24..28 => self.load(),
            28 => self.hash(),
            29..31 => self.storage_read(),
            31 => self.account_read(),
            _ => {
                operands(self, 1);
                self.emit(&self.repeated_operation.clone());
            }
        }
    }

    fn leaf(&mut self) {
        let kind =
            self.random.pick(&[Kind::Word, Kind::Word, Kind::Word, Kind::Word, Kind::Offset, Kind::Counter]);
        match (self.random.below(20), self.variable(kind)) {
            (0..10, Some(variable)) => self.read(variable),
            (10..14, _) => self.constant(),
            (14, _) => self.emit_one_of(&ENVIRONMENT),
            _ => self.opaque(),
        }
    }

    pub(super) fn constant(&mut self) {
        let word = self.random.word();
        self.push_compactly(word);
    }

    /// As solc does, since it leaves more of a small program for other things.
    pub(super) fn push_compactly(&mut self, word: U256) {
        let above = word.wrapping_add(U256::ONE);
        if word.is_zero() {
            self.emit_one_of(&["0", "PUSH0"]);
        } else if word.leading_ones() > 8 {
            self.push_compactly(!word);
            self.emit("NOT");
        } else if word.byte_len() > 8 && above.is_power_of_two() && self.has("SHL") {
            self.emit(&format!("1 1 {} SHL SUB", above.trailing_zeros()));
        } else if word.trailing_zeros() > 40 && self.has("SHL") {
            self.emit(&format!("{:#x} {} SHL", word >> word.trailing_zeros(), word.trailing_zeros()));
        } else {
            self.emit(&format!("{word:#x}"));
        }
    }

    /// A word of which the compiler knows at most the width.
    pub(super) fn opaque(&mut self) {
        let offset = FIRST_WORD + 32 * self.random.below(WORDS);
        let offset = if self.random.percent(8) { self.random.below(offset + 64) } else { offset };
        self.emit(&format!("{offset} CALLDATALOAD"));
        if self.random.percent(55) {
            self.narrow();
        }
    }

    fn narrow(&mut self) {
        let width = self.random.width();
        match self.random.below(8) {
            0..3 => self.emit(&format!("{} SIGNEXTEND", (width - 1) / 8)),
            3 if self.has("SHR") => {
                self.push(256 - width);
                self.emit_one_of(&["SHR", "SAR"]);
            }
            _ => {
                self.push_compactly(U256::MAX >> (256 - width));
                self.emit("AND");
            }
        }
    }

    fn shift_amount(&mut self) {
        let (width, index) = (self.random.width(), self.random.below(34));
        match self.random.below(8) {
            0..3 => self.push(width),
            3..5 => self.push(index),
            5 => self.word(0),
            _ => {
                let mask = self.random.pick(&[7, 31, 63, 127, 255, 511, 0xe0]);
                self.masked(mask);
            }
        }
    }

    pub(super) fn masked(&mut self, mask: usize) {
        self.word(0);
        self.emit(&format!("{mask} AND"));
    }

    pub(super) fn condition(&mut self) {
        self.part("1", |this| match this.random.below(6) {
            0 => this.masked(1),
            1 => this.word(2),
            _ => {
                this.word(0);
                this.word(1);
                this.emit_one_of(&COMPARISONS);
            }
        });
    }

    /// Small, unless the calldata or a corrupted free-memory pointer says otherwise.
    pub(super) fn offset(&mut self) {
        self.part("0", |this| {
            let kind = this.random.pick(&[Kind::Offset, Kind::Offset, Kind::Counter, Kind::Skewed]);
            match (this.random.below(20), this.variable(kind)) {
                (0..10, Some(variable)) => {
                    this.read(variable);
                    match kind {
                        Kind::Skewed => this.emit(&format!("{UNSKEW} CALLDATALOAD ADD")),
                        Kind::Counter => {
                            this.emit_one_of(&["", "0xff AND 32 MUL", "0x1f AND 5 SHL 0x80 ADD"])
                        }
                        _ => {}
                    }
                }
                (0..13, _) if this.has_free_pointer => this.emit("0x40 MLOAD"),
                (13, _) => this.emit_one_of(&["0 CALLDATALOAD", "32 CALLDATALOAD"]),
                (14, _) => {
                    let mask = this.random.pick(&[0x1f, 0xe0, 0xff, 0x1f8, 0x1fc]);
                    this.masked(mask);
                }
                (15, _) => this.emit(&format!("{SKEW} CALLDATALOAD {UNSKEW} CALLDATALOAD ADD")),
                _ => return this.fixed_offset(),
            }
            this.emit_one_of(&[
                "", "", "", "", "32 ADD", "32 ADD", "64 ADD", "4 ADD", "31 ADD", "1 ADD", "0x80 ADD",
            ]);
        });
    }

    fn fixed_offset(&mut self) {
        let offset = match self.random.below(10) {
            0..3 => 32 * self.random.below(2),
            3..8 => 0x60 + 32 * self.random.below(5),
            _ => 0x60 + self.random.below(100),
        };
        let spares_pointer = self.has_free_pointer && self.random.percent(95);
        let lowered = if spares_pointer || offset < 0x60 { 0 } else { self.random.pick(&[0, 0x60]) };
        self.push(offset - lowered);
    }

    pub(super) fn length(&mut self) {
        let any = self.random.below(100);
        let fixed = self.random.pick(&[0, 1, 4, 20, 31, 32, 32, 32, 33, 64, 64, 96, any, any]);
        self.part("0", |this| match this.random.below(10) {
            0 => this.emit("32 CALLDATALOAD"),
            1 => this.masked(0x7f),
            2 => this.masked(0x60),
            _ => this.push(fixed),
        });
    }
}
