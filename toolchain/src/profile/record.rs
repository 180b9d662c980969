//! Profiles a block on stock revm, on this machine.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use alloy_primitives::{B256, Bytes};
use evm2llvm_lower::family;
use evm2llvm_protocol::Context;
use revm::{
    Inspector,
    bytecode::opcode::{CALLDATALOAD, JUMPDEST, JUMPI, MLOAD},
    interpreter::{
        CallInputs, CallOutcome, CreateInputs, CreateOutcome, Interpreter, interpreter_types::Jumps,
    },
};

use super::{Family, Load, Profile};
use crate::{Job, native};

/// The use of one code, indexed by pc.
struct Use {
    hash: B256,
    code: Bytes,
    opcodes: u64,
    is_hot: Vec<bool>,
    loads: Vec<Load>,
}

#[derive(Default)]
struct Recorder {
    opcodes: u64,
    uses: Vec<Use>,
    indices: HashMap<B256, usize>,
    /// For each open frame, its index in `uses` and its last pc; `None` for creation code.
    frames: Vec<Option<(usize, Option<usize>)>>,
}

impl Inspector<Context> for Recorder {
    fn call(&mut self, _: &mut Context, inputs: &mut CallInputs) -> Option<CallOutcome> {
        let (hash, bytecode) = &inputs.known_bytecode;
        let index = *self.indices.entry(*hash).or_insert_with(|| {
            // Execution can run on into the padding.
            let (code, len) = (bytecode.original_bytes(), bytecode.bytes_slice().len());
            self.uses.push(Use {
                hash: *hash,
                code,
                opcodes: 0,
                is_hot: vec![false; len],
                loads: vec![Load::default(); len],
            });
            self.uses.len() - 1
        });
        self.frames.push(Some((index, None)));
        None
    }

    fn create(&mut self, _: &mut Context, _: &mut CreateInputs) -> Option<CreateOutcome> {
        self.frames.push(None);
        None
    }

    fn call_end(&mut self, _: &mut Context, _: &CallInputs, _: &mut CallOutcome) {
        self.frames.pop();
    }

    fn create_end(&mut self, _: &mut Context, _: &CreateInputs, _: &mut CreateOutcome) {
        self.frames.pop();
    }

    fn step(&mut self, interpreter: &mut Interpreter, _: &mut Context) {
        self.opcodes += 1;
        let Some(Some((index, last))) = self.frames.last_mut() else { return };
        let (used, pc) = (&mut self.uses[*index], interpreter.bytecode.pc());
        let last = last.replace(pc).map(|last| (last, used.code[last]));
        used.opcodes += 1;
        used.is_hot[pc] |=
            last.is_none_or(|(_, opcode)| opcode == JUMPI) || interpreter.bytecode.opcode() == JUMPDEST;
        if let (Some((last, MLOAD | CALLDATALOAD)), Ok(word)) = (last, interpreter.stack.peek(0)) {
            let load = &mut used.loads[last];
            *load = Load { count: load.count + 1, most_bits: load.most_bits.max(word.bit_len() as u16) };
        }
    }
}

impl Profile {
    /// The profile of one block.
    pub fn of_job(job: &Job) -> Self {
        let (_, recorder) = native::inspect(job, Recorder::default(), |_| ());
        let mut profile = Self { blocks: 1, opcodes: recorder.opcodes, families: BTreeMap::new() };
        for used in recorder.uses.into_iter().filter(|used| used.opcodes > 0) {
            let family = Family {
                members: BTreeSet::from([used.hash]),
                varying: BTreeSet::new(),
                blocks: 1,
                opcodes: used.opcodes,
                peak_opcodes: used.opcodes,
                hot: (0..).zip(used.is_hot).filter_map(|(pc, is_hot)| is_hot.then_some(pc)).collect(),
                loads: (0..).zip(used.loads).filter(|(_, load)| load.count > 0).collect(),
                code: used.code,
            };
            profile.add(family::key(&family.code).into(), family, true);
        }
        profile
    }
}
