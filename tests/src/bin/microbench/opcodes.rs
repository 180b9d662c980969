//! A loop of each opcode, since a prover must budget for the worst block.

use evm2llvm::{Engine, Fork, Job, Outcome, Status, Target};
use evm2llvm_runtime::abi::{SHORT_RANGE, memory_gas};
use evm2llvm_tests::{
    assembler::{assemble, repeat, size_and_growth},
    world::{PRECOMPILES, add_call, calldata, world},
};
use revm::{
    bytecode::opcode::PUSH32,
    primitives::{Bytes, U256},
};

use crate::{Result, measure_each, print_table};

/// So that the opcode, and not the loop, is most of a turn.
const COPIES: usize = 4;

/// The odd ones leave no end of a range aligned.
const LONG_LENGTHS: [usize; 8] =
    [SHORT_RANGE + 15, 384, 1 << 10, 4000, 8 << 10, (32 << 10) + 1, 256 << 10, 1 << 20];
/// What a loop over a long range gets besides its memory. More would hide the cost of starting.
const LOOP_GAS: u64 = 1_000_000;
const CODE_LEN: usize = 23 << 10;
/// The bytes of calldata from which memory is filled.
const FILLING: usize = 1 << 10;

/// Gives keys whose limbs have one sum, which is all that the runtime's tables hash.
const COLLIDING: &str = "n 0xffffffffffffffff MUL";

/// Callees at 0xc1, 0xc2 and so on.
const CALLEES: [&str; 7] = [
    "STOP",
    "CALLDATASIZE 0 RETURN",
    "1024 0 REVERT",
    "INVALID",
    "CALLER SELFDESTRUCT",
    "8192 MLOAD",
    "CALLDATASIZE 0 0 CALLDATACOPY CALLDATASIZE 0 KECCAK256 0 MSTORE",
];

/// The ways to set up the memory of a loop over a long range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Memory {
    Untouched,
    Grown,
    /// By copying, which turns it forward.
    Filled,
    /// By MSTORE, which leaves it back to front.
    Stored,
}

#[derive(Clone, Copy)]
enum Method {
    /// What this many more turns add to a transaction.
    Turns(usize),
    /// A whole transaction, which sets up memory and loops until its gas runs out.
    Whole(Memory),
}

#[derive(Clone)]
struct Row {
    name: String,
    /// Leaves one word or none. `a`, `b` and `c` push the operands, and `n` a number that never repeats.
    body: String,
    operands: [U256; 3],
    method: Method,
    /// How many bytes of memory and (up to its limit) code the body may read, and of calldata if it copies that.
    reach: usize,
}

impl Row {
    fn new(name: impl ToString, body: impl ToString, operands: &[U256], turns: usize) -> Self {
        let operands = std::array::from_fn(|index| operands.get(index).copied().unwrap_or_default());
        Self {
            name: name.to_string(),
            body: body.to_string(),
            operands,
            method: Method::Turns(turns),
            reach: 0,
        }
    }

    /// A long range may turn memory round, so its loops are measured whole.
    fn reaching(self, length: usize) -> Vec<Self> {
        let row = Self { reach: length + 128, ..self };
        if length <= SHORT_RANGE {
            return vec![row];
        }
        let whole = |memory| Self { method: Method::Whole(memory), ..row.clone() };
        [Memory::Untouched, Memory::Grown, Memory::Filled, Memory::Stored].map(whole).into()
    }

    /// Zeros are quicker to reverse, so memory is filled unless the row is about that.
    fn set_up(&self) -> String {
        let start = format!("{FILLING} 128 0 CALLDATACOPY ");
        let double = |step: usize| {
            let done = FILLING << step;
            format!("{} 0 {done} MCOPY", done.min(self.reach - done))
        };
        match self.method {
            Method::Whole(Memory::Untouched) => String::new(),
            Method::Whole(Memory::Grown) => format!("1 {} MSTORE8", self.reach),
            Method::Whole(Memory::Stored) => {
                format!("fill: 128 CALLDATALOAD MSIZE MSTORE {} MSIZE LT @fill JUMPI", self.reach)
            }
            _ => start + &repeat(self.reach.div_ceil(FILLING).next_power_of_two().ilog2() as usize, double),
        }
    }

