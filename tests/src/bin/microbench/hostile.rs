//! Programs built to make the compiler slow or large.

use std::{env, fs, process::Command, time::Instant};

use evm2llvm::{Emit, Options, Target, Toolchain};
use evm2llvm_tests::{
    assembler::{assemble, repeat, size_and_growth},
    switches::{Form, switch_program},
};

use crate::Result;

/// 64 KiB, less room for a beginning and an end.
const ROOM: usize = (64 << 10) - 64;
const START: &str = "0 CALLDATALOAD 32 CALLDATALOAD 64 CALLDATALOAD";
const END: &str = "0 MSTORE 32 MSTORE 64 MSTORE 96 0 RETURN";

fn size(source: &str) -> usize {
    source.split_whitespace().map(|word| size_and_growth(word).0).sum()
}

/// As many parts as fit in `room`. Each is given its index and their number.
fn fill(room: usize, part: impl Fn(usize, usize) -> String) -> String {
    let count = room / size(&part(1000, 2000));
    repeat(count, |index| part(index, count))
}

/// `unit` over and over, on three opaque words.
fn straight(unit: &str) -> String {
    format!("{START} {} {END}", fill(ROOM, |_, _| unit.to_owned()))
}

/// Blocks `b0`, `b1` and so on, over `depth` opaque words.
fn blocks(depth: usize, block: impl Fn(usize, usize) -> String) -> String {
    let (start, sum) = ("GAS CALLDATALOAD ".repeat(depth), "ADD ".repeat(depth));
    let body = fill(ROOM - 3 * depth, |index, count| format!("b{index}: {}", block(index, count)));
    format!("{START} {start} {body} {sum} {END}")
}

fn scattered(index: usize, count: usize) -> usize {
    (index * 7919 + 13) % count
}

/// Each function calls the next `calls` times.
fn call_tree(levels: usize, calls: usize) -> String {
    let padding = "DUP1 MUL 1 ADD ".repeat((ROOM / levels - 9 * calls - 4) / 5);
    let function = |level: usize| {
        let call = |site| format!("@r{level}_{site} SWAP1 @f{} JUMP r{level}_{site}:", level + 1);
        format!("f{level}: {padding} {} SWAP1 JUMP", repeat(calls, call))
    };
    let functions = repeat(levels, function);
    format!("{START} @end SWAP1 @f0 JUMP end: {END} {functions} f{levels}: DUP1 SLOAD ADD SWAP1 JUMP")
}

fn loop_nest() -> String {
    let depth = ROOM / 13;
    let heads = repeat(depth, |level| format!("h{level}: 1 ADD"));
    let tails = repeat(depth, |level| format!("SWAP1 DUP2 DUP2 LT @h{} JUMPI", depth - 1 - level));
    format!("{START} {heads} {tails} {END}")
}

type Write = fn() -> String;

