//! The control-flow graph, for Graphviz.

use std::fmt::{self, Display, Formatter};

use super::print::instruction;
use super::{Op, Order, Program};

/// Prints a program's blocks with their instructions and gas. Blocks that may exit are shaded.
pub struct Dot<'a>(pub &'a Program);

impl Display for Dot<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "digraph contract {{\n  node [shape=box, fontname=monospace];")?;
        for (id, function) in &self.0.functions {
            writeln!(out, "  subgraph cluster_{id} {{\n    label=\"{id} at {:#06x}\";", function.pc)?;
            for block in Order::new(function).blocks {
                let data = &function.blocks[block];
                let lines: String =
                    data.insts.iter().map(|inst| instruction(function, inst) + "\\l").collect();
                let may_exit =
                    data.insts.iter().any(|inst| matches!(inst.op, Op::Exit { .. } | Op::Guard(_)));
                let style = if may_exit { ", style=filled" } else { "" };
                writeln!(out, "    {id}_{block} [label=\"{block} at {:#06x}\\l{lines}\"{style}];", data.pc)?;
                for next in data.terminator().op.successors() {
                    writeln!(out, "    {id}_{block} -> {id}_{next};")?;
                }
            }
            writeln!(out, "  }}")?;
        }
        writeln!(out, "}}")
    }
}
