//! What is known of an opcode's result, given what is known of its operands.

use evm2llvm_runtime::U256;
use evm2llvm_runtime::abi::MEMORY_LIMIT;
use smallvec::SmallVec;

use super::Fact;
use crate::evaluate::{evaluate, low_mask};
use crate::opcode::*;

pub fn result_of(opcode: u8, operands: &[Fact]) -> Fact {
    let constants: Option<SmallVec<[U256; 7]>> = operands.iter().map(Fact::constant).collect();
    if let Some(word) = constants.and_then(|constants| evaluate(opcode, &constants)) {
        return Fact::exactly(word);
    }
    let operand = |index: usize| operands.get(index).unwrap_or(&Fact::ANY);
    let (a, b) = (operand(0), operand(1));
    let up_to = |high: U256| Fact::between(U256::ZERO, high);
    let count = a.constant().map(|count| count.saturating_to::<usize>().min(256));
    let signed_bits = a.signed_bits().max(b.signed_bits());
    // Bitwise operations keep a run of sign bits.
    let bitwise = |bits: U256| if bits.bit(255) { Fact::signed(signed_bits) } else { Fact::ANY }.masked(bits);
    match opcode {
        ADD => a.add(b),
        SUB => a.add(&b.negated()),
        MUL => product(a, b),
        DIV if b.min().is_zero() => up_to(a.max()),
        DIV => Fact::between(a.min() / b.max(), a.max() / b.min()),
        MOD => up_to(a.max().min(b.max().saturating_sub(U256::ONE))),
        ADDMOD | MULMOD => up_to(operand(2).max().saturating_sub(U256::ONE)),
        SDIV => Fact::signed((a.signed_bits() + 1).min(256)),
        SMOD => Fact::signed(a.signed_bits().min(b.signed_bits())),
        SIGNEXTEND => match count {
            Some(byte @ ..31) if b.signed_bits() > 8 * byte + 8 => Fact::signed(8 * byte + 8),
            Some(_) => *b,
            None => Fact::ANY,
        },
        LT => less(a, b),
        GT => less(b, a),
        SLT => less(&a.biased(), &b.biased()),
        SGT => less(&b.biased(), &a.biased()),
        EQ => equal(a, b),
        ISZERO => equal(a, &Fact::exactly(U256::ZERO)),
        AND => bitwise(a.bits() & b.bits()).meet(&up_to(a.max().min(b.max()))),
        OR | XOR => bitwise(a.bits() | b.bits()),
        NOT => a.negated().add(&Fact::exactly(U256::MAX)),
        BYTE => Fact::unsigned(8),
        SHL => match count {
            Some(count) => product(b, &Fact::exactly(U256::ONE << count)).masked(b.bits() << count),
            None => Fact::unsigned(b.unsigned_bits().saturating_add(a.max().saturating_to()).min(256)),
        },
        SHR => match count {
            Some(count) => Fact::between(b.min() >> count, b.max() >> count).masked(b.bits() >> count),
            None => up_to(b.max() >> a.min().saturating_to::<usize>().min(256)),
        },
        SAR => Fact::signed(b.signed_bits().saturating_sub(a.min().saturating_to()).max(1)),
        CLZ => up_to(U256::from(256)),
        ADDRESS | ORIGIN | CALLER | COINBASE | CREATE | CREATE2 => Fact::unsigned(160),
        GASPRICE | BLOBBASEFEE => Fact::unsigned(128),
        TIMESTAMP | NUMBER | GASLIMIT | CHAINID | BASEFEE | SLOTNUM => Fact::unsigned(64),
        GAS => Fact::unsigned(63),
        CALLDATASIZE | RETURNDATASIZE | CODESIZE | EXTCODESIZE => Fact::unsigned(31),
        MSIZE => up_to(U256::from(MEMORY_LIMIT)).masked(!low_mask(5)),
        CALL | CALLCODE | DELEGATECALL | STATICCALL => Fact::BOOLEAN,
        _ => Fact::ANY,
    }
}

fn product(a: &Fact, b: &Fact) -> Fact {
    let range = match a.max().checked_mul(b.max()) {
        Some(high) => Fact::between(a.min() * b.min(), high),
        None => Fact::signed((a.signed_bits() + b.signed_bits()).min(256)),
    };
    range.masked(U256::MAX << (a.trailing_zeros() + b.trailing_zeros()))
}

fn less(a: &Fact, b: &Fact) -> Fact {
    match () {
        () if a.max() < b.min() => Fact::exactly(U256::ONE),
        () if a.min() >= b.max() => Fact::exactly(U256::ZERO),
        () => Fact::BOOLEAN,
    }
}

fn equal(a: &Fact, b: &Fact) -> Fact {
    let excludes =
        |a: &Fact, b: &Fact| a.max() < b.min() || b.constant().is_some_and(|word| !a.contains(word));
    if excludes(a, b) || excludes(b, a) { Fact::exactly(U256::ZERO) } else { Fact::BOOLEAN }
}
