//! Weighs a function and its loops against the long ranges in them.

use cranelift_entity::SecondaryMap;
use evm2llvm_runtime::abi::may_read_input;

use crate::ir::{Block, Condition, Function, FunctionId, Inst, Op, Order};
use crate::opcode::{self, *};

/// The most weight that counts as little: for each range, and besides.
const LIGHT_PER_RANGE: u64 = 100;
const LIGHT_BESIDES: u64 = 400;
/// What a loop needs besides its ranges.
const BARE_BESIDES: u64 = 40;

/// What an opcode does with a range that may be long.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Range {
    Filled,
    /// In the usual order.
    Read,
    /// A call's output, or another contract's input. What order suits it shows only afterwards.
    Passed,
}

/// The range that the first of `insts` guards, if it is such a guard.
pub fn guarded_range(function: &Function, insts: &[Inst]) -> Option<Range> {
    let Op::Guard(Condition::Allowance { slot, .. }) = insts[0].op else { return None };
    let (opcode, args) = insts.iter().find_map(|inst| Some((inst.op.opcode()?, &inst.args)))?;
    Some(match opcode {
        CALLDATACOPY | CODECOPY | EXTCODECOPY | RETURNDATACOPY | MCOPY => Range::Filled,
        CALL | CALLCODE | DELEGATECALL | STATICCALL => {
            let is_input = insts[0].args[slot] == args[opcode::moved_lengths(opcode).next()?];
            let may_read = function.as_constant(args[1]).is_none_or(|to| may_read_input(to.wrapping_to()));
            if is_input && may_read { Range::Read } else { Range::Passed }
        }
        _ => Range::Read,
    })
}

/// Sums over some instructions, and over the functions that they call.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub weight: u64,
    pub ranges: u64,
    /// The ranges that are not [filled](Range::Filled).
    reads: u64,
    /// Some loop does nothing but that.
    reads_in_loop: bool,
}

impl Work {
    pub fn is_light(self, ranges: u64) -> bool {
        self.besides(ranges) <= LIGHT_BESIDES
    }

    fn besides(self, ranges: u64) -> u64 {
        self.weight.saturating_sub(LIGHT_PER_RANGE.saturating_mul(ranges))
    }

    fn plus(self, other: Self) -> Self {
        Self {
            weight: self.weight.saturating_add(other.weight),
            ranges: self.ranges.saturating_add(other.ranges),
            reads: self.reads.saturating_add(other.reads),
            reads_in_loop: self.reads_in_loop || other.reads_in_loop,
        }
    }
}

/// Why the ranges in some code are worth a guard.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Role {
    /// In one that reads ranges.
    pub is_in_loop: bool,
    pub is_in_light_loop: bool,
    /// In one that does nothing but read ranges.
    pub is_in_bare_loop: bool,
    /// It may run before such a loop.
    pub feeds_loop: bool,
}

impl Role {
    pub fn or(self, other: Self) -> Self {
        Self {
            is_in_loop: self.is_in_loop || other.is_in_loop,
            is_in_light_loop: self.is_in_light_loop || other.is_in_light_loop,
            is_in_bare_loop: self.is_in_bare_loop || other.is_in_bare_loop,
            feeds_loop: self.feeds_loop || other.feeds_loop,
        }
    }
}

#[derive(Clone, Default)]
pub struct Survey {
    pub blocks: Vec<Block>,
    pub whole: Work,
    /// Those with ranges, by their headers.
    pub loops: Vec<(Block, Work)>,
    pub roles: SecondaryMap<Block, Role>,
}

impl Survey {
    pub fn new(function: &Function, callees: &SecondaryMap<FunctionId, Self>) -> Self {
        let order = Order::new(function);
        let (mut survey, mut of_blocks) = (Self::default(), SecondaryMap::<Block, Work>::new());
        for &block in &order.blocks {
            let insts = &function.blocks[block].insts;
            let work = |index: usize| match insts[index].op {
                Op::Call { function, .. } => callees[function].whole,
                Op::Guard(_) | Op::Exit { .. } | Op::Trace(_) => {
                    let range = guarded_range(function, &insts[index..]);
                    Work {
                        ranges: range.is_some().into(),
                        reads: range.is_some_and(|range| range != Range::Filled).into(),
                        ..Work::default()
                    }
                }
                _ => Work { weight: insts[index].weight(), ..Work::default() },
            };
            of_blocks[block] = (0..insts.len()).map(work).fold(Work::default(), Work::plus);
            survey.whole = survey.whole.plus(of_blocks[block]);
        }
        if survey.whole.ranges == 0 {
            return survey;
        }

        let mut readers: Vec<Block> =
            order.blocks.iter().copied().filter(|&block| of_blocks[block].reads_in_loop).collect();
        for &header in order.blocks.iter().filter(|&&block| order.is_loop_header(block)) {
            let body = order.leading_to(&[header], |from| order.is_back_edge(from, header));
            let work = body.iter().map(|&block| of_blocks[block]).fold(Work::default(), Work::plus);
            let role = Role {
                is_in_loop: work.reads != 0,
                is_in_light_loop: work.is_light(work.ranges),
                is_in_bare_loop: work.reads != 0 && work.besides(work.reads) <= BARE_BESIDES,
                feeds_loop: false,
            };
            body.iter().for_each(|&block| survey.roles[block] = survey.roles[block].or(role));
            readers.extend(role.is_in_bare_loop.then_some(header));
            survey.loops.extend((work.ranges != 0).then_some((header, work)));
        }
        survey.whole.reads_in_loop = !readers.is_empty();
        for block in order.leading_to(&readers, |_| true) {
            survey.roles[block].feeds_loop = true;
        }
        Self { blocks: order.blocks, ..survey }
    }
}
