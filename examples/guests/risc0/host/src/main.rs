//! Runs a guest on RISC Zero's executor, and prints its cycles, paging included, and its output.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::Read;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use risc0_binfmt::{MemoryImage, Program};
use risc0_circuit_rv32im::MAX_INSN_CYCLES;
use risc0_circuit_rv32im::execute::{
    CycleLimit, DEFAULT_SEGMENT_LIMIT_PO2, Executor, Syscall, SyscallContext,
};

const INPUT: u32 = 0;
const OUTPUT: u32 = 1;
const PANIC: u32 = 2;
/// Stands in for the Keccak coprocessor: a state that is written here is read back permuted.
const KECCAK: u32 = 3;

#[derive(Default)]
struct Streams {
    input: RefCell<VecDeque<u8>>,
    output: RefCell<Vec<u8>>,
    permuted: RefCell<VecDeque<u8>>,
}

impl Syscall for Streams {
    fn host_read(&self, _: &mut impl SyscallContext, stream: u32, out: &mut [u8]) -> Result<u32> {
        match stream {
            INPUT => self.input.borrow_mut().read_exact(out)?,
            KECCAK => self.permuted.borrow_mut().read_exact(out)?,
            _ => bail!("the guest read the unknown stream {stream}"),
        }
        Ok(out.len() as u32)
    }

    fn host_write(&self, _: &mut impl SyscallContext, stream: u32, bytes: &[u8]) -> Result<u32> {
        match stream {
            OUTPUT => self.output.borrow_mut().extend(bytes),
            PANIC => bail!("the guest {}", String::from_utf8_lossy(bytes)),
            KECCAK => {
                let lanes: &[[u8; 8]; 25] = bytes.as_chunks().0.try_into()?;
                let mut state = lanes.map(u64::from_le_bytes);
                keccak::f1600(&mut state);
                self.permuted.borrow_mut().extend(state.map(u64::to_le_bytes).as_flattened());
            }
            _ => bail!("the guest wrote to the unknown stream {stream}"),
        }
        Ok(bytes.len() as u32)
    }
}

fn main() -> Result<()> {
    let read_argument =
        |index| anyhow::Ok(fs::read(env::args().nth(index).context("usage: risc0-host ELF INPUT")?)?);
    let (image, input) =
        (MemoryImage::new_kernel(Program::load_elf(&read_argument(1)?, u32::MAX)?), read_argument(2)?);
    let streams = Streams::default();
    streams.input.borrow_mut().extend((input.len() as u32).to_le_bytes().into_iter().chain(input));

    // A misaligned access traps, and with no handler that is an error.
    let mut executor = Executor::new(image, &streams, None, Vec::new(), None);
    let result = executor.run(DEFAULT_SEGMENT_LIMIT_PO2, MAX_INSN_CYCLES, CycleLimit::None, |_| Ok(()))?;
    ensure!(result.claim.terminate_state.is_some(), "the guest did not finish");
    let output: String = streams.output.borrow().iter().map(|byte| format!("{byte:02x}")).collect();
    println!("{} {output}", result.user_cycles + result.paging_cycles);
    Ok(())
}
