//! The IR as text. Each line ends with the pc that it came from.

use std::fmt::{self, Display, Formatter};

use super::{Condition, Function, Inst, Op, Order, Program, Value};
use crate::opcode;

fn list(function: &Function, values: &[Value]) -> String {
    let show =
        |&value: &Value| function.as_constant(value).map_or(value.to_string(), |word| format!("{word:#x}"));
    values.iter().map(show).collect::<Vec<_>>().join(", ")
}

fn operation(function: &Function, inst: &Inst) -> String {
    let args = list(function, &inst.args);
    let lower = |opcode: u8| opcode::name(opcode).to_lowercase();
    match &inst.op {
        Op::Evm(opcode) => format!("{} {args}", lower(*opcode)),
        Op::InBounds(opcode) => format!("{}.in_bounds {args}", lower(*opcode)),
        Op::Immediate(len) => format!("immediate {len}"),
        Op::Expand => format!("expand {args}"),
        Op::SetMemorySize(size) => format!("set_memory_size {size:#x}"),
        Op::ChargeWords(gas) => format!("charge_words {gas}, {args}"),
        Op::Charge(gas) => format!("charge {gas}"),
        Op::CheckGas => "check_gas".into(),
        Op::ProductFits(fits) => format!("product_{} {args}", if *fits { "fits" } else { "overflows" }),
        Op::Guard(Condition::Small(slots)) => {
            let values: Vec<Value> = slots.iter().map(|bound| inst.args[bound.slot]).collect();
            format!("guard small({}) else exit [{args}]", list(function, &values))
        }
        &Op::Guard(Condition::Allowance { slot, extent }) => {
            let len = list(function, &[inst.args[slot]]);
            format!("guard allowance({len}, {extent:?}) else exit [{args}]")
        }
        Op::Guard(Condition::BackToFront) => format!("guard back_to_front else exit [{args}]"),
        Op::Guard(Condition::Overdraft(len)) => format!("guard overdraft({len}) else exit [{args}]"),
        Op::Guard(Condition::Room(slots)) => format!("guard room({slots}) else exit [{args}]"),
        Op::Call { function, .. } => format!("call {function}({args})"),
        Op::Trace(opcode) => format!("trace {} [{args}]", lower(*opcode)),
        Op::AssertEqual => format!("assert_equal {args}"),
        Op::Jump(block) if args.is_empty() => format!("jump {block}"),
        Op::Jump(block) => format!("jump {block}({args})"),
        Op::Branch([taken, other]) => format!("branch {args}, {taken}, {other}"),
        Op::Switch(switch) => {
            let cases: String =
                switch.cases.iter().map(|(word, block)| format!("{word:#x}: {block}, ")).collect();
            format!("switch {args} [{cases}else {}]", switch.default)
        }
        Op::Return => format!("leave {args}"),
        Op::Halt(status) => format!("halt {status:?}"),
        Op::Exit { last } => format!("exit{} [{args}]", if *last { ".last" } else { "" }),
        Op::Unreachable => "unreachable".into(),
    }
}

/// One instruction, without its pc.
pub(super) fn instruction(function: &Function, inst: &Inst) -> String {
    let results = if inst.results.is_empty() { String::new() } else { list(function, &inst.results) + " = " };
    let gas = if inst.gas == 0 { String::new() } else { format!(" (gas {})", inst.gas) };
    format!("{results}{}{gas}", operation(function, inst).trim_end())
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for block in Order::new(self).blocks {
            let data = &self.blocks[block];
            let params = if data.params.is_empty() {
                String::new()
            } else {
                format!("({})", list(self, &data.params))
            };
            writeln!(out, "{:<63} ; {:#06x}", format!("{block}{params}:"), data.pc)?;
            for inst in &data.insts {
                writeln!(out, "    {:<59} ; {:#06x}", instruction(self, inst), inst.pc)?;
            }
        }
        Ok(())
    }
}

impl Display for Program {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for (id, function) in &self.functions {
            let gap = if id == Self::ROOT { "" } else { "\n" };
            let kind = if function.loop_height.is_some() { "loop" } else { "function" };
            write!(out, "{gap}{kind} {id} at {:#06x} {{\n{function}}}\n", function.pc)?;
        }
        Ok(())
    }
}
