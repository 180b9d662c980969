//! The results of opcodes on known words.

use evm2llvm_runtime::{U256, arithmetic};

use crate::opcode::*;

pub const SIGN: U256 = U256::from_limbs([0, 0, 0, 1 << 63]);

/// The word whose low `bits` bits are set.
pub fn low_mask(bits: usize) -> U256 {
    !(U256::MAX << bits)
}

/// The result of an arithmetic, comparing or bitwise opcode; `None` for any other.
pub fn evaluate(opcode: u8, operands: &[U256]) -> Option<U256> {
    let operand = |index: usize| operands.get(index).copied().unwrap_or_default();
    let (mut a, mut b, c) = (operand(0), operand(1), operand(2));
    let small: usize = a.saturating_to();
    match opcode {
        DIV => arithmetic::div(&mut a, &b),
        MOD => arithmetic::rem(&mut a, &b),
        SDIV => arithmetic::signed_div(&mut a, &mut b),
        SMOD => arithmetic::signed_rem(&mut a, &mut b),
        ADDMOD => arithmetic::add_mod(&mut a, &b, &c),
        MULMOD => arithmetic::mul_mod(&mut a, &b, &c),
        EXP => _ = arithmetic::exp(&mut a, &b),
        ADD => a = a.wrapping_add(b),
        SUB => a = a.wrapping_sub(b),
        MUL => a = a.wrapping_mul(b),
        SIGNEXTEND if small < 31 => a = (b << (248 - 8 * small)).arithmetic_shr(248 - 8 * small),
        SIGNEXTEND => a = b,
        LT => a = U256::from(a < b),
        GT => a = U256::from(a > b),
        SLT => a = U256::from(a ^ SIGN < b ^ SIGN),
        SGT => a = U256::from(a ^ SIGN > b ^ SIGN),
        EQ => a = U256::from(a == b),
        ISZERO => a = U256::from(a.is_zero()),
        AND => a &= b,
        OR => a |= b,
        XOR => a ^= b,
        NOT => a = !a,
        BYTE => a = U256::from(if small < 32 { b.byte(31 - small) } else { 0 }),
        SHL => a = b << small.min(256),
        SHR => a = b >> small.min(256),
        SAR => a = b.arithmetic_shr(small.min(255)),
        CLZ => a = U256::from(a.leading_zeros()),
        _ => return None,
    }
    Some(a)
}