    /// The stack is the count, a zero, `c`, `b` and `a`. The compiler cannot see that the zero is one, so
    /// through it each result feeds `a`, and nothing can be dropped or hoisted.
    fn source(&self) -> String {
        let body = repeat(COPIES, |copy| {
            let mut height = 0;
            let mut text = repeat(self.body.split_whitespace().count(), |index| {
                let word = self.body.split_whitespace().nth(index).unwrap_or_default();
                let text = match word {
                    "a" => format!("DUP{}", height + 1),
                    "b" => format!("DUP{}", height + 2),
                    "c" => format!("DUP{}", height + 3),
                    "n" => format!("DUP{} {} ADD", height + 5, (copy + 1) << 16),
                    _ => word.replace("next", &format!("next{copy}")),
                };
                height += size_and_growth(word).1;
                text
            });
            text += if height == 1 { " DUP5 AND XOR" } else { "" };
            text
        });
        format!(
            "{} 96 CALLDATALOAD CALLVALUE 64 CALLDATALOAD 32 CALLDATALOAD 0 CALLDATALOAD \
             top: DUP5 ISZERO @end JUMPI {body} SWAP4 1 SWAP1 SUB SWAP4 @top JUMP end: 0 MSTORE 32 0 RETURN \
             #{}",
            self.set_up(),
            "fe".repeat(self.reach.clamp(1, CODE_LEN))
        )
    }

    fn calldata(&self, turns: usize) -> Bytes {
        let len = if self.body.contains("CALLDATACOPY") { self.reach.max(FILLING) } else { FILLING };
        let mut words = vec![U256::from_be_bytes([PUSH32; 32]); 4 + len / 32];
        words[..3].copy_from_slice(&self.operands);
        words[3] = U256::from(turns);
        calldata(&words)
    }

    /// The first call takes what is done only once in a block.
    fn job(&self) -> Job {
        let codes: Vec<_> = [self.source().as_str()].into_iter().chain(CALLEES).map(assemble).collect();
        let mut job = Job { record_reads: false, ..world(Fork::default(), &codes) };
        match self.method {
            Method::Turns(turns) => [1, 2, 2 + turns]
                .into_iter()
                .for_each(|turns| _ = add_call(&mut job, self.calldata(turns), 1 << 40)),
            Method::Whole(_) => {
                let (data, reach) = (self.calldata(1 << 40), self.reach as u64);
                // That is enough to store it all and log it once.
                let for_loop = LOOP_GAS.max(10 * reach) + memory_gas(reach.next_multiple_of(32));
                let len = data.len() as u64;
                add_call(&mut job, data, 21_000 + (16 * len + for_loop).max(40 * len));
            }
        }
        job
    }

    /// The instructions of the whole transaction, or for one copy of the body and its share of the loop.
    fn cost(&self, outcome: &Outcome) -> Result<f64> {
        let total = |call: usize| outcome.counts[call].total as f64;
        match self.method {
            Method::Whole(_) => Ok(total(0)),
            Method::Turns(turns) if outcome.receipts[2].status == Status::Success => {
                Ok((total(2) - total(1)) / (turns * COPIES) as f64)
            }
            Method::Turns(_) => Err("the loop does not finish".into()),
        }
    }

    fn title(&self) -> String {
        match self.method {
            Method::Turns(_) => self.name.clone(),
            Method::Whole(memory) => format!("{}, {memory:?}", self.name),
        }
    }
}

