//! Families: contracts that are one program with other immutables and metadata.
//!
//! Which bytes may vary is a guess. Any guess is safe, since the runtime compares all the others.

use std::collections::BTreeSet;

use crate::code::{Action, Code, Instruction, Pc, hash};
use crate::opcode::{CODECOPY, DELEGATECALL, LOG0, LOG4, PUSH20, PUSH32};
use crate::{Fork, Shape};

/// How far after a PUSH to look for what it is used in.
const NEARBY: usize = 24;

fn may_vary(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, PUSH20 | PUSH32)
}

/// Where the compiler's CBOR metadata starts, or else the immutables that Vyper appends, or else the end.
fn trailer(code: &Code<'_>) -> Pc {
    let len = code.bytes.len();
    let metadata = len.checked_sub(code.number(len.saturating_sub(2), 2).to::<usize>() + 2);
    let metadata = metadata.filter(|&start| start + 2 < len && (0xa1..=0xa6).contains(&code.bytes[start]));
    let instructions: Vec<Instruction> = code.instructions().collect();
    let appended =
        instructions.windows(4).filter_map(|run| match [run[0].action, run[1].action, run[2].action] {
            [Action::Push(count), Action::Push(start), Action::Push(_)]
                if run[3].opcode == CODECOPY && count == evm2llvm_runtime::U256::from(32) =>
            {
                usize::try_from(start).ok().filter(|&start| {
                    start > run[3].pc as usize && start < len && (len - start).is_multiple_of(32)
                })
            }
            _ => None,
        });
    appended.chain(metadata).min().unwrap_or(len) as Pc
}

fn pushes_that_may_vary(code: &Code<'_>, trailer: Pc) -> impl Iterator<Item = Instruction> {
    code.instructions().take_while(move |instruction| instruction.next <= trailer).filter(may_vary)
}

/// The same for all code that could be of one family.
pub fn key(bytes: &[u8]) -> [u8; 32] {
    let code = Code::new(bytes, Fork::default());
    let (trailer, mut skeleton) = (trailer(&code), bytes.to_vec());
    pushes_that_may_vary(&code, trailer)
        .for_each(|push| skeleton[push.pc as usize + 1..push.next as usize].fill(0));
    skeleton[trailer as usize..].fill(0);
    skeleton.extend(trailer.to_le_bytes());
    hash(&skeleton)
}

/// The PUSH instructions in which two codes with one [`key`] differ.
pub fn differences(first: &[u8], second: &[u8]) -> BTreeSet<Pc> {
    let code = Code::new(first, Fork::default());
    let differs = |push: &Instruction| {
        first.get(push.pc as usize..push.next as usize) != second.get(push.pc as usize..push.next as usize)
    };
    pushes_that_may_vary(&code, trailer(&code)).filter(differs).map(|push| push.pc).collect()
}

/// The shape of the family of `bytes`: the pushes that were `seen` to differ, and those that look as if
/// they might.
pub fn shape(bytes: &[u8], seen: &BTreeSet<Pc>) -> Shape {
    let code = Code::new(bytes, Fork::default());
    let trailer = trailer(&code);
    let pushes: Vec<Instruction> = pushes_that_may_vary(&code, trailer).collect();
    let immediate = |push: &Instruction| &bytes[push.pc as usize + 1..push.next as usize];
    let leads_to = |push: &Instruction, wanted: &dyn Fn(u8) -> bool| {
        code.instructions_from(push.pc).take(NEARBY).any(|next| wanted(next.opcode))
    };
    // A compiler would have used a shorter PUSH for a constant.
    let is_immutable = |push: &Instruction| push.opcode == PUSH32 && immediate(push)[0] == 0;
    let has_immutables = pushes.iter().any(is_immutable);
    let looks_random = |push: &Instruction| {
        immediate(push).iter().collect::<BTreeSet<_>>().len() > immediate(push).len() / 2
    };
    let varies = |push: &&Instruction| match push.opcode {
        _ if seen.contains(&push.pc) || is_immutable(push) => true,
        // A hash beside other immutables may be one too, unless it is an event's topic.
        PUSH32 => {
            has_immutables && looks_random(push) && !leads_to(push, &|opcode| (LOG0..=LOG4).contains(&opcode))
        }
        _ => looks_random(push) && leads_to(push, &|opcode| opcode == DELEGATECALL),
    };
    Shape { pushes: pushes.iter().filter(varies).map(|push| push.pc).collect(), trailer }
}

#[cfg(test)]
mod tests {
    use revm::primitives::hex;

    use super::*;

    fn proxy(target: &str) -> Vec<u8> {
        hex::decode(format!("363d3d373d3d3d363d73{target}5af43d82803e903d91602b57fd5bf3")).unwrap()
    }

    #[test]
    fn minimal_proxies_are_one_family() {
        let (first, second) = (proxy("0102030405060708090a0b0c0d0e0f1011121314"), proxy(&"77".repeat(20)));
        assert_eq!(key(&first), key(&second));
        assert_eq!(differences(&first, &second), BTreeSet::from([9]));
        assert_eq!(shape(&first, &BTreeSet::new()).fixed_ranges(&first), [0..10, 30..45]);
    }

    #[test]
    fn metadata_may_differ_and_code_may_not() {
        let with = |opcode: u8, metadata: u8| [opcode, 0xfe, 0xa1, metadata, 0x00, 0x02];
        assert_eq!(key(&with(0x00, 1)), key(&with(0x00, 2)));
        assert_ne!(key(&with(0x00, 1)), key(&with(0x30, 1)));
        assert_eq!(shape(&with(0x00, 1), &BTreeSet::new()).trailer, 2);
    }
}
