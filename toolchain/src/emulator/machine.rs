//! The run loop. It decodes each straight run of instructions once, when first reached, and counts by
//! the run rather than by the instruction.

use std::sync::Mutex;

use ckb_vm::{
    Instruction, Memory as _, Register,
    instructions::{Thread, ThreadFactory, extract_opcode, is_basic_block_end_instruction},
    registers::RA,
};
use evm2llvm_protocol::Job;
use rayon::prelude::*;

use super::{
    Fault, FaultKind, Image, Outcome, RunOptions,
    cpu::{self, Cpu},
    handovers::{Handovers, Sign},
    host::Host,
    memory::Memory,
    meter::{Meter, Tally},
};

/// Runs each job in a fresh process of the guest, so that none can disturb another or its counts.
pub fn run_all(image: &Image, jobs: &[Job], options: RunOptions) -> Vec<Result<Outcome, Fault>> {
    if image.is_64_bit { run_on::<u64>(image, jobs, options) } else { run_on::<u32>(image, jobs, options) }
}

fn run_on<R: Register + Send>(
    image: &Image,
    jobs: &[Job],
    options: RunOptions,
) -> Vec<Result<Outcome, Fault>> {
    // Machines are reused for the code that they have decoded.
    let idle = Mutex::new(Vec::new());
    let idle = || idle.lock().expect("nothing panics while holding the lock");
    let run = |job| {
        let reused = idle().pop();
        let mut machine = reused.map_or_else(|| Machine::<R>::new(image), Ok)?;
        let outcome = machine.run(job, options);
        idle().push(machine);
        outcome
    };
    jobs.par_iter().with_max_len(1).map(run).collect()
}

struct Machine<'a, R: Register> {
    image: &'a Image,
    cpu: Cpu<R>,
    handlers: ThreadFactory<Cpu<R>>,
    /// For each instruction in the text, one more than the index of the block that starts there, or 0.
    block_numbers: Vec<u32>,
    blocks: Vec<Block>,
    instructions: Vec<(Thread<Cpu<R>>, Instruction)>,
    /// Only while profiling.
    handovers: Option<Handovers>,
}

struct Block {
    first_instruction: u32,
    tally: Tally,
    sign: Option<Sign>,
}

impl AsMut<Tally> for Block {
    #[inline(always)]
    fn as_mut(&mut self) -> &mut Tally {
        &mut self.tally
    }
}

impl<'a, R: Register> Machine<'a, R> {
    fn new(image: &'a Image) -> Result<Self, Fault> {
        let memory = Memory::with_image(image).map_err(|error| Fault {
            kind: error.into(),
            pc: image.entry,
            place: "the loader".to_owned(),
        })?;
        Ok(Self {
            image,
            cpu: Cpu::new(memory),
            handlers: ThreadFactory::create(),
            block_numbers: vec![0; (image.text.end - image.text.start) as usize / 4],
            blocks: Vec::new(),
            instructions: Vec::new(),
            handovers: None,
        })
    }

    fn run(&mut self, job: &Job, options: RunOptions) -> Result<Outcome, Fault> {
        self.handovers = options.profile.then(Handovers::default);
        let result = self.run_to_exit(job, options.instruction_limit.unwrap_or(u64::MAX));
        let profile = self.blocks.iter_mut().map(|block| block.tally.reset());
        let profile = profile.filter(|block| options.profile && block.hits.total() > 0).collect();
        let handovers = self.handovers.take().map(Handovers::finish).unwrap_or_default();
        result.map(|outcome| Outcome { profile, handovers, ..outcome }).map_err(|kind| {
            let (pc, ra) = (self.cpu.pc.to_u64(), self.cpu.register(RA));
            Fault {
                kind,
                pc,
                place: format!("{} (ra in {})", self.image.describe(pc), self.image.describe(ra)),
            }
        })
    }

    /// On a fault, `cpu.pc` is the instruction at fault.
    fn run_to_exit(&mut self, job: &Job, mut fuel: u64) -> Result<Outcome, FaultKind> {
        self.cpu.registers.fill(R::zero());
        self.cpu.next_pc = R::from_u64(self.image.entry);
        self.cpu.memory.reset(self.image)?;
        let (mut host, mut meter) = (Host::new(job), Meter::default());
        loop {
            self.run_to_ecall(&mut meter, &mut fuel)?;
            if let Some(outcome) = host.serve(&mut self.cpu, &mut meter)? {
                let (counts, dispatch_cost) = meter.finish();
                return Ok(Outcome { counts, dispatch_cost, ..outcome });
            }
        }
    }

