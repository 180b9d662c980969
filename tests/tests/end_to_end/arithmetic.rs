use evm2llvm::Status;
use evm2llvm_tests::{
    assembler::{opcode_named, repeat},
    world::calldata,
};
use revm::primitives::U256;

use crate::{AMPLE_GAS, Named, check_everywhere, one_call};

const OPCODES: &str = "ADD MUL SUB DIV SDIV MOD SMOD ADDMOD MULMOD EXP SIGNEXTEND LT GT SLT SGT EQ ISZERO \
                       AND OR XOR NOT BYTE SHL SHR SAR CLZ";

/// The most telling come first.
fn boundaries() -> Vec<U256> {
    let power = |bits: usize| U256::ONE << bits;
    let mut words = vec![U256::ZERO, U256::ONE, U256::MAX, power(255), U256::MAX / U256::from(7)];
    words.extend([64, 128, 32, 192].into_iter().flat_map(|bits| [power(bits) - U256::ONE, power(bits)]));
    words.extend([power(255) - U256::ONE, power(63), power(31), power(127), power(64).wrapping_neg()]);
    words.extend([2, 30, 31, 32, 65, 255, 256].map(U256::from));
    words
}

/// Returns the opcode's result for every choice of operands, each of which first goes through `narrow`.
fn table(opcode: &str, narrow: &str, words: &[U256]) -> Named {
    let arity = usize::from(opcode_named(opcode).unwrap().inputs());
    let words = &words[..if arity == 3 { words.len().min(9) } else { words.len() }];
    let count = words.len();
    let operands = repeat(arity, |index| {
        let stride = count.pow(index as u32);
        format!("{count} {stride} DUP{} DIV MOD 32 MUL CALLDATALOAD {narrow}", index + 3)
    });
    let source = format!(
        "0 top: {operands} {opcode} DUP2 32 MUL MSTORE 1 ADD DUP1 {} GT @top JUMPI MSIZE 0 RETURN",
        count.pow(arity as u32)
    );
    (format!("{opcode} after {narrow:?}"), one_call(&[&source], calldata(words), AMPLE_GAS))
}

/// A halt would agree with revm without comparing any result.
fn check_all_succeed(jobs: &[Named]) {
    for outcome in check_everywhere(jobs) {
        assert_eq!(outcome.receipts[0].status, Status::Success);
    }
}

fn check_tables(narrow: &str) {
    let jobs: Vec<_> =
        OPCODES.split_whitespace().map(|opcode| table(opcode, narrow, &boundaries())).collect();
    check_all_succeed(&jobs);
}

#[test]
fn every_opcode_is_exact_on_boundary_operands() {
    check_tables("");
}

#[test]
fn every_opcode_is_exact_on_operands_known_to_be_narrow() {
    check_tables("0xffffffffffffffff AND");
    check_tables("15 SIGNEXTEND");
}

/// Words made of the 32-bit constants that code generators have special cases for.
fn special_constants() -> Vec<U256> {
    let halves = [0x8000_0000_u32, 0xffff_0000, 0xffff_fffd, 0x7fff_ffff, 0x00ff_ff00, 0x0001_0001];
    let (in_each, below_ones) = (U256::MAX / U256::from(u32::MAX), U256::MAX << 65);
    let words = |half: U256| [half, half * in_each, half | below_ones, half << 32 | below_ones];
    halves.map(U256::from).into_iter().flat_map(words).collect()
}

/// LLVM can treat a constant differently once a function uses it twice.
#[test]
fn every_opcode_is_exact_on_constants_that_are_used_twice() {
    let constants = special_constants();
    let job = |operation: String| {
        let uses = repeat(2 * constants.len(), |index| {
            let (constant, input) = (constants[index / 2], 32 * (index % 2));
            format!("{constant:#x} {input} CALLDATALOAD {operation} {} MSTORE", 32 * index)
        });
        let source = format!("{uses} MSIZE 0 RETURN");
        let input = calldata(&[U256::MAX / U256::from(7), U256::from(0x1_2345_6789_u64)]);
        (operation, one_call(&[&source], input, AMPLE_GAS))
    };
    let binary = OPCODES.split_whitespace().filter(|opcode| opcode_named(opcode).unwrap().inputs() == 2);
    let forms = |opcode| ["OP", "SWAP1 OP", "OP 0xffffffff AND"].map(|form| form.replace("OP", opcode));
    check_all_succeed(&binary.flat_map(forms).map(job).collect::<Vec<_>>());
}
