//! Storage, accounts, logs, calls, creation and the end of a frame.

use revm::primitives::hex;

use super::{FIRST_WORD, Generator, Kind};
use crate::{
    assembler::{assemble, deployer},
    fuzz::case::{DELEGATOR, EMPTY_ACCOUNT},
    world::{PRECOMPILES, contract_address},
};

const INIT_CODES: [&str; 9] = [
    "",
    "CALLVALUE 1 SSTORE CALLER 0 MSTORE 32 0 RETURN",
    "GAS 0 MSTORE 32 0 REVERT",
    "0xef 0 MSTORE8 1 0 RETURN",
    "0x6001 0 RETURN",
    "CALLER SELFDESTRUCT",
    "ADDRESS SELFDESTRUCT",
    "0 0 0 0 0 CALLER 5000 CALL 0 0 LOG1",
    "0 0 0 CREATE 0 SSTORE",
];
const DEPLOYED_CODES: [&str; 3] =
    ["CALLER SELFDESTRUCT", "0 SLOAD 1 ADD DUP1 0 SSTORE 0 MSTORE 32 0 RETURN", "ADDRESS SELFDESTRUCT"];

impl Generator<'_> {
    /// One of a few, which may be equal without the compiler knowing.
    pub(super) fn key(&mut self) {
        if let Some(variable) = self.variable(Kind::Word).filter(|_| self.random.percent(20)) {
            return self.read(variable);
        }
        if self.keys.len() < 3 {
            let (slot, word) = (self.random.below(4), FIRST_WORD + 32 * self.random.below(2));
            let keys =
                [slot.to_string(), format!("{word} CALLDATALOAD"), format!("{word} CALLDATALOAD 3 AND")];
            self.keys.push(self.random.pick(&keys));
        }
        let key = self.random.pick(&self.keys);
        self.emit(&key);
    }

    fn slot(&mut self) {
        if self.random.percent(20) { self.hash() } else { self.key() }
    }

    pub(super) fn storage_read(&mut self) {
        self.slot();
        self.emit_one_of(&["SLOAD", "SLOAD", "TLOAD"]);
    }

    pub(super) fn storage_write(&mut self) {
        if self.random.percent(35) {
            let (load, store) = if self.has("TLOAD") && self.random.percent(30) {
                ("TLOAD", "TSTORE")
            } else {
                ("SLOAD", "SSTORE")
            };
            self.slot();
            self.emit(&format!("DUP1 {load}"));
            self.block();
            // Writing back what was there exercises the refunds.
            self.emit_one_of(&[&format!("DUP2 {load} SWAP2 {store}"), &format!("SWAP1 {load} SUB")]);
            return self.observe();
        }
        if self.random.percent(30) {
            self.masked(1)
        } else {
            self.word(1)
        }
        self.slot();
        self.emit_one_of(&["SSTORE", "SSTORE", "TSTORE"]);
    }

    pub(super) fn address(&mut self) {
        let (any, precompile) = (contract_address(self.random.below(4)), self.random.within(1..=18));
        match self.random.below(10) {
            0 => self.emit_one_of(&["CALLER", "COINBASE", "ORIGIN"]),
            1 => self.push(format_args!("{DELEGATOR:#x}")),
            2 => self.push(format_args!("{EMPTY_ACCOUNT:#x}")),
            3 => self.word(0),
            4 => self.push(precompile),
            5 | 6 => self.emit_one_of(&["1", "2", "3", "4", "4", "4", "0x100"]),
            _ => self.push(format_args!("{any:#x}")),
        }
    }

    pub(super) fn account_read(&mut self) {
        if self.random.percent(25) {
            self.masked(0x1ff);
            return self.emit_one_of(&["BLOCKHASH", "1 AND BLOBHASH"]);
        }
        self.address();
        self.emit_one_of(&["BALANCE", "EXTCODESIZE", "EXTCODEHASH"]);
    }

    pub(super) fn log(&mut self) {
        let topics = self.random.below(5);
        (0..topics).for_each(|_| self.word(0));
        self.range();
        self.emit(&format!("LOG{topics}"));
    }

    pub(super) fn message_call(&mut self) {
        let opcode = self.random.pick(&["CALL", "CALL", "CALLCODE", "DELEGATECALL", "STATICCALL"]);
        let opcode = if self.has(opcode) { opcode } else { "CALL" };
        let precompile = self.random.percent(20).then(|| self.random.pick(&PRECOMPILES));
        let is_to_callee = precompile.is_none() && !self.callees.is_empty() && self.random.percent(80);
        self.range();
        if let Some((_, length)) = precompile {
            // Most accept the zeros of fresh memory.
            self.push(length);
            self.emit_one_of(&["0x700", "0x703", "0x80"]);
        } else if is_to_callee && self.random.percent(80) {
            self.emit("CALLDATASIZE");
            self.offset();
            self.emit("DUP2 0 DUP3 CALLDATACOPY");
        } else {
            self.range();
        }
        if matches!(opcode, "CALL" | "CALLCODE") {
            self.emit_one_of(&["0", "0", "0", "0", "1", "600", "CALLVALUE", "0 NOT"]);
        }
        if let Some((address, _)) = precompile {
            self.emit(&format!("{address} 60000"));
        } else if is_to_callee {
            let callee = contract_address(self.random.within(self.callees.start..=self.callees.end - 1));
            self.push(format_args!("{callee:#x}"));
            // Before the 63/64 rule, asking for all the gas is a halt.
            let all = if self.has("REVERT") { "GAS" } else { "2 GAS DIV" };
            self.emit_one_of(&[all, all, "2 GAS DIV", "100000", "100000", "2300"]);
        } else {
            // This may be a call back, and little gas keeps that short.
            self.address();
            self.emit_one_of(&["0", "700", "5000", "30000", "30000"]);
        }
        self.emit(opcode);
        self.observe();
        if self.has("RETURNDATACOPY") && self.random.percent(50) {
            self.emit_one_of(&["RETURNDATASIZE 0", "RETURNDATASIZE 0", "RETURNDATASIZE 0", "32 1"]);
            self.emit_one_of(&["0x300 RETURNDATACOPY", "0x104 RETURNDATACOPY", "0x61 RETURNDATACOPY"]);
        }
    }

    pub(super) fn creation(&mut self) {
        let init_code = match self.random.percent(50) {
            true => assemble(self.random.pick(&INIT_CODES)),
            false => deployer(&assemble(self.random.pick(&DEPLOYED_CODES))),
        };
        let (label, length, is_salted) =
            (self.label(), init_code.len(), self.has("CREATE2") && self.random.percent(50));
        self.data += &format!(" {label}= #{}", hex::encode(init_code));
        if is_salted {
            self.masked(1);
        }
        self.push(length);
        self.offset();
        self.emit(&format!("DUP2 @{label} DUP3 CODECOPY"));
        self.emit_one_of(&["0", "0", "1", "2000"]);
        self.emit(if is_salted { "CREATE2" } else { "CREATE" });
        self.emit_one_of(&["", "DUP1 EXTCODESIZE ADD", "32 0 0 0 1 DUP6 70000 CALL ADD"]);
        self.observe();
    }

    pub(super) fn finish(&mut self) {
        let height = self.height;
        self.part("STOP", |this| match this.random.below(20) {
            0 => {
                this.address();
                this.emit("SELFDESTRUCT");
            }
            1 => {
                this.range();
                this.emit_one_of(&["RETURN", "RETURN", "REVERT", "STOP"]);
            }
            2 => this.emit_one_of(&["MSIZE 0 REVERT", "STOP"]),
            _ => this.emit_one_of(&["MSIZE 0 RETURN", "0x300 0 RETURN"]),
        });
        self.height = height;
    }
}
