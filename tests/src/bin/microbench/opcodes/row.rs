//! One loop: its program, its transactions, and its cost.

use evm2llvm::{Fork, Job, Outcome, Status};
use evm2llvm_runtime::abi::memory_gas;
use evm2llvm_tests::{
    assembler::{assemble, repeat, size_and_growth},
    world::{add_call, calldata, world},
};
use revm::{
    bytecode::opcode::PUSH32,
    primitives::{Bytes, U256},
};

use crate::Result;

/// So that the opcode, and not the loop, is most of a turn.
const COPIES: usize = 32;

/// What a loop over a long range gets besides its memory. More would hide the cost of starting.
const LOOP_GAS: u64 = 1_000_000;
/// No range of up to this many bytes turns memory round.
pub const NEVER_TURNS: usize = 24;
const CODE_LEN: usize = 23 << 10;
/// More than any gas pays for, and few enough to pass as a counter in compiled code.
const MANY_TURNS: usize = 1 << 26;
/// The bytes of calldata from which memory is filled.
const FILLING: usize = 1 << 10;
const PAGE: usize = 4 << 10;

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
    /// By one store.
    Grown,
    /// By a store to each page.
    Sparse,
    /// By copying, which turns it forward.
    Filled,
    /// The same, in a function that has much else to do after the loop.
    FilledAmidWork,
    /// By MSTORE, which leaves it back to front.
    Stored,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    /// What this many more turns add to a transaction.
    Turns(usize),
    /// A whole transaction, which sets up memory and loops until its gas runs out.
    Whole(Memory),
}

#[derive(Clone)]
pub struct Row {
    name: String,
    /// Leaves one word or none. `a`, `b` and `c` push the operands, and `n` a number that never repeats.
    body: String,
    operands: [U256; 3],
    method: Method,
    /// How many bytes of memory and (up to its limit) code the body may read, and of calldata if it copies that.
    reach: usize,
    /// The result is dropped, which adds least to the loop, though a compiler may then drop the opcode.
    pops: bool,
}

impl Row {
    pub fn new(name: impl ToString, body: impl ToString, operands: &[U256], turns: usize) -> Self {
        let operands = std::array::from_fn(|index| operands.get(index).copied().unwrap_or_default());
        Self {
            name: name.to_string(),
            body: body.to_string(),
            operands,
            method: Method::Turns(turns),
            reach: 0,
            pops: false,
        }
    }

    /// The row, and its twin that pops the result if there is one.
    pub fn with_twin(self) -> impl Iterator<Item = Self> {
        let height: isize = self.body.split_whitespace().map(|word| size_and_growth(word).1).sum();
        (height == 1).then(|| Self { pops: true, ..self.clone() }).into_iter().chain([self])
    }

    /// A long range may turn memory round, so its loops are measured whole.
    pub fn reaching(self, length: usize) -> Vec<Self> {
        let row = Self { reach: length + 128, ..self };
        if length <= NEVER_TURNS {
            return vec![row];
        }
        let whole = |memory| Self { method: Method::Whole(memory), ..row.clone() };
        [
            Memory::Untouched,
            Memory::Grown,
            Memory::Sparse,
            Memory::Filled,
            Memory::FilledAmidWork,
            Memory::Stored,
        ]
        .map(whole)
        .into()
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
            Method::Whole(Memory::Sparse) => {
                format!("fill: 1 MSIZE {PAGE} ADD MSTORE8 {} MSIZE LT @fill JUMPI", self.reach)
            }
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
                    "offset" => (3 + 2 * copy).to_string(),
                    _ => word.replace("next", &format!("next{copy}")),
                };
                height += size_and_growth(word).1;
                text
            });
            if height == 1 {
                text += if self.pops { " POP" } else { " DUP5 AND XOR" };
            }
            text
        });
        format!(
            "{} 96 CALLDATALOAD CALLVALUE 64 CALLDATALOAD 32 CALLDATALOAD 0 CALLDATALOAD \
             top: DUP5 ISZERO @end JUMPI {body} SWAP4 1 SWAP1 SUB SWAP4 @top JUMP end: {} \
             0 MSTORE 32 0 RETURN #{}",
            self.set_up(),
            "DUP1 DUP1 MUL ADD ".repeat(if self.method == Method::Whole(Memory::FilledAmidWork) {
                80
            } else {
                0
            }),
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
    pub fn job(&self) -> Job {
        let codes: Vec<_> = [self.source().as_str()].into_iter().chain(CALLEES).map(assemble).collect();
        let mut job = Job { record_reads: false, ..world(Fork::default(), &codes) };
        match self.method {
            Method::Turns(turns) => [1, 2, 2 + turns]
                .into_iter()
                .for_each(|turns| _ = add_call(&mut job, self.calldata(turns), 1 << 40)),
            Method::Whole(_) => {
                let (data, reach) = (self.calldata(MANY_TURNS), self.reach as u64);
                // That is enough to store it all and log it once.
                let for_loop = LOOP_GAS.max(10 * reach) + memory_gas(reach.next_multiple_of(32));
                let len = data.len() as u64;
                add_call(&mut job, data, 21_000 + (16 * len + for_loop).max(40 * len));
            }
        }
        job
    }

    /// The instructions of the whole transaction, or for one copy of the body and its share of the loop.
    pub fn cost(&self, outcome: &Outcome) -> Result<f64> {
        let total = |call: usize| outcome.counts[call].total as f64;
        match self.method {
            Method::Whole(_) if outcome.receipts[0].reason.starts_with("OutOfGas") => Ok(total(0)),
            Method::Whole(_) => Err("the loop ends before its gas does".into()),
            Method::Turns(turns) if outcome.receipts[2].status == Status::Success => {
                Ok((total(2) - total(1)) / (turns * COPIES) as f64)
            }
            Method::Turns(_) => Err("the loop does not finish".into()),
        }
    }

    pub fn title(&self) -> String {
        let popped = if self.pops { ", popped" } else { "" };
        match self.method {
            Method::Turns(_) => format!("{}{popped}", self.name),
            Method::Whole(memory) => format!("{}, {memory:?}{popped}", self.name),
        }
    }
}
