//! Notes each way by which control reaches the interpreter, and the opcodes that it then runs.

use std::{collections::HashMap, mem::offset_of};

use alloy_primitives::{B256, keccak256};
use ckb_vm::{Error, Register, registers::A0};
use evm2llvm_runtime::{Code, Frame, abi::FRAME_REGISTER, exit::Header};
use serde::{Deserialize, Serialize};

use super::{Image, cpu::Cpu};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handover {
    pub code_hash: B256,
    /// Where compiled code left off. `None` if the frame started in the interpreter.
    pub exit_pc: Option<u32>,
    pub times: u64,
    pub opcodes: u64,
}

/// What entering a block says about the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sign {
    Start,
    Exit,
    Opcodes(u8),
}

impl Sign {
    pub fn at(image: &Image, address: u64) -> Option<Self> {
        let function = image.function_at(address).filter(|function| function.address == address);
        match (function.map(|function| function.name.as_str()), image.steps_at(address)) {
            (Some("evm2llvm.routine.interpret"), _) => Some(Self::Start),
            (Some("evm2llvm.routine.exit" | "evm2llvm.routine.exit_last"), _) => Some(Self::Exit),
            (_, 0) => None,
            (_, steps) => Some(Self::Opcodes(steps as u8)),
        }
    }
}

#[derive(Default)]
pub(super) struct Handovers {
    found: Vec<Handover>,
    indices: HashMap<(B256, Option<u32>), usize>,
    /// The code last seen at each address, which saves hashing it again.
    codes: HashMap<u64, (Vec<u8>, B256)>,
    /// The latest handover in each frame, by the frame's address.
    latest: HashMap<u64, usize>,
    /// The entry of `latest` that was used last.
    running: (u64, usize),
}

impl Handovers {
    #[inline]
    pub fn note<R: Register>(&mut self, sign: Sign, cpu: &Cpu<R>) -> Result<(), Error> {
        let frame = cpu.register(FRAME_REGISTER.into());
        let Sign::Opcodes(count) = sign else { return self.begin(sign, frame, cpu) };
        if self.running.0 != frame {
            let Some(&index) = self.latest.get(&frame) else { return Ok(()) };
            self.running = (frame, index);
        }
        self.found[self.running.1].opcodes += u64::from(count);
        Ok(())
    }

    #[cold]
    fn begin<R: Register>(&mut self, sign: Sign, frame: u64, cpu: &Cpu<R>) -> Result<(), Error> {
        // Guests stay below 4 GiB, so the low half of a pointer is all of it.
        let read = |base: u64, offset: usize| {
            let bytes = cpu.memory.read(base + offset as u64, 4)?;
            Ok::<_, Error>(u32::from_le_bytes(bytes.try_into().expect("four bytes were read")))
        };
        let code_field = |offset| read(frame, offset_of!(Frame, code) + offset).map(u64::from);
        let address = code_field(offset_of!(Code, bytes))?;
        let code = cpu.memory.read(address, code_field(offset_of!(Code, len))?)?;
        // Creation code is freed, and other code may take its address.
        let code_hash = match self.codes.get(&address) {
            Some((known, hash)) if known == code => *hash,
            _ => self.codes.entry(address).insert_entry((code.to_vec(), keccak256(code))).get().1,
        };
        let exit_pc =
            (sign == Sign::Exit).then(|| read(cpu.register(A0), offset_of!(Header, pc))).transpose()?;
        let index = *self.indices.entry((code_hash, exit_pc)).or_insert_with(|| {
            self.found.push(Handover { code_hash, exit_pc, times: 0, opcodes: 0 });
            self.found.len() - 1
        });
        self.found[index].times += 1;
        self.latest.insert(frame, index);
        self.running = (frame, index);
        Ok(())
    }

    pub fn finish(self) -> Vec<Handover> {
        self.found
    }
}
