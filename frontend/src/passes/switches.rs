//! Turns a chain or tree of comparisons of one value with constants into a switch.
//!
//! Each case is charged the gas of the comparisons on the way to it. Any other value goes through what is
//! left of the tree, its `<` tests, and so pays what it did before.

use std::ops::RangeInclusive;

use cranelift_entity::SecondaryMap;
use evm2llvm_runtime::U256;
use rustc_hash::FxHashSet;

use super::Context;
use crate::ir::{Block, Function, Inst, Op, Order, Switch, Value};
use crate::opcode::{ADD, EQ, Effect, LT, XOR};

/// Fewer cases are as quick to compare one by one.
const MIN_CASES: usize = 4;

/// A branch on how a value compares with a constant.
#[derive(Clone, Copy)]
enum Test {
    Equal { word: U256, equal: Block, other: Block },
    Below { word: U256, below: Block, other: Block },
}

/// The test that ends `block`, and the value that it tests.
fn test_of(function: &Function, block: Block) -> Option<(Value, Test)> {
    let data = &function.blocks[block];
    let Op::Branch([taken, fall]) = data.terminator().op else { return None };
    let condition = data.terminator().args[0];
    let unless_zero = (condition, Test::Equal { word: U256::ZERO, equal: fall, other: taken });
    let source = data.insts.iter().rfind(|inst| inst.results.first() == Some(&condition));
    let Some((&Op::Evm(opcode), &[a, b])) = source.map(|inst| (&inst.op, &inst.args[..])) else {
        return Some(unless_zero);
    };
    Some(match (opcode, function.as_constant(a), function.as_constant(b)) {
        (EQ, None, Some(word)) => (a, Test::Equal { word, equal: taken, other: fall }),
        (XOR, None, Some(word)) => (a, Test::Equal { word, equal: fall, other: taken }),
        (ADD, None, Some(word)) => (a, Test::Equal { word: word.wrapping_neg(), equal: fall, other: taken }),
        (LT, None, Some(word)) => (a, Test::Below { word, below: taken, other: fall }),
        (LT, Some(word), None) => {
            (b, Test::Below { word: word.checked_add(U256::ONE)?, below: fall, other: taken })
        }
        _ => unless_zero,
    })
}

/// A test for equality in the tree.
struct Case {
    word: U256,
    /// The block that it ends.
    test: Block,
    equal: Block,
    other: Block,
    /// The gas from the root's test to this one, or `None` if its word never comes this way.
    gas: Option<u64>,
    /// The words that come this way.
    range: RangeInclusive<U256>,
}

pub fn run(function: &mut Function, _: &Context<'_>) {
    let order = Order::new(function);
    let mut uses: SecondaryMap<Value, u32> = SecondaryMap::new();
    for inst in order.blocks.iter().flat_map(|&block| &function.blocks[block].insts) {
        inst.args.iter().for_each(|&arg| uses[arg] += 1);
    }
    let mut is_searched: SecondaryMap<Block, bool> = SecondaryMap::new();
    for &root in &order.blocks {
        absorb_test_for_zero(function, &uses, root);
        if let Some((value, _)) = test_of(function, root).filter(|_| !is_searched[root]) {
            let cases = find_cases(function, &uses, root, value, &mut is_searched);
            if cases.len() >= MIN_CASES {
                replace(function, root, value, &cases);
            }
        }
    }
}

/// Makes zero one more case, if `block` tests for it just before a switch.
fn absorb_test_for_zero(function: &mut Function, uses: &SecondaryMap<Value, u32>, block: Block) {
    let Inst { op: Op::Branch([taken, zero]), args, .. } = function.blocks[block].terminator() else {
        return;
    };
    let mut inner = function.blocks[*taken].terminator().clone();
    let is_same_value = inner.args == *args;
    let Op::Switch(switch) = &mut inner.op else { return };
    let Some(gas) = gas_if_only_tests(function, uses, *taken).filter(|_| is_same_value) else { return };
    let zero = *zero;
    switch.cases.retain(|case| !case.0.is_zero());
    for target in switch.cases.iter().map(|case| case.1).chain([switch.default]) {
        function.blocks[target].insts.insert(0, Inst::new(inner.pc, Op::Charge(gas), &[]));
    }
    switch.cases.push((U256::ZERO, zero));
    *function.blocks[block].terminator_mut() = inner;
}

