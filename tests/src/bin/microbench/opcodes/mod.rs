//! A loop of each opcode, since a prover must budget for the worst block.

mod row;

use evm2llvm::{Engine, Job, Target};
use evm2llvm_runtime::abi::SHORT_RANGE;
use evm2llvm_tests::world::PRECOMPILES;
use revm::primitives::U256;
use row::{NEVER_TURNS, Row};

use crate::{Result, measure_each, print_table};

/// The odd ones leave no end of a range aligned.
const LONG_LENGTHS: [usize; 9] =
    [SHORT_RANGE + 8, SHORT_RANGE + 15, 384, 1 << 10, 4000, 8000, (32 << 10) + 1, 256 << 10, 1 << 20];
/// About all that a transaction's gas can buy.
const MOST_MEMORY: usize = 5 << 19;
/// Gives keys whose limbs have one sum, which is all that the runtime's tables hash.
const COLLIDING: &str = "n 0xffffffffffffffff MUL";

fn arithmetic() -> Vec<Row> {
    let wide = U256::MAX / U256::from(7) * U256::from(3);
    let of_bits = |bits: usize| (wide << 1usize) >> (256 - bits);
    let mut rows = Vec::new();
    for opcode in ["ADD", "SUB", "MUL", "LT", "GT", "SLT", "SGT", "EQ", "AND", "OR", "XOR"] {
        rows.push(Row::new(opcode, format!("b a {opcode}"), &[wide, wide], 3));
    }
    for opcode in ["ISZERO", "NOT", "CLZ"] {
        rows.push(Row::new(opcode, format!("a {opcode}"), &[U256::ONE], 3));
    }
    for (opcode, amount) in [("SHL", 67), ("SHR", 67), ("SAR", 67), ("BYTE", 13), ("SIGNEXTEND", 5)] {
        rows.push(Row::new(opcode, format!("b a {opcode}"), &[U256::from(amount), !wide], 3));
    }
    for bits in [31, 63, 65, 127, 129, 191, 193, 250] {
        for opcode in ["DIV", "MOD", "SDIV", "SMOD"] {
            let divisor = if opcode.starts_with('S') { !of_bits(bits) } else { of_bits(bits) };
            rows.push(Row::new(
                format!("{opcode} by {bits} bits"),
                format!("b a {opcode}"),
                &[!wide, divisor],
                2,
            ));
        }
        for opcode in ["ADDMOD", "MULMOD"] {
            let operands = [!wide, U256::MAX, of_bits(bits)];
            rows.push(Row::new(format!("{opcode} by {bits} bits"), format!("c b a {opcode}"), &operands, 2));
        }
    }
    for bits in [1, 4, 5, 8, 256] {
        for (kind, exponent) in [("set", U256::MAX >> (256 - bits)), ("clear", U256::ONE << (bits - 1))] {
            rows.push(Row::new(
                format!("EXP to {bits} bits, {kind}"),
                "b a EXP",
                &[wide | U256::ONE, exponent],
                1,
            ));
        }
    }
    rows
}

