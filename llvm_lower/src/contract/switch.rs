//! Switches in constant time: a table of jumps by the value if the cases are dense, else by a hash of it.

use evm2llvm_frontend::ir::{Switch, Value};
use evm2llvm_runtime::U256;
use inkwell::IntPredicate;

use super::body::Body;
use crate::emit::{Int, Label, Odds};

/// Fewer cases than this are as quick to search.
const LEAST_HASHED: usize = 7;
/// LLVM makes a table if the cases fill this share of their range.
const DENSE_RATIO: u64 = 8;
/// How many keys may be hashed in the search for a good multiplier.
const SEARCH_STEPS: usize = 200_000;

fn bucket(key: u32, multiplier: u32, bits: u32) -> usize {
    (key.wrapping_mul(multiplier) >> (32 - bits)) as usize
}

/// The multiplier, of those tried, that puts the fewest keys in the fullest of `2^bits` buckets.
fn best_multiplier(keys: &[u32], bits: u32) -> u32 {
    let crowding = |multiplier: &u32| {
        let mut counts = vec![0usize; 1 << bits];
        keys.iter().for_each(|&key| counts[bucket(key, *multiplier, bits)] += 1);
        (counts.iter().copied().max(), counts.iter().map(|count| count * count).sum::<usize>())
    };
    let candidates = (1..).map(|index: u32| index.wrapping_mul(0x9e37_79b9).rotate_left(7) | 1);
    candidates.take((SEARCH_STEPS / keys.len()).clamp(1, 1000)).min_by_key(crowding).expect("one was tried")
}

impl<'ctx> Body<'_, '_, 'ctx> {
    pub(super) fn switch(&mut self, value: Value, switch: &Switch) {
        let (emitter, word, default) = (self.emitter, self.word(value), self.way_to(switch.default));
        let cases: Vec<(U256, Label<'ctx>)> =
            switch.cases.iter().map(|&(key, block)| (key, self.way_to(block))).collect();
        let table = |value: Int<'ctx>, cases: &[(U256, Label<'ctx>)], default: Label<'ctx>| {
            let bits = value.get_type().get_bit_width();
            let cases: Vec<_> =
                cases.iter().map(|&(key, label)| (emitter.number(key, bits), label)).collect();
            emitter.builder.build_switch(value, default, &cases).unwrap();
        };
        let Some(keys) = cases.iter().map(|case| u32::try_from(case.0).ok()).collect::<Option<Vec<u32>>>()
        else {
            return table(emitter.fit(&word, 256), &cases, default);
        };
        let (low, rest) = emitter.low_and_rest(&word);
        if !rest.is_null() {
            emitter.leave_if(emitter.is_nonzero(rest), Odds::Rare, default);
        }
        let span = u64::from(keys.iter().max().unwrap_or(&0) - keys.iter().min().unwrap_or(&0));
        if span < DENSE_RATIO * keys.len() as u64 {
            return table(low, &cases, default);
        }
        // As 32-bit numbers the keys are quicker to load.
        if !word.fits(32) && emitter.xlen > 32 {
            emitter.leave_if(emitter.is_nonzero(emitter.lshr(low, emitter.limb(32))), Odds::Rare, default);
        }
        let short = emitter.resize(low, 32, false);
        if keys.len() < LEAST_HASHED {
            return table(short, &cases, default);
        }

        let bits = (keys.len() * 3 / 2).next_power_of_two().ilog2();
        let multiplier = best_multiplier(&keys, bits);
        let mut labels = vec![default; 1 << bits];
        for (&key, &(_, target)) in keys.iter().zip(&cases).rev() {
            let first = &mut labels[bucket(key, multiplier, bits)];
            let is_key = || emitter.compare(IntPredicate::EQ, short, emitter.number(U256::from(key), 32));
            *first = emitter.aside("", || emitter.branch(is_key(), Odds::Even, [target, *first]));
        }
        let hash = emitter.lshr(
            emitter.mul(short, emitter.number(U256::from(multiplier), 32)),
            emitter.like(short, (32 - bits).into()),
        );
        let buckets: Vec<_> =
            labels.into_iter().enumerate().map(|(index, label)| (U256::from(index), label)).collect();
        table(hash, &buckets, emitter.aside("", || emitter.unreachable()));
    }
}
