//! Branches, loops, switches and other jumps.

use revm::primitives::U256;

use super::{Generator, Kind, expressions::COMPARISONS};
use crate::switches::{Form, Switch};

impl Generator<'_> {
    pub(super) fn branch(&mut self) {
        let (otherwise, end) = (self.label(), self.label());
        self.condition();
        self.emit(&format!("@{otherwise} JUMPI"));
        self.block();
        if self.random.percent(50) {
            return self.emit(&format!("{otherwise}:"));
        }
        self.emit(&format!("@{end} JUMP {otherwise}:"));
        self.block();
        self.emit(&format!("{end}:"));
    }

    /// Computes with a word where a comparison has bounded it, often at the very bound.
    pub(super) fn range_check(&mut self) {
        let (end, bound) = (self.label(), self.random.word());
        self.scope(|this| {
            if this.random.percent(50) {
                this.masked(3);
                this.push_compactly(bound.wrapping_sub(U256::ONE));
                // The value is mostly zero, but could be anything.
                this.emit("ADD CALLVALUE SUB 0 SUB");
            } else {
                this.word(1);
            }
            let checked = this.declare(Kind::Word);
            for check in 0..this.random.within(1..=2) {
                if check == 0 && this.random.percent(75) {
                    this.push_compactly(bound)
                } else {
                    this.word(0)
                }
                this.read(checked);
                this.emit_one_of(&["", "", "SWAP1", "SWAP1", "1 ADD", "32 SWAP1 SUB"]);
                this.emit_one_of(&COMPARISONS);
                this.emit(&format!("@{end} JUMPI"));
            }
            this.word(0);
            this.read(checked);
            this.emit_one_of(&[
                "ADD",
                "SUB",
                "SWAP1 SUB",
                "MUL",
                "SDIV",
                "DIV",
                "SMOD",
                "SWAP1 SAR",
                "SLT",
                "LT",
            ]);
            this.observe();
            this.block();
            this.emit(&format!("{end}:"));
        });
    }

    pub(super) fn counted_loop(&mut self) {
        if self.loop_exits.len() >= 3 {
            return self.assignment();
        }
        self.loop_around(Self::block);
    }

    pub(super) fn loop_around(&mut self, body: impl FnOnce(&mut Self)) {
        let (top, end, turns) = (self.label(), self.label(), self.random.within(1..=9));
        let (step, style) = (self.random.pick(&[1, 1, 32, 7]), self.random.below(5));
        let outer = self.variables.len();
        if self.random.percent(20) {
            // A word of calldata is seldom a small offset, so this exits, and the loop's copy runs.
            self.emit("32 CALLDATALOAD CALLDATALOAD CALLDATALOAD POP");
        }
        // Below the counter is its limit.
        let (test, advance) = match style {
            0 => {
                self.emit("0");
                self.masked(7);
                ("DUP1 ISZERO".to_owned(), "1 SWAP1 SUB".to_owned())
            }
            1 => {
                self.masked(7 * step);
                self.emit("0");
                ("DUP2 DUP2 LT ISZERO".to_owned(), format!("{step} ADD"))
            }
            2 => {
                self.emit(&format!("{} 0", turns * step));
                ("DUP2 DUP2 LT ISZERO".to_owned(), format!("{step} ADD"))
            }
            // The counter crosses a limb's end or the sign's, or outgrows a guard.
            _ => {
                let kind = if style == 3 { Kind::Word } else { Kind::Skewed };
                self.value(kind);
                self.emit(&format!("DUP1 {} ADD SWAP1", turns * step));
                let test = self.random.pick(&["DUP2 DUP2 EQ", "DUP2 DUP2 LT ISZERO", "DUP2 DUP2 SLT ISZERO"]);
                (test.to_owned(), format!("{step} ADD"))
            }
        };
        let counter = self.declare(Kind::Counter);
        if style >= 3 {
            // The body gets a copy that it may assign.
            self.variables.pop();
        }
        self.loop_exits.push((end.clone(), self.height));
        self.emit(&format!("{top}: {test} @{end} JUMPI"));
        self.scope(|this| {
            if style >= 3 {
                this.read(counter);
                this.declare(if style == 3 { Kind::Word } else { Kind::Skewed });
            }
            if this.random.percent(50) {
                this.observation();
            }
            body(this);
        });
        self.emit(&format!("{advance} @{top} JUMP {end}: POP POP"));
        self.loop_exits.pop();
        self.variables.truncate(outer);
    }

    /// Seldom taken, so that the program gets further.
    pub(super) fn early_exit(&mut self) {
        let (stay, height) = (self.label(), self.height);
        self.word(1);
        self.emit(&format!("7 AND 5 XOR @{stay} JUMPI"));
        match (self.random.below(8), self.random.pick_if_any(&self.loop_exits)) {
            (0..5, Some((end, height))) => {
                self.emit(&format!("{} @{end} JUMP", "POP ".repeat(self.height - height)));
            }
            (0..4, _) if self.has("REVERT") => {
                self.word(1);
                self.emit_one_of(&["4 MSTORE 36 0 REVERT", "0x40 MLOAD MSTORE MSIZE 0 REVERT", "0 0 REVERT"]);
            }
            (4, _) => self.emit_one_of(&["INVALID", "#0c", "1 JUMP", "0 NOT MLOAD", "0x10000000 MLOAD"]),
            _ => self.finish(),
        }
        self.height = height;
        self.emit(&format!("{stay}:"));
    }

    pub(super) fn switch(&mut self) {
        let count = self.random.within(2..=6) + if self.random.percent(10) { 10 } else { 0 };
        let end = self.label();
        self.cases(count, |this| {
            this.emit("PC ADD");
            this.observe();
            if this.random.percent(30) {
                this.block();
            }
            this.emit(&format!("@{end} JUMP"));
        });
        self.emit(&format!("{end}:"));
    }

    /// A switch whose cases never meet again, like a contract's external functions.
    pub(super) fn dispatcher(&mut self) {
        let count = self.random.within(3..=7);
        let share = self.byte_limit.saturating_sub(self.bytes) / (count + 1);
        self.cases(count, |this| {
            this.byte_limit = this.bytes + share;
            this.emit("POP");
            this.part("STOP", Self::body);
        });
    }

    /// `case` starts with the value on the stack, and pops it.
    fn cases(&mut self, count: usize, case: impl Fn(&mut Self)) {
        let forms: Vec<Form> =
            Form::ALL.into_iter().filter(|form| self.has("SHR") || !form.uses_shifts()).collect();
        let (form, name) = (self.random.pick(&forms), self.label());
        let Switch { dispatch, data, keys } = form.write(&name, count);
        self.data += &format!(" {data}");
        if form.is_sparse() {
            // Picks one of two keys or something near them, in a way that the compiler cannot follow.
            let (first, second) = (self.random.pick(&keys), self.random.pick(&keys));
            self.masked(1);
            self.emit(&format!("{} MUL {second} XOR", first ^ second));
            self.emit_one_of(&[
                "",
                "CALLVALUE ADD",
                "CALLVALUE 64 SHL ADD",
                "CALLVALUE 32 SHL ADD 0xffffffff AND",
            ]);
        } else if self.random.percent(25) {
            self.word(0);
        } else {
            self.masked(count.next_power_of_two() - 1);
        }
        if !data.is_empty() {
            self.emit("0 0 MSTORE");
        }
        let height = self.height;
        self.emit(&dispatch);
        for label in ["default".to_owned()].into_iter().chain((0..count).map(|index| index.to_string())) {
            self.height = height;
            self.emit(&format!("{name}_{label}:"));
            case(self);
        }
    }

    pub(super) fn odd_jump(&mut self) {
        let (first, second) = (self.label(), self.label());
        match self.random.below(5) {
            // Two ways into one loop.
            0 => {
                self.emit("3");
                self.condition();
                self.emit(&format!("@{second} JUMPI {first}:"));
                self.block();
                self.emit(&format!("{second}:"));
                self.block();
                return self.emit(&format!("1 SWAP1 SUB DUP1 @{first} JUMPI POP"));
            }
            // A loop that grows the stack, and one that takes it down again.
            1 => {
                self.emit("0");
                self.masked(7);
                self.emit(&format!("1 ADD {first}: 1 DUP2 SUB DUP1 @{first} JUMPI POP"));
                return self.emit(&format!("{second}: @{second} JUMPI"));
            }
            2 => {
                self.masked(1);
                self.emit(&format!("@{second}-{first} MUL @{first} ADD JUMP"));
            }
            3 => {
                self.emit(&format!("@{first} @{second}"));
                self.condition();
                let chosen = self.label();
                self.emit(&format!("@{chosen} JUMPI SWAP1 {chosen}: POP"));
                self.emit_one_of(&[
                    "JUMP",
                    "0 MSTORE 0 MLOAD JUMP",
                    "9 TSTORE 9 TLOAD JUMP",
                    "0xffffffff AND JUMP",
                ]);
            }
            _ => {
                self.condition();
                self.emit(&format!("@{second} CALLDATASIZE 0x4000 AND ADD JUMPI"));
            }
        }
        self.emit(&format!("{first}:"));
        self.observation();
        self.emit(&format!("{second}:"));
    }

    /// Rearranges fresh words, so that no variable moves.
    pub(super) fn shuffle(&mut self) {
        let is_deep = self.has("DUPN");
        let count = if is_deep { self.random.within(18..=30) } else { self.random.within(3..=17) };
        self.word(1);
        self.word(1);
        (2..count).for_each(|_| self.emit_one_of(&["PC", "DUP2", "DUP2 DUP2 ADD"]));
        for _ in 0..self.random.within(1..=4) {
            // EIP-8024's encodings of a depth from 17, and of two slots up to 16.
            let single = (self.random.within(17..=count.max(18) - 1) as u8).wrapping_sub(145);
            let low = self.random.within(1..=15);
            let pair = ((self.random.below(low) * 16 + low) as u8) ^ 143;
            let (depth, height) = (self.random.within(1..=16.min(count - 1)), self.height);
            match self.random.below(4) {
                0 if is_deep => self.emit(&format!("DUPN #{single:02x} SUB")),
                1 if is_deep => self.emit(&format!("SWAPN #{single:02x}")),
                2 if is_deep => self.emit(&format!("EXCHANGE #{pair:02x}")),
                _ => self.emit_one_of(&[&format!("SWAP{depth}"), &format!("DUP{depth} SUB")]),
            }
            self.height = height;
        }
        (1..count).for_each(|_| self.emit_one_of(&["SUB", "SUB", "XOR"]));
        self.observe();
    }
}
