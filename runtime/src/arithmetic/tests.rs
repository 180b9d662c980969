use ruint::aliases::U512;

use super::*;

/// Words of every length whose half-limbs sit at the edges where estimates and carries go wrong.
fn word(rng: &mut fastrand::Rng) -> U256 {
    let mut word = U256::ZERO;
    for _ in 0..rng.usize(0..=8) {
        let edges =
            [0, 1, u32::MAX, u32::MAX - 1, 1 << 31, (1 << 31) - 1, rng.u32(..), rng.u32(..) >> rng.u32(..32)];
        word = word << 32 | U256::from(edges[rng.usize(..edges.len())]);
    }
    word
}

fn check(property: impl Fn(U256, U256, U256)) {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300_000 {
        property(word(&mut rng), word(&mut rng), word(&mut rng));
    }
}

fn after<T>(mut word: U256, operation: impl FnOnce(&mut U256) -> T) -> U256 {
    operation(&mut word);
    word
}

#[test]
fn division_agrees_with_ruint() {
    check(|a, b, _| {
        assert_eq!(after(a, |a| div(a, &b)), a.checked_div(b).unwrap_or_default(), "{a:#x} / {b:#x}");
        assert_eq!(after(a, |a| rem(a, &b)), a.checked_rem(b).unwrap_or_default(), "{a:#x} % {b:#x}");
    });
}

#[test]
fn signed_division_rounds_towards_zero() {
    let signed = |value: i64| if value < 0 { -U256::from(-value) } else { U256::from(value) };
    for (a, b) in [(7, 2), (-7, 2), (7, -2), (-7, -2), (0, -1), (-1, 5)] {
        assert_eq!(after(signed(a), |a| signed_div(a, &mut signed(b))), signed(a / b));
        assert_eq!(after(signed(a), |a| signed_rem(a, &mut signed(b))), signed(a % b));
    }
    let lowest = U256::ONE << 255;
    assert_eq!(after(lowest, |a| signed_div(a, &mut signed(-1))), lowest);
}

#[test]
fn modular_arithmetic_agrees_with_ruint() {
    check(|a, b, m| {
        for m in [m, U256::MAX] {
            assert_eq!(after(a, |a| add_mod(a, &b, &m)), a.add_mod(b, m), "{a:#x} + {b:#x} mod {m:#x}");
            assert_eq!(after(a, |a| mul_mod(a, &b, &m)), a.mul_mod(b, m), "{a:#x} * {b:#x} mod {m:#x}");
        }
        assert_eq!(product_fits(&a, &b), (U512::from(a) * U512::from(b)).bit_len() <= 256);
    });
}

#[test]
fn powers_agree_with_ruint() {
    check(|a, b, c| {
        let exponent = if c.bit(0) { b & U256::from(0x1ff) } else { b >> 200 };
        let mut power = a;
        assert_eq!(exp(&mut power, &exponent), exponent.byte_len());
        assert_eq!(power, a.wrapping_pow(exponent), "{a:#x} ** {exponent:#x}");
        assert_eq!(leading_zeros(&a), a.leading_zeros());
    });
}