/// The gas of a block that does nothing but pay and work out its own condition.
fn gas_if_only_tests(function: &Function, uses: &SecondaryMap<Value, u32>, block: Block) -> Option<u64> {
    let (terminator, body) = function.blocks[block].insts.split_last()?;
    let gas = |inst: &Inst| match inst.op {
        Op::Charge(gas) => Some(gas),
        _ => (inst.op.effect() == Effect::Pure
            && inst.results[0] == terminator.args[0]
            && uses[inst.results[0]] == 1)
            .then_some(0),
    };
    body.iter().map(gas).sum()
}

fn find_cases(
    function: &Function,
    uses: &SecondaryMap<Value, u32>,
    root: Block,
    value: Value,
    is_searched: &mut SecondaryMap<Block, bool>,
) -> Vec<Case> {
    let (mut cases, mut taken) = (Vec::new(), FxHashSet::default());
    // Each with the gas on the way to it, and the least and greatest words that come this way.
    let mut pending = vec![(root, 0, U256::ZERO, U256::MAX)];
    while let Some((block, gas, least, greatest)) = pending.pop() {
        let Some((_, test)) = test_of(function, block).filter(|&(tested, _)| tested == value) else {
            continue;
        };
        let own_gas = if block == root { Some(0) } else { gas_if_only_tests(function, uses, block) };
        let Some(gas) = own_gas.map(|own| gas + own) else { continue };
        is_searched[block] = true;
        match test {
            Test::Equal { word, equal, other } => {
                let range = least..=greatest;
                let is_live = range.contains(&word) && taken.insert(word);
                cases.push(Case { word, test: block, equal, other, gas: is_live.then_some(gas), range });
                pending.push((other, gas, least, greatest));
            }
            Test::Below { word, below, other } => {
                pending
                    .extend(word.checked_sub(U256::ONE).map(|last| (below, gas, least, greatest.min(last))));
                pending.push((other, gas, least.max(word), greatest));
            }
        }
    }
    cases
}

fn replace(function: &mut Function, root: Block, value: Value, cases: &[Case]) {
    let mut targets = Vec::new();
    for case in cases {
        let terminator = function.blocks[case.test].terminator_mut();
        let pc = terminator.pc;
        *terminator = Inst::new(pc, Op::Jump(case.other), &[]);
        if let Some(gas) = case.gas {
            function.blocks[case.equal].insts.insert(0, Inst::new(pc, Op::Charge(gas), &[]));
            targets.push((case.word, case.equal));
        }
    }
    let pc = function.blocks[root].terminator().pc;
    let default = function.add_block(pc);
    let switch = Inst::new(pc, Op::Switch(Box::new(Switch { cases: targets, default })), &[value]);
    let rest = std::mem::replace(function.blocks[root].terminator_mut(), switch);
    function.blocks[default].insts.push(rest);
    set_wide_words_apart(function, root, value, cases);
}

/// Sends words too wide to be selectors straight to the last chain of a tree, whose tests are then narrow.
fn set_wide_words_apart(function: &mut Function, root: Block, value: Value, cases: &[Case]) {
    let limit = U256::ONE << 32;
    let meets_all_wide = |case: &&Case| case.range.contains(&limit) && case.range.contains(&U256::MAX);
    let Some(&Case { other, gas: Some(gas), .. }) = cases.iter().rfind(meets_all_wide) else { return };
    if cases.iter().all(|case| case.range.contains(&limit)) || cases.iter().any(|case| case.word >= limit) {
        return;
    }
    let switch = function.blocks[root].insts.pop().expect("it ends in the switch");
    let (pc, is_narrow) = (switch.pc, function.variable());
    let sides @ [narrow, wide] = [pc; 2].map(|pc| function.add_block(pc));
    let mut test = Inst::new(pc, Op::Evm(LT), &[value, function.constant(limit)]);
    test.results.push(is_narrow);
    function.blocks[root].insts.extend([test, Inst::new(pc, Op::Branch(sides), &[is_narrow])]);
    function.blocks[narrow].insts.push(switch);
    function.blocks[wide].insts = [Op::Charge(gas), Op::Jump(other)].map(|op| Inst::new(pc, op, &[])).into();
}
