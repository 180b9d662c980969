//! Guesses from the look of the code: which numbers are labels, and where a computed jump may go.

use std::collections::BTreeSet;

use evm2llvm_runtime::U256;

use crate::code::{Action, Code, Instruction, Pc};
use crate::opcode::{CODECOPY, JUMP, JUMPI, PUSH2};

/// How many instructions before a computed jump are searched for its table.
const WINDOW: usize = 48;
const MAX_TARGETS: usize = 1024;
const FEW_ORPHANS: usize = 8;

pub struct Hints {
    instructions: Vec<Instruction>,
    /// Compilers push all labels with one width of PUSH, so other widths push plain numbers.
    label_opcodes: [bool; 256],
    /// JUMPDESTs that nothing names or falls into, which only a computed jump can reach.
    orphans: Vec<Pc>,
    /// JUMPDESTs that nothing names, whether or not something falls into them.
    pub unnamed: Vec<Pc>,
    /// Jumps whose target the instruction before works out.
    computed_jumps: Vec<Pc>,
    /// Labels that were seen to be stored.
    pub escaped: BTreeSet<Pc>,
}

fn is_jump(instruction: &Instruction) -> bool {
    matches!(instruction.opcode, JUMP | JUMPI)
}

impl Hints {
    pub fn new(code: &Code<'_>) -> Self {
        let instructions: Vec<Instruction> = code.instructions().collect();
        let pushed = |instruction: &Instruction| match instruction.action {
            Action::Push(number) => code.destination(number),
            _ => None,
        };
        let mut direct_jumps = [0; 256];
        for pair in instructions.windows(2).filter(|pair| is_jump(&pair[1]) && pushed(&pair[0]).is_some()) {
            direct_jumps[usize::from(pair[0].opcode)] += 1;
        }
        // A stray jump in the data does not make its width a label's.
        let total: usize = direct_jumps.iter().sum();
        let mut label_opcodes = direct_jumps.map(|count| total < 8 || count * 200 > total);
        label_opcodes[usize::from(PUSH2)] = true;

        let is_label = |instruction: &&Instruction| label_opcodes[usize::from(instruction.opcode)];
        let named: BTreeSet<Pc> = instructions.iter().filter(is_label).filter_map(pushed).collect();
        let unreached =
            instructions.windows(2).filter(|pair| !pair[0].falls_through()).map(|pair| pair[1].pc);
        let orphans = unreached.filter(|&pc| code.is_jumpdest(pc) && !named.contains(&pc)).collect();
        let unnamed = instructions
            .iter()
            .map(|instruction| instruction.pc)
            .filter(|&pc| code.is_jumpdest(pc) && !named.contains(&pc))
            .collect();
        let is_computed = |pair: &&[Instruction]| {
            is_jump(&pair[1]) && pair[0].action == Action::Operate && pair[0].arity().1 == 1
        };
        let computed_jumps = instructions.windows(2).filter(is_computed).map(|pair| pair[1].pc).collect();
        Self { instructions, label_opcodes, orphans, unnamed, computed_jumps, escaped: BTreeSet::new() }
    }

    pub fn pushes_labels(&self, opcode: u8) -> bool {
        self.label_opcodes[usize::from(opcode)]
    }

    /// The orphans that are likely to be the targets of the jump at `pc`. Where there are several computed
    /// jumps, each is given those that follow it, since the others' would be copied for the wrong stack.
    fn orphans_of(&self, pc: Pc) -> impl Iterator<Item = Pc> {
        let owner = move |orphan: Pc| {
            self.computed_jumps.get(self.computed_jumps.partition_point(|&jump| jump < orphan).max(1) - 1)
        };
        self.orphans.iter().copied().filter(move |&orphan| {
            self.orphans.len() <= FEW_ORPHANS || owner(orphan).is_none_or(|&jump| jump == pc)
        })
    }

    /// The likely targets of the computed jump at `pc`.
    pub fn targets(&self, code: &Code<'_>, pc: Pc) -> Vec<Pc> {
        let end = self.instructions.partition_point(|instruction| instruction.pc < pc);
        let window = &self.instructions[end.saturating_sub(WINDOW)..=end.min(self.instructions.len() - 1)];
        let (mut numbers, mut labels) = (BTreeSet::new(), BTreeSet::new());
        for pair in window.windows(2) {
            if let Action::Push(number) = pair[0].action {
                labels.extend(code.destination(number));
                numbers.extend((!is_jump(&pair[1])).then_some(number));
            }
        }
        let small: Vec<Pc> = numbers.iter().filter_map(|&number| Pc::try_from(number).ok()).collect();

        let mut targets = BTreeSet::new();
        if window.iter().any(|instruction| instruction.opcode == CODECOPY) {
            targets.extend(small.iter().flat_map(|&start| table_in_data(code, start)));
            targets.extend(self.orphans_of(pc));
        }
        targets.extend(table_in_code(code, &small));
        for &number in numbers.iter().filter(|number| number.bit_len() > 16) {
            targets.extend(packed(code, number, &labels));
        }
        if targets.is_empty() {
            targets.extend(self.orphans_of(pc).chain(self.escaped.iter().copied()));
        }
        targets.into_iter().take(MAX_TARGETS).collect()
    }
}

/// The run of two-byte labels from `start`.
fn table_in_data(code: &Code<'_>, start: Pc) -> impl Iterator<Item = Pc> {
    (0..MAX_TARGETS).map_while(move |index| code.destination(code.number(start as usize + 2 * index, 2)))
}

/// The longest run of JUMPDESTs whose start and stride, or the stride's logarithm, are among `numbers`.
fn table_in_code(code: &Code<'_>, numbers: &[Pc]) -> Vec<Pc> {
    let small = numbers.iter().copied().filter(|&number| (1..=1024).contains(&number));
    let strides: Vec<Pc> = small.flat_map(|number| [number, 1 << number.min(10)]).collect();
    let run = |start: Pc, stride: Pc| -> Vec<Pc> {
        (start..).step_by(stride as usize).take(MAX_TARGETS).take_while(|&pc| code.is_jumpdest(pc)).collect()
    };
    let starts = numbers.iter().filter(|&&start| code.is_jumpdest(start));
    let runs = starts.flat_map(|&start| strides.iter().map(move |&stride| run(start, stride)));
    runs.filter(|run| run.len() > 1).max_by_key(Vec::len).unwrap_or_default()
}

/// The targets in the 16-bit fields of `number`, as they are or added to one of the `labels`.
fn packed(code: &Code<'_>, number: U256, labels: &BTreeSet<Pc>) -> Vec<Pc> {
    let fields = (0..16usize).map(|index| (number >> (16 * index)).wrapping_to::<u16>().into());
    let fields: Vec<Pc> = fields.filter(|&field| field != 0).collect();
    let fits = |base: &Pc| fields.iter().all(|field| code.is_jumpdest(base + field));
    let Some(base) = [0].iter().chain(labels).copied().find(fits) else { return Vec::new() };
    // An empty field means the default, which is the base or else some label nearby.
    let defaults = labels.iter().copied().filter(|&label| base == 0 || label == base);
    fields.iter().map(|field| base + field).chain(defaults).collect()
}