fn frame_and_memory() -> Vec<Row> {
    let nullary = "ADDRESS ORIGIN CALLER CALLVALUE CALLDATASIZE CODESIZE GASPRICE RETURNDATASIZE COINBASE \
                   TIMESTAMP NUMBER DIFFICULTY GASLIMIT CHAINID SELFBALANCE BASEFEE BLOBBASEFEE PC MSIZE GAS PUSH0";
    let mut rows: Vec<Row> =
        nullary.split_whitespace().map(|opcode| Row::new(opcode, opcode, &[], 3)).collect();
    let push32 = format!("{:#x} POP ", U256::MAX / U256::from(7));
    let control = [
        ("PUSH1", "1 POP ".repeat(8)),
        ("PUSH32", push32.repeat(8)),
        ("DUP", "DUP5 POP ".repeat(8)),
        ("SWAP", "SWAP4 ".repeat(8)),
        ("JUMPDEST", "JUMPDEST ".repeat(32)),
        ("JUMP", "@next JUMP next:".to_owned()),
        ("JUMPI", "a @next JUMPI next:".to_owned()),
        ("JUMP computed", "a @next ADD JUMP next:".to_owned()),
        ("KECCAK256 of a new pair", "96 CALLDATALOAD 32 MSTORE n 0 MSTORE 64 0 KECCAK256".to_owned()),
        ("MSTORE growing", "a MSIZE MSTORE".to_owned()),
    ];
    rows.extend(control.map(|(name, body)| Row::new(name, body, &[], 3)));
    for (alignment, a, b) in [("aligned", 32, 64), ("unaligned", 3, 46)] {
        let mut add = |name: &str, body: &str, length: usize| {
            let operands = [a, b, length].map(U256::from);
            rows.extend(Row::new(format!("{name} {alignment}"), body, &operands, 2).reaching(length));
        };
        add("MLOAD", "a MLOAD", 0);
        add("MSTORE", "n a MSTORE", 0);
        add("MSTORE8", "n a MSTORE8", 0);
        add("CALLDATALOAD", "a CALLDATALOAD", 0);
        for length in [0, 1, NEVER_TURNS, 32, 64, 71, SHORT_RANGE].into_iter().chain(LONG_LENGTHS) {
            let bodies = [
                ("KECCAK256", "c a KECCAK256"),
                ("KECCAK256 at new offsets", "c offset KECCAK256 XOR"),
                ("KECCAK256 and two stores", "n a MSTORE n c MSTORE8 c a KECCAK256"),
                ("CALLDATACOPY", "c b a CALLDATACOPY"),
                ("CALLDATACOPY and KECCAK256", "c b a CALLDATACOPY c a KECCAK256"),
                ("CODECOPY", "c b a CODECOPY"),
                ("EXTCODECOPY", "c b a ADDRESS EXTCODECOPY"),
                ("MCOPY down", "c b a MCOPY"),
                ("MCOPY up", "c a b MCOPY"),
                (
                    "RETURNDATACOPY",
                    "RETURNDATASIZE @next JUMPI 0 0 c 128 ADD 0 4 GAS STATICCALL POP next: c b a RETURNDATACOPY",
                ),
                ("LOG0", "c a LOG0"),
                ("LOG4", "n n n n c a LOG4"),
            ];
            bodies.into_iter().for_each(|(name, body)| add(&format!("{name} of {length}"), body, length));
        }
    }
    for step in [4 << 10, 300 << 10] {
        let (name, operands) = (format!("MSTORE8 growing by {step}"), [U256::from(step)]);
        rows.extend(Row::new(name, "a a MSIZE ADD MSTORE8", &operands, 0).reaching(MOST_MEMORY));
    }
    let operands = [U256::from(MOST_MEMORY)];
    rows.extend(
        Row::new(format!("KECCAK256 of {MOST_MEMORY}"), "a 0 KECCAK256", &operands, 0).reaching(MOST_MEMORY),
    );
    // Code lies at any address, and revm is quickest where the source is aligned.
    for (from, length) in (0..8).flat_map(|from| [(from, 64), (from, SHORT_RANGE)]) {
        let (name, operands) =
            (format!("CODECOPY of {length} from {from}"), [0, from, length].map(U256::from));
        rows.extend(Row::new(name, "c b a CODECOPY", &operands, 2).reaching(length));
    }
    rows
}

fn state() -> Vec<Row> {
    let mut rows =
        vec![Row::new("BLOCKHASH", "a BLOCKHASH", &[], 3), Row::new("BLOBHASH", "a BLOBHASH", &[], 3)];
    // These differ only in the limbs that are compared last.
    let colliding_slots = format!("{COLLIDING} 128 SHL");
    for (kind, slot, address) in
        [("one", "a", "a"), ("new", "n", "n"), ("colliding", &colliding_slots, COLLIDING)]
    {
        let bodies = [
            ("SLOAD", format!("{slot} SLOAD")),
            ("SSTORE", format!("n {slot} SSTORE")),
            ("TSTORE", format!("n {slot} TSTORE")),
            ("TLOAD", format!("{slot} TLOAD")),
            ("TSTORE and TLOAD", format!("n {slot} TSTORE {slot} b XOR TLOAD")),
            ("BALANCE", format!("{address} BALANCE")),
            ("EXTCODESIZE", format!("{address} EXTCODESIZE")),
            ("EXTCODEHASH", format!("{address} EXTCODEHASH")),
            ("CALL no code", format!("0 0 0 0 0 {address} 0 CALL")),
        ];
        let turns = if kind == "colliding" { 30 } else { 6 };
        rows.extend(
            bodies.map(|(name, body)| {
                Row::new(format!("{name}, {kind} key"), body, &[U256::from(0xabc)], turns)
            }),
        );
    }
    rows
}

