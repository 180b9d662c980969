//! What a profile and a contract's family tell the compiler.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::code::Pc;

/// The default says nothing: all of the code is compiled, for exactly these bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Guide {
    /// Makes the object serve a whole family.
    pub shape: Option<Shape>,
    /// The starts of the blocks that have run. The others are laid out of the way.
    pub seen: Option<BTreeSet<Pc>>,
    /// The others are not compiled at all, and exit.
    pub is_partial: bool,
    /// Loads whose results have always been small, and are worth a guard.
    pub small_loads: BTreeSet<Pc>,
    /// Loads whose results have not, and must not have one.
    pub wide_loads: BTreeSet<Pc>,
    /// It has never run for long, so copies of its loops are not worth their size.
    pub is_brief: bool,
}

/// The bytes in which the members of a family may differ. They never feed a constant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The PUSH20 and PUSH32 instructions whose immediates vary.
    pub pushes: BTreeSet<Pc>,
    /// Where the metadata or appended data starts. To get there is to exit.
    pub trailer: Pc,
}

impl Guide {
    pub fn has_seen(&self, pc: Pc) -> bool {
        self.seen.as_ref().is_none_or(|seen| seen.contains(&pc))
    }

    /// Whether the block that starts here is to be compiled.
    pub fn is_hot(&self, pc: Pc) -> bool {
        !self.is_partial || self.has_seen(pc)
    }
}

impl Shape {
    /// The ranges of `bytes` in which all members agree, in order.
    pub fn fixed_ranges(&self, bytes: &[u8]) -> Vec<Range<Pc>> {
        let immediates = crate::code::starts(bytes).filter(|&pc| self.pushes.contains(&(pc as Pc)));
        let (mut ranges, mut start) = (Vec::new(), 0);
        for pc in immediates.take_while(|&pc| (pc as Pc) < self.trailer) {
            ranges.push(start..pc as Pc + 1);
            start = (pc + 1 + crate::code::push_len(bytes[pc])) as Pc;
        }
        ranges.extend((start < self.trailer).then_some(start..self.trailer));
        ranges
    }
}
