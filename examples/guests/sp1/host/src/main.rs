//! Runs a guest on SP1's executor, and prints its prover gas and its public values.

use std::error::Error;
use std::sync::Arc;
use std::{env, fs};

use sp1_core_executor::{
    GAS_TRACE_CHUNK_THRESHOLD, GasEstimatingVMEnum, MinimalExecutorEnum, Program, SP1CoreOpts,
};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let program = Arc::new(Program::from_elf(&arguments.next().ok_or("usage: sp1-host ELF [INPUT]")?)?);
    let mut executor = MinimalExecutorEnum::new(program.clone(), false, Some(GAS_TRACE_CHUNK_THRESHOLD));
    for input in arguments {
        executor.with_input(&fs::read(input)?);
    }
    let (mut gas, mut instructions) = (0, 0);
    while let Some(chunk) = executor.execute_chunk() {
        // Unlike the fast executor, this one refuses a misaligned access.
        let mut estimator = GasEstimatingVMEnum::new(&chunk, program.clone(), [0; _], SP1CoreOpts::default());
        let report = estimator.execute()?;
        gas += report.gas().ok_or("the executor estimated no gas")?;
        instructions += report.total_instruction_count();
    }
    assert_eq!(instructions, executor.global_clk(), "every instruction is priced");
    if executor.exit_code() != 0 {
        return Err(format!("the guest exited with status {}", executor.exit_code()).into());
    }
    let output: String = executor.public_values_stream().iter().map(|byte| format!("{byte:02x}")).collect();
    println!("{gas} {output}");
    Ok(())
}
