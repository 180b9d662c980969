//! Every operation on facts is checked against words that the facts hold of.

use evm2llvm_runtime::U256;
use fastrand::Rng;

use super::{Fact, result_of};
use crate::evaluate::{evaluate, low_mask};
use crate::opcode::{self, ADD, CLZ};

fn word(rng: &mut Rng) -> U256 {
    let random = U256::from_limbs(std::array::from_fn(|_| rng.u64(..)));
    let bits = [0, 1, 3, 5, 8, 31, 32, 64, 128, 254, 255, 256][rng.usize(..12)];
    let word = [random & low_mask(bits), low_mask(bits), U256::ONE << bits, random << bits][rng.usize(..4)];
    if rng.u8(..4) == 0 { word.wrapping_neg() } else { word }
}

fn fact_of(rng: &mut Rng, member: U256) -> Fact {
    let mut slack = || if rng.bool() { U256::ZERO } else { word(rng) >> 1 };
    let range = Fact::between(member.wrapping_sub(slack()), member.wrapping_add(slack()));
    if rng.bool() { range } else { range.masked(member | word(rng)) }
}

fn assert_holds(fact: Fact, member: U256, what: &dyn Fn() -> String) {
    let unused = 256 - fact.signed_bits();
    let holds = fact.contains(member)
        && (fact.min()..=fact.max()).contains(&member)
        && (member << unused).arithmetic_shr(unused) == member;
    assert!(holds, "{fact:x?} does not hold of {member:#x}: {}", what());
}

#[test]
fn results_are_covered() {
    let mut rng = Rng::with_seed(1);
    for opcode in (ADD..=CLZ).cycle().take(600_000) {
        let words: Vec<U256> = (0..opcode::arity(opcode).0).map(|_| word(&mut rng)).collect();
        let facts: Vec<Fact> = words.iter().map(|&word| fact_of(&mut rng, word)).collect();
        if let Some(result) = evaluate(opcode, &words) {
            assert_holds(result_of(opcode, &facts), result, &|| {
                format!("{} {facts:x?}", opcode::name(opcode))
            });
        }
    }
}

#[test]
fn joins_meets_and_widening_keep_their_members() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..300_000 {
        let (x, y) = (word(&mut rng), word(&mut rng));
        let (of_x, also_of_x, of_y) = (fact_of(&mut rng, x), fact_of(&mut rng, x), fact_of(&mut rng, y));
        let what = || format!("{of_x:x?} {also_of_x:x?} {of_y:x?}");
        assert_holds(of_x.meet(&also_of_x), x, &what);
        let joined = of_x.join(&of_y);
        for fact in [joined, of_x.widened(&joined)] {
            assert_holds(fact, x, &what);
            assert_holds(fact, y, &what);
        }
        if x != y {
            assert_holds(of_x.without(y), x, &what);
        }
    }
}
