//! The cost of a loop, and of a switch.

use evm2llvm::{Engine, Fork, Job, Outcome, Target};
use evm2llvm_tests::{
    assembler::assemble,
    switches::{Form, switch_program},
    world::{add_call, calldata, world},
};
use revm::primitives::U256;

use crate::{Result, measure, print_table};

fn job(source: &str, calls: impl IntoIterator<Item = Vec<U256>>) -> Job {
    let mut job = Job { record_reads: false, ..world(Fork::default(), &[assemble(source)]) };
    for words in calls {
        // With an odd length, calldata costs the same to load whatever it holds and wherever it lies.
        add_call(&mut job, [&calldata(&words)[..], &[0]].concat().into(), 10_000_000);
    }
    job
}

pub fn counted_loop() -> Result<()> {
    const TURNS: u64 = 1000;
    let counting_down = |count: &str| {
        format!(
            "{count} 32 CALLDATALOAD top: @back SWAP1 @double JUMP \
             back: SWAP1 1 SWAP1 SUB SWAP1 DUP2 @top JUMPI"
        )
    };
    let counting_up = |count: &str| {
        format!(
            "{count} 0 32 CALLDATALOAD top: DUP3 DUP3 LT ISZERO @end JUMPI @back SWAP1 @double JUMP \
             back: SWAP1 1 ADD SWAP1 @top JUMP end:"
        )
    };
    let names = ["down from a constant", "down from calldata", "up to a constant", "up to calldata"];
    let mut jobs = Vec::new();
    for write in [&counting_down as &dyn Fn(&str) -> String, &counting_up] {
        for is_constant in [true, false] {
            for turns in [TURNS, 2 * TURNS] {
                let body = write(&if is_constant { turns.to_string() } else { "0 CALLDATALOAD".to_owned() });
                let source = format!("{body} 0 MSTORE 32 0 RETURN double: DUP1 ADD SWAP1 JUMP");
                jobs.push(job(&source, [vec![U256::from(turns), U256::MAX / U256::from(7)]]));
            }
        }
    }
    let mut rows = names.map(|name| vec![name.to_owned()]);
    for target in [Target::Riscv64, Target::Riscv32] {
        for (row, pair) in rows.iter_mut().zip(measure(&jobs, target, Engine::Compiled)?.chunks(2)) {
            row.push(format!("{:.1}", (pair[1].total().code - pair[0].total().code) as f64 / TURNS as f64));
        }
    }
    print_table(&["Instructions per turn", "riscv64", "riscv32"], rows);
    Ok(())
}

pub fn switches(target: Target) -> Result<()> {
    switches_on("a word", 0, target)?;
    println!();
    switches_on("a selector", 224, target)
}

/// The value is the first word of calldata, shifted right.
fn switches_on(value: &str, shift: usize, target: Target) -> Result<()> {
    let job = |source: &str, keys: &[u32]| {
        let source = source.replacen("CALLDATALOAD", &format!("CALLDATALOAD {shift} SHR"), 1);
        job(&source, keys.iter().map(|&key| vec![U256::from(key) << shift]))
    };
    const SIZES: [usize; 3] = [4, 16, 256];
    let sizes = |form: Form| SIZES.into_iter().filter(move |&count| count <= form.max_cases());
    // It too loads a word and returns one. A later call is dearer, since it clears the memory of the last.
    let mut jobs = vec![job("0 CALLDATALOAD 0 MSTORE 32 0 RETURN", &[1, 2])];
    for form in Form::ALL {
        for (source, keys) in sizes(form).map(|count| switch_program(form, count)) {
            let stray = keys[keys.len() - 1] + 1;
            jobs.push(job(&source, &[keys, vec![stray]].concat()));
        }
    }
    let dearest =
        |outcome: &Outcome| outcome.counts.iter().map(|counts| counts.code as i64).max().unwrap_or(0);
    let outcomes = measure(&jobs, target, Engine::Compiled)?;
    let mut cells = outcomes[1..].iter().map(|outcome| {
        let note = if outcome.total().interpreted_opcodes > 0 { " (interpreted)" } else { "" };
        format!("{}{note}", dearest(outcome) - dearest(&outcomes[0]))
    });
    let row = |form: Form| {
        [format!("{form:?}")].into_iter().chain(cells.by_ref().take(sizes(form).count())).collect()
    };
    print_table(&[&format!("Added, on {value}"), "4 cases", "16 cases", "256 cases"], Form::ALL.map(row));
    Ok(())
}