    fn run_to_ecall(&mut self, meter: &mut Meter, fuel: &mut u64) -> Result<(), FaultKind> {
        loop {
            let pc = self.cpu.next_pc.to_u64();
            let index = self.block_at(pc)?;
            if meter.counting && meter.enter(&mut self.blocks, index) {
                let return_block = self.block_at(self.cpu.register(RA))?;
                self.blocks[return_block].tally.mark_as_return();
            }
            let block = &self.blocks[index];
            if let (Some(sign), Some(handovers)) = (block.sign, &mut self.handovers) {
                handovers.note(sign, &self.cpu)?;
            }
            let length = block.tally.profile.instructions as usize;
            let end = pc + 4 * length as u64;
            // Only a block's last instruction can read or set the pc.
            (self.cpu.pc, self.cpu.next_pc) = (R::from_u64(end - 4), R::from_u64(end));
            let Some(left) = fuel.checked_sub(length as u64) else { return Err(FaultKind::InstructionLimit) };
            *fuel = left;
            let mut instructions = self.instructions[block.first_instruction as usize..][..length].iter();
            while let Some(&(handler, instruction)) = instructions.next() {
                if let Err(error) = handler(&mut self.cpu, instruction) {
                    self.cpu.pc = R::from_u64(end - 4 - 4 * instructions.len() as u64);
                    return if matches!(error, ckb_vm::Error::Yield) { Ok(()) } else { Err(error.into()) };
                }
            }
        }
    }

    #[inline(always)]
    fn block_at(&mut self, pc: u64) -> Result<usize, FaultKind> {
        // The rotation sends a misaligned pc out of range.
        let slot = pc.wrapping_sub(self.image.text.start).rotate_right(2) as usize;
        match self.block_numbers.get(slot) {
            Some(0) => self.decode_block(pc, slot),
            Some(&number) => Ok(number as usize - 1),
            None => Err(FaultKind::WildJump(pc)),
        }
    }

    #[cold]
    fn decode_block(&mut self, pc: u64, slot: usize) -> Result<usize, FaultKind> {
        let first = self.instructions.len();
        for address in (pc..self.image.next_boundary(pc)).step_by(4) {
            let bits = self.cpu.memory.execute_load32(address)?;
            let Some(instruction) = cpu::decode::<R>(bits, self.image.has_extensions) else {
                if address > pc {
                    break;
                }
                self.cpu.pc = R::from_u64(pc);
                return Err(FaultKind::IllegalInstruction(bits));
            };
            self.instructions.push((self.handlers[extract_opcode(instruction)], instruction));
            if is_basic_block_end_instruction(instruction) {
                break;
            }
        }
        let tally = Tally::new(self.image, pc, (self.instructions.len() - first) as u32);
        self.blocks.push(Block { first_instruction: first as u32, tally, sign: Sign::at(self.image, pc) });
        self.block_numbers[slot] = self.blocks.len() as u32;
        Ok(self.blocks.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::{Bytes, bytes};

    use super::*;
    use crate::{Engine, Options, Toolchain, call_job, compare, native};

    #[test]
    fn a_fault_in_one_job_leaves_the_others_and_their_counts_alone() {
        let toolchain = Toolchain { instruction_limit: Some(2_000_000), ..Toolchain::new().unwrap() };
        let options = Options::default();
        let job = |code| call_job(options.fork, code, Bytes::new(), 10_000_000);
        // The first hashes with the SHA-256 precompile and returns the hash; the second loops.
        let (hashing, endless) = (job(bytes!("60205f5f5f60025afa60205ff3")), job(bytes!("5b5f56")));
        let jobs = [hashing.clone(), endless, hashing];
        let [first, stopped, again] =
            toolchain.run_jobs(&jobs, &options, Engine::Baseline).unwrap().try_into().unwrap();
        assert_eq!(stopped.unwrap_err().kind, FaultKind::InstructionLimit);
        let (first, again) = (first.unwrap(), again.unwrap());
        assert_eq!(compare(&native::run(&jobs[0]).receipts, &first.receipts), []);
        assert_eq!(first.counts, again.counts);
        assert!(0 < first.total().code && first.total().code < first.total().total);
    }
}
