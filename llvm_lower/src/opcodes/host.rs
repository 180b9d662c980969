//! The opcodes that hooks carry out, and those that end the frame.

use evm2llvm_frontend::opcode::{self, *};
use evm2llvm_runtime::Status;
use evm2llvm_runtime::abi::Hook;

use crate::emit::{Emitter, Int, Word, field};

impl<'ctx> Emitter<'ctx> {
    /// Passes the opcode's ranges as arguments, and its other operands as words.
    pub(super) fn ask_host(&self, opcode: u8, args: &[Word<'ctx>]) {
        let (hook, last) = match opcode {
            SLOAD => (Hook::Sload, None),
            SSTORE => (Hook::Sstore, None),
            TLOAD => (Hook::Tload, None),
            TSTORE => (Hook::Tstore, None),
            BALANCE => (Hook::Balance, None),
            SELFBALANCE => (Hook::SelfBalance, None),
            EXTCODESIZE => (Hook::CodeSize, None),
            EXTCODEHASH => (Hook::CodeHash, None),
            EXTCODECOPY => (Hook::CodeCopy, None),
            BLOCKHASH => (Hook::BlockHash, None),
            BLOBHASH => (Hook::BlobHash, None),
            SELFDESTRUCT => (Hook::SelfDestruct, None),
            LOG0..=LOG4 => (Hook::Log, Some(opcode - LOG0)),
            CREATE | CREATE2 => (Hook::Create, Some(opcode)),
            CALL | CALLCODE | DELEGATECALL | STATICCALL => (Hook::Call, Some(opcode)),
            _ => unreachable!("{} has no hook", name(opcode)),
        };
        let in_ranges: Vec<usize> =
            opcode::row(opcode).ranges.iter().flat_map(|&(offset, len)| [offset, len]).collect();
        let words: Vec<Word<'ctx>> =
            (0..args.len()).filter(|index| !in_ranges.contains(index)).map(|index| args[index]).collect();
        let ranges = in_ranges.iter().map(|&index| self.fit(&args[index], self.xlen));
        let numbers: Vec<Int<'ctx>> = ranges.chain(last.map(|last| self.limb(last.into()))).collect();
        self.hook(hook, &words, &numbers);
    }

    pub(super) fn finish_frame(&self, opcode: u8, args: &[Word<'ctx>]) {
        if let [offset, len] = args {
            self.set(field!(output.origin), self.to_address(self.memory(self.fit(offset, self.xlen), 0)));
            self.set(field!(output.len), self.fit(len, self.xlen));
        }
        self.halt(match opcode {
            STOP => Status::Stop,
            RETURN => Status::Return,
            REVERT => Status::Revert,
            _ => {
                self.ask_host(opcode, args);
                Status::SelfDestruct
            }
        });
    }
}