const PROGRAMS: [(&str, Write); 36] = [
    ("mul", || straight("DUP2 MUL SWAP1")),
    ("mul-by-short", || straight("0xfffffff1 MUL DUP2 XOR")),
    ("mul-by-long", || straight("0xf123456789abcdef0123456789abcdef01 MUL DUP2 XOR")),
    ("add-short", || straight("7 ADD DUP2 XOR")),
    ("mulmod", || straight("DUP3 DUP3 MULMOD")),
    ("sdiv", || straight("DUP2 SDIV SWAP2")),
    ("add", || straight("DUP2 ADD SWAP1")),
    ("slt", || straight("DUP3 DUP2 SLT XOR SWAP2")),
    ("shifts", || straight("DUP2 SAR DUP3 SHL SWAP1")),
    ("mload", || straight("MLOAD")),
    ("mstore", || straight("DUP2 DUP2 MSTORE DUP3 ADD")),
    ("calldataload", || straight("CALLDATALOAD")),
    ("sload", || straight("SLOAD")),
    ("keccak", || straight("DUP2 KECCAK256")),
    ("calls", || straight("DUP1 DUP1 DUP1 DUP1 DUP1 DUP1 CALL")),
    ("exp-folding", || {
        format!("{START} 3 NOT 2 NOT {} {END}", fill(ROOM, |_, _| "DUP2 SWAP1 EXP".to_owned()))
    }),
    ("live-words", || {
        let wave = format!("{} {}", "DUP1 CALLDATALOAD ".repeat(1000), "XOR ".repeat(1000));
        straight(&wave)
    }),
    ("diamonds", || blocks(0, |index, count| format!("DUP1 @b{} JUMPI DUP2 ADD SWAP1", (index + 1) % count))),
    ("one-loop", || blocks(0, |_, _| "DUP2 ADD DUP1 @b0 JUMPI".to_owned())),
    ("range-checks", || blocks(0, |index, _| format!("DUP1 {index} LT @b0 JUMPI 1 ADD"))),
    ("irreducible", || {
        blocks(0, |index, count| format!("DUP2 ADD SWAP2 DUP1 @b{} JUMPI", scattered(index, count)))
    }),
    ("deep-stack", || {
        blocks(1000, |index, count| format!("SWAP16 DUP1 @b{} JUMPI", scattered(index, count)))
    }),
    ("deep-stack-exits", || blocks(1000, |_, _| "DUP1 MLOAD DUP1 MLOAD SWAP2 JUMPI".to_owned())),
    ("tall-stack-hashes", || blocks(85, |_, _| "DUP2 KECCAK256 SWAP9 ".repeat(20))),
    ("hashing-loops", || blocks(85, |index, _| format!("DUP2 KECCAK256 DUP1 @b{} JUMPI", index / 2))),
    ("growing-stack", || {
        blocks(0, |index, count| format!("@b{index} CALLVALUE @b{} JUMPI", scattered(index, count)))
    }),
    ("labels-in-memory", || {
        blocks(0, |index, count| {
            format!("@b{} {index} MSTORE DUP1 DUP1 MLOAD JUMPI", scattered(index, count))
        })
    }),
    ("jumpdest-sled", || straight("JUMPDEST")),
    ("computed-jumps", || blocks(0, |_, _| "GAS CALLDATALOAD JUMP".to_owned())),
    ("computed-branches", || {
        blocks(12, |_, _| "JUMPDEST JUMPDEST SWAP9 DUP1 DUP3 2 MUL @b0 ADD JUMPI".to_owned())
    }),
    ("sparse-switch", || switch_program(Form::SparseChain, 3300).0),
    ("table-switch", || switch_program(Form::TableInData, 6000).0),
    ("call-tree", || call_tree(500, 2)),
    ("wide-call-tree", || call_tree(20, 300)),
    ("many-loops", || blocks(0, |index, _| format!("DUP1 MLOAD DUP3 ADD DUP1 @b{index} JUMPI POP"))),
    ("loop-nest", loop_nest),
];

/// The most memory that this process has had, as Linux reports it.
fn peak_mebibytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? >> 10)
}

pub fn run(target: Target, name: Option<&str>, print: bool) -> Result<()> {
    let Some(name) = name else { return run_all(target, print) };
    let (_, write) =
        PROGRAMS.iter().find(|program| program.0 == name).ok_or("no such program: see --print")?;
    let code = assemble(&write());
    if print {
        println!("{code}");
        return Ok(());
    }
    let (start, bytes) = (Instant::now(), code.len());
    let options = Options { target, ..Options::default() };
    let compiled = Toolchain::new()?.emit(&[code], &options, &[Emit::Object])?.remove(0);
    println!(
        "{name:18} {bytes:5} bytes {:6.1} s {:>5} MiB {:6} KiB of object{}",
        start.elapsed().as_secs_f64(),
        peak_mebibytes().map_or("?".to_owned(), |peak| peak.to_string()),
        compiled.outputs[0].len() >> 10,
        if compiled.over_budget { ", over budget" } else { "" },
    );
    Ok(())
}

/// Each gets a process of its own, so that the peak is its own and a crash spares the rest.
fn run_all(target: Target, print: bool) -> Result<()> {
    let mut failed = Vec::new();
    for (name, write) in PROGRAMS {
        if print {
            println!("{name:18} {:5} bytes", assemble(&write()).len());
        } else if !Command::new(env::current_exe()?)
            .args(["hostile", name, "--target", &target.to_string()])
            .status()?
            .success()
        {
            failed.push(name);
        }
    }
    if failed.is_empty() { Ok(()) } else { Err(format!("failed to compile: {}", failed.join(", ")).into()) }
}
