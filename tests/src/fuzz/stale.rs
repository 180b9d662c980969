//! Profiles that do not fit what runs: taken from other calldata, and from relatives of the code.

use evm2llvm::{Error, Job, Options, Program, Toolchain, profile::Profile};
use evm2llvm_frontend::disassemble::disassemble;
use revm::bytecode::opcode::{PUSH20, PUSH32};

use crate::random::Random;

/// The same code but for some long immediates, and perhaps any one byte.
fn relative(original: &[u8], random: &mut Random) -> Vec<u8> {
    let long_pushes =
        disassemble(original).filter(|i| [PUSH20, PUSH32].contains(&i.opcode) && !i.immediate.is_empty());
    let mut code = original.to_vec();
    for push in long_pushes {
        if random.percent(60) {
            code[push.pc + random.within(1..=push.immediate.len())] = random.bits() as u8;
        }
    }
    if !code.is_empty() && random.percent(15) {
        let any = random.below(code.len());
        code[any] = random.bits() as u8;
    }
    code
}

fn other_job(job: &Job, random: &mut Random) -> Job {
    let mut job = job.clone();
    for account in job.accounts.values_mut().filter(|account| !account.code.starts_with(&[0xef])) {
        account.code = relative(&account.code, random).into();
    }
    job.transactions.truncate(random.within(1..=job.transactions.len().max(1)));
    for transaction in &mut job.transactions {
        if random.percent(50) {
            transaction.data = random.bytes(transaction.data.len()).into();
        }
    }
    job
}

/// A guest for `jobs`, under a budget that leaves some contracts whole, some in part and some out.
pub fn program(toolchain: &Toolchain, jobs: &[Job], options: &Options) -> Result<Program, Error> {
    let profile_of = |job: &Job| {
        // Seeded by the job alone, so that a case fails alike in any batch.
        let seed = job.accounts.values().map(|account| account.code.len() as u64).sum();
        [0, 1].map(|stream| Profile::of_job(&other_job(job, &mut Random::new(seed, stream))))
    };
    let profile = jobs.iter().flat_map(profile_of).fold(Profile::default(), Profile::merged);
    let selection = toolchain.select(&profile, &[], Some(5 * profile.code_bytes() as u64), options)?;
    toolchain.link_contracts(selection.contracts(), options)
}
