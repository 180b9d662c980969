//! Loads, stores, copies and hashes.

use super::{Generator, Kind};

impl Generator<'_> {
    pub(super) fn load(&mut self) {
        self.offset();
        self.emit_one_of(&["MLOAD", "MLOAD", "MLOAD", "MLOAD", "MLOAD", "CALLDATALOAD"]);
    }

    pub(super) fn store(&mut self) {
        match self.random.below(8) {
            // A load across a store that may alias it.
            0 | 1 => {
                self.word(1);
                self.offset();
                self.emit("SWAP1 DUP2 MSTORE");
                self.block();
                self.emit("MLOAD");
                self.observe();
            }
            2 => {
                self.offset();
                self.emit("DUP1 MLOAD");
                self.word(0);
                self.emit("ADD SWAP1 MSTORE");
            }
            _ => {
                self.word(1);
                self.offset();
                self.emit_one_of(&["MSTORE", "MSTORE", "MSTORE", "MSTORE", "MSTORE8"]);
            }
        }
    }

    pub(super) fn allocation(&mut self) {
        if !self.has_free_pointer {
            return self.store();
        }
        match self.random.below(10) {
            0 => {
                self.offset();
                self.emit("0x40 MSTORE");
            }
            1 => self.emit_one_of(&[
                "0x20 0x40 MSTORE",
                "0x41 0x5f MSTORE8",
                "0 0x40 MSTORE",
                "0x40 0x40 MSTORE",
            ]),
            // The pointer is huge for a while, as when assembly borrows its word.
            2 => {
                self.emit("0x40 MLOAD");
                self.word(1);
                self.emit("0x40 MSTORE 0x40 MLOAD");
                self.observe();
                self.emit("0x40 MSTORE");
            }
            _ => {
                self.emit("0x40 MLOAD DUP1");
                self.length();
                self.emit_one_of(&["ADD", "31 ADD 31 NOT AND ADD"]);
                self.emit("0x40 MSTORE");
                self.declare(Kind::Offset);
            }
        }
    }

    pub(super) fn copy(&mut self) {
        match self.random.below(12) {
            0 if self.has("RETURNDATACOPY") => {
                self.emit_one_of(&["RETURNDATASIZE 0", "RETURNDATASIZE 0", "2 RETURNDATASIZE DIV DUP1"]);
                self.offset();
                self.emit("RETURNDATACOPY");
            }
            // With no length, any offset will do.
            1 => {
                self.emit("0");
                self.word(0);
                self.word(0);
                self.emit_one_of(&["CALLDATACOPY", "CODECOPY", "MCOPY"]);
            }
            2 | 3 => {
                self.length();
                self.word(0);
                self.offset();
                self.emit_one_of(&["CALLDATACOPY", "CODECOPY"]);
            }
            4 => {
                self.length();
                self.offset();
                self.offset();
                self.address();
                self.emit("EXTCODECOPY");
            }
            _ => {
                self.length();
                self.offset();
                self.offset();
                self.emit_one_of(&["CALLDATACOPY", "CODECOPY", "MCOPY", "MCOPY"]);
            }
        }
    }

    /// Reverses enough bytes for memory to turn round, and goes on to use it so.
    pub(super) fn repeated_bulk(&mut self) {
        if !self.loop_exits.is_empty() {
            return self.copy();
        }
        let (top, is_code) = (self.label(), self.random.percent(25));
        let body = if is_code { "CODESIZE DUP2 0x300 CODECOPY" } else { "0x400 DUP2 KECCAK256 0x200 MSTORE" };
        self.emit(&format!("60 {top}: {body} 1 SWAP1 SUB DUP1 @{top} JUMPI POP"));
        if self.random.percent(25) {
            // So far that memory must move.
            let offset = self.random.within(0x800..=0x5000);
            self.emit(&format!("CODESIZE 0 {offset} CODECOPY MSIZE 0 KECCAK256 0x220 MSTORE"));
        }
        self.loop_around(|this| {
            this.block();
            let length = this.random.within(120..=0x400);
            this.push(length);
            if is_code {
                this.offset();
                this.offset();
                return this.emit_one_of(&["CODECOPY", "ADDRESS EXTCODECOPY"]);
            }
            this.offset();
            this.emit_one_of(&["KECCAK256", "KECCAK256", "LOG0 0", "32 SWAP2 0x220 SWAP2 0 2 9000 CALL"]);
            this.observe();
        });
    }

    pub(super) fn range(&mut self) {
        self.length();
        self.offset();
    }

    pub(super) fn hash(&mut self) {
        match self.random.below(5) {
            0 | 1 => self.range(),
            2 => self.emit("64 0"),
            _ => {
                self.key();
                self.emit("0 MSTORE");
                self.emit_one_of(&["1 32 MSTORE", "2 32 MSTORE", "CALLER 32 MSTORE", ""]);
                self.emit("64 0");
            }
        }
        self.emit("KECCAK256");
    }
}