fn calls() -> Vec<Row> {
    let bodies = [
        ("CALL", "0 0 0 0 0 0xc1 GAS CALL"),
        ("CALL with value", "0 0 0 0 1 0xc1 GAS CALL"),
        ("CALLCODE", "0 0 0 0 0 0xc1 GAS CALLCODE"),
        ("DELEGATECALL", "0 0 0 0 0xc1 GAS DELEGATECALL"),
        ("STATICCALL", "0 0 0 0 0xc1 GAS STATICCALL"),
        ("REVERT of 1024", "1024 3 1024 5 0 0xc3 GAS CALL"),
        ("INVALID", "0 0 0 0 0 0xc4 100 CALL"),
        ("SELFDESTRUCT", "0 0 0 0 0 0xc5 GAS CALL"),
        ("CALL that grows 8 KiB", "0 0 0 0 0 0xc6 GAS CALL"),
    ];
    let mut rows: Vec<Row> = bodies.into_iter().map(|(name, body)| Row::new(name, body, &[], 2)).collect();
    // The code stops at its first byte, and the rest is the data of pushes, which is quickest to analyse.
    for length in [0, 4096, 48 << 10] {
        for (name, salt) in [("CREATE", ""), ("CREATE2", "96 CALLDATALOAD 32 SHL n ADD")] {
            let row = Row::new(format!("{name} of {length}"), format!("{salt} {length} 3 0 {name}"), &[], 1);
            rows.extend(row.reaching(length));
        }
    }
    for (name, callee) in [("RETURN", 0xc2), ("CALLDATACOPY and KECCAK256 in a callee", 0xc7)] {
        for length in LONG_LENGTHS {
            let body = format!("{length} 3 {length} 5 0 {callee} GAS CALL");
            rows.extend(Row::new(format!("{name} of {length}"), body, &[], 0).reaching(length));
        }
    }
    // A precompile is one `ecall`, so only the lengths of its input and output matter.
    let long = [2, 4].into_iter().flat_map(|address| LONG_LENGTHS.map(|length| (address, length)));
    for (address, length) in PRECOMPILES.into_iter().chain([(4, 0), (4, 32)]).chain(long) {
        // Most give an output only for zeros, which lie further on.
        let input = if (2..=4).contains(&address) { 3 } else { 4099 };
        let outputs = [("", length)].into_iter().chain((address == 4).then_some((", output unused", 0)));
        for (note, output) in outputs {
            let body = format!("{output} 2048 {length} {input} {address} 1000000 STATICCALL");
            rows.extend(
                Row::new(format!("precompile {address:#x} of {length}{note}"), body, &[], 1).reaching(length),
            );
        }
    }
    rows
}

pub fn run(target: Target, filter: &str) -> Result<()> {
    let mut rows: Vec<Row> = [arithmetic(), frame_and_memory(), state(), calls()]
        .into_iter()
        .flatten()
        .flat_map(Row::with_twin)
        .collect();
    rows.retain(|row| row.title().contains(filter));
    let jobs: Vec<Job> = rows.iter().map(Row::job).collect();
    let [baseline, compiled, interpreted] = [Engine::Baseline, Engine::Compiled, Engine::Interpreted]
        .map(|engine| measure_each(&jobs, target, engine));
    let (mut figures, mut problems) = (Vec::new(), Vec::new());
    for (row, ((baseline, compiled), interpreted)) in
        rows.iter().zip(baseline?.into_iter().zip(compiled?).zip(interpreted?))
    {
        match [baseline, compiled, interpreted].map(|outcome| row.cost(&outcome?)) {
            [Ok(baseline), Ok(compiled), Ok(interpreted)] => {
                figures.push((row.title(), baseline, compiled / baseline, interpreted / baseline));
            }
            costs => problems.extend(
                costs.into_iter().filter_map(|cost| Some(format!("{}: {}", row.title(), cost.err()?))),
            ),
        }
    }
    figures.sort_by(|first, second| second.2.max(second.3).total_cmp(&first.2.max(first.3)));
    let lines = figures.into_iter().map(|(name, baseline, compiled, interpreted)| {
        vec![name, format!("{baseline:.0}"), format!("{compiled:.2}"), format!("{interpreted:.2}")]
    });
    print_table(&["Loop", "revm's instructions", "Compiled / revm", "Interpreted / revm"], lines);
    if problems.is_empty() { Ok(()) } else { Err(problems.join("\n").into()) }
}
