//! The costliest basic blocks of compiled code, each at three levels.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use alloy_primitives::B256;
use evm2llvm_lower::disassemble::disassemble;
use rayon::prelude::*;
use revm::bytecode::{OpCode, opcode as op};

use super::Report;
use crate::{
    Contract, Emit, Error, Options,
    breakdown::{LineTable, instruction_hits},
    compile::lower,
    emulator::Split,
    llvm_lines,
    toolchain::in_thread_pool,
};

pub(super) struct HotBlock<'a> {
    pub contract: &'a Contract,
    pub pcs: Range<usize>,
    pub cost: Split,
    pub evm: Vec<Line>,
    pub llvm: Vec<Line>,
    pub riscv: Vec<Line>,
}

pub(super) struct Line {
    /// The opcode that it comes from.
    pub pc: usize,
    pub count: Option<u64>,
    pub text: String,
}

/// Sorted, and never empty.
pub(super) fn block_starts(code: &[u8]) -> Vec<usize> {
    let (mut starts, mut has_ended) = (vec![0], false);
    for instruction in disassemble(code) {
        if has_ended || instruction.opcode == op::JUMPDEST && instruction.pc > 0 {
            starts.push(instruction.pc);
        }
        has_ended = [op::JUMP, op::JUMPI].contains(&instruction.opcode)
            || OpCode::new(instruction.opcode).is_none_or(|opcode| opcode.info().is_terminating());
    }
    starts
}

impl<'a> Report<'a> {
    /// The costliest first. `options` are those that the program was compiled with.
    pub(super) fn hot_blocks(&self, options: &Options, count: usize) -> Result<Vec<HotBlock<'a>>, Error> {
        let mut blocks =
            Vec::from_iter(self.program.contracts.iter().flat_map(|contract| self.blocks_of(contract)));
        blocks.sort_by_key(|block| Reverse(block.cost.code));
        blocks.truncate(count);

        let contracts = BTreeMap::from_iter(blocks.iter().map(|block| (block.contract.hash, block.contract)));
        let with_ir = |(&hash, contract): (&B256, &&Contract)| Ok((hash, llvm_ir(contract, options)?));
        let modules: BTreeMap<_, _> =
            in_thread_pool(|| contracts.par_iter().map(with_ir).collect::<Result<_, Error>>())?;
        let llvm = BTreeMap::from_iter(modules.iter().map(|(&hash, text)| (hash, llvm_lines::parse(text))));

        let (image, lines) = (&self.program.image, LineTable::parse(self.program.image.elf())?);
        let executed = instruction_hits(&self.replayed.ours).into_iter().filter_map(|(address, hits)| {
            let function = image.function_at(address)?;
            Some((function.contract()?, lines.pc_at(address)?, function, address, hits))
        });
        let executed = Vec::from_iter(executed);
        for block in &mut blocks {
            let mut functions = BTreeSet::new();
            for &(prefix, pc, function, address, hits) in &executed {
                if block.pcs.contains(&pc) && block.contract.hash.starts_with(&prefix.to_be_bytes()) {
                    functions.insert(function.name.as_str());
                    let text = format!("{address:x}  {}", image.assembly(address).unwrap_or_default());
                    block.riscv.push(Line { pc, count: Some(hits), text });
                }
            }
            // A block may have copies in functions that never ran.
            let shown = llvm[&block.contract.hash].iter();
            let shown =
                shown.filter(|line| block.pcs.contains(&line.pc) && functions.contains(line.function));
            block.llvm =
                shown.map(|line| Line { pc: line.pc, count: None, text: line.text.to_owned() }).collect();
            block.evm = self.evm_lines(block);
        }
        Ok(blocks)
    }

    fn blocks_of(&self, contract: &'a Contract) -> Vec<HotBlock<'a>> {
        let (starts, mut costs) = (block_starts(&contract.code), BTreeMap::<usize, Split>::new());
        for (pc, _, cost) in self.breakdown.sites_in(contract.hash) {
            *costs.entry(starts.partition_point(|&start| start <= pc) - 1).or_default() += cost;
        }
        let block = |(index, cost): (usize, Split)| HotBlock {
            contract,
            pcs: starts[index]..starts.get(index + 1).copied().unwrap_or(usize::MAX),
            cost,
            evm: Vec::new(),
            llvm: Vec::new(),
            riscv: Vec::new(),
        };
        costs.into_iter().map(block).collect()
    }

    fn evm_lines(&self, block: &HotBlock<'_>) -> Vec<Line> {
        let sites = self.breakdown.sites_in(block.contract.hash);
        let costs = BTreeMap::from_iter(sites.map(|(pc, _, cost)| (pc, cost.code)));
        let instructions = disassemble(&block.contract.code).filter(|i| block.pcs.contains(&i.pc));
        instructions
            .map(|i| Line { pc: i.pc, count: costs.get(&i.pc).copied(), text: format!("{:04x}  {i}", i.pc) })
            .collect()
    }
}

fn llvm_ir(contract: &Contract, options: &Options) -> Result<String, Error> {
    let compiled = lower(&contract.code, &contract.guide, options, &[Emit::LlvmIr])?;
    Ok(String::from_utf8_lossy(&compiled.outputs[0]).into_owned())
}