fn arithmetic() -> Vec<Row> {
    let wide = U256::MAX / U256::from(7) * U256::from(3);
    let of_bits = |bits: usize| (wide << 1usize) >> (256 - bits);
    let mut rows = Vec::new();
    for opcode in ["ADD", "SUB", "MUL", "LT", "GT", "SLT", "SGT", "EQ", "AND", "OR", "XOR"] {
        rows.push(Row::new(opcode, format!("b a {opcode}"), &[wide, wide], 25));
    }
    for opcode in ["ISZERO", "NOT", "CLZ"] {
        rows.push(Row::new(opcode, format!("a {opcode}"), &[U256::ONE], 25));
    }
    for (opcode, amount) in [("SHL", 67), ("SHR", 67), ("SAR", 67), ("BYTE", 13), ("SIGNEXTEND", 5)] {
        rows.push(Row::new(opcode, format!("b a {opcode}"), &[U256::from(amount), !wide], 25));
    }
    for bits in [31, 63, 65, 127, 129, 191, 193, 250] {
        for opcode in ["DIV", "MOD", "SDIV", "SMOD"] {
            let divisor = if opcode.starts_with('S') { !of_bits(bits) } else { of_bits(bits) };
            rows.push(Row::new(
                format!("{opcode} by {bits} bits"),
                format!("b a {opcode}"),
                &[!wide, divisor],
                10,
            ));
        }
        for opcode in ["ADDMOD", "MULMOD"] {
            let operands = [!wide, U256::MAX, of_bits(bits)];
            rows.push(Row::new(format!("{opcode} by {bits} bits"), format!("c b a {opcode}"), &operands, 10));
        }
    }
    for bits in [2, 8, 256] {
        let operands = [wide | U256::ONE, U256::MAX >> (256 - bits)];
        rows.push(Row::new(format!("EXP to {bits} bits"), "b a EXP", &operands, 3));
    }
    rows
}

fn frame_and_memory() -> Vec<Row> {
    let nullary = "ADDRESS ORIGIN CALLER CALLVALUE CALLDATASIZE CODESIZE GASPRICE RETURNDATASIZE COINBASE \
                   TIMESTAMP NUMBER DIFFICULTY GASLIMIT CHAINID SELFBALANCE BASEFEE BLOBBASEFEE PC MSIZE GAS PUSH0";
    let mut rows: Vec<Row> =
        nullary.split_whitespace().map(|opcode| Row::new(opcode, opcode, &[], 25)).collect();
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
    rows.extend(control.map(|(name, body)| Row::new(name, body, &[], 25)));
    for (alignment, a, b) in [("aligned", 32, 64), ("unaligned", 3, 46)] {
        let mut add = |name: &str, body: &str, length: usize| {
            let operands = [a, b, length].map(U256::from);
            rows.extend(Row::new(format!("{name} {alignment}"), body, &operands, 15).reaching(length));
        };
        add("MLOAD", "a MLOAD", 0);
        add("MSTORE", "n a MSTORE", 0);
        add("MSTORE8", "n a MSTORE8", 0);
        add("CALLDATALOAD", "a CALLDATALOAD", 0);
        for length in [0, 1, 32, SHORT_RANGE - 1].into_iter().chain(LONG_LENGTHS) {
            let bodies = [
                ("KECCAK256", "c a KECCAK256"),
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
    rows
}

fn state() -> Vec<Row> {
    let mut rows =
        vec![Row::new("BLOCKHASH", "a BLOCKHASH", &[], 25), Row::new("BLOBHASH", "a BLOBHASH", &[], 25)];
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
        let turns = if kind == "colliding" { 250 } else { 50 };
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
    let mut rows: Vec<Row> = bodies.into_iter().map(|(name, body)| Row::new(name, body, &[], 10)).collect();
    // The code stops at its first byte, and the rest is the data of pushes, which is quickest to analyse.
    for length in [0, 4096, 48 << 10] {
        for (name, salt) in [("CREATE", ""), ("CREATE2", "96 CALLDATALOAD 32 SHL n ADD")] {
            let row = Row::new(format!("{name} of {length}"), format!("{salt} {length} 3 0 {name}"), &[], 2);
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
                Row::new(format!("precompile {address:#x} of {length}{note}"), body, &[], 2).reaching(length),
            );
        }
    }
    rows
}

pub fn run(target: Target, filter: &str) -> Result<()> {
    let mut rows: Vec<Row> =
        [arithmetic(), frame_and_memory(), state(), calls()].into_iter().flatten().collect();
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
