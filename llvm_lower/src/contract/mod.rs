//! Lowers a contract's IR to LLVM functions.

mod body;
mod checks;
mod control;
mod parts;
mod switch;

use std::collections::BTreeMap;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use evm2llvm_frontend::facts::{Fact, Facts};
use evm2llvm_frontend::ir::{Block, Function, FunctionId, Inst, Program, Value};
use evm2llvm_frontend::opcode::Effect;
use inkwell::module::Linkage;
use inkwell::values::FunctionValue;
use parts::Parts;

use crate::emit::{Emitter, Registers};
use crate::support::Loop;

const SYMBOL_PREFIX: &str = "evm2llvm_contract_";

/// The symbol of the entry of the code with this hash.
pub fn symbol(code_hash: &[u8; 32]) -> String {
    format!("{SYMBOL_PREFIX}{:064x}", evm2llvm_runtime::U256::from_be_bytes(*code_hash))
}

/// A function of the IR with its analyses.
struct Analysed<'a> {
    function: &'a Function,
    facts: Facts,
    parts: Parts,
    /// The values that are loaded afresh at each use rather than kept, each with its opcode.
    repeated: BTreeMap<Value, u8>,
    /// The values whose one use is as a branch's condition, or as part of one.
    is_only_tested: SecondaryMap<Value, bool>,
}

impl<'a> Analysed<'a> {
    fn new(function: &'a Function) -> Self {
        let facts = Facts::new(function);
        let insts = || facts.order.blocks.iter().flat_map(|&block| &function.blocks[block].insts);
        let repeated = insts()
            .filter(|inst| is_repeated(inst))
            .filter_map(|inst| Some((inst.results[0], inst.op.opcode()?)))
            .collect();
        let mut uses: SecondaryMap<Value, u32> = SecondaryMap::new();
        insts().flat_map(|inst| &inst.args).for_each(|&arg| uses[arg] += 1);
        let mut is_only_tested = SecondaryMap::new();
        uses.iter().for_each(|(value, &count)| is_only_tested[value] = count == 1);
        Self { function, parts: Parts::new(function, &facts, &repeated), facts, repeated, is_only_tested }
    }
}

/// Whether an instruction is cheap enough to repeat at every use.
fn is_repeated(inst: &Inst) -> bool {
    inst.args.is_empty() && inst.op.opcode().is_some() && inst.op.effect() == Effect::Pure
}

/// One LLVM function: the part of an IR function that starts at a block.
type PartId = (FunctionId, Block);

struct Contract<'a, 'ctx> {
    emitter: &'a Emitter<'ctx>,
    functions: &'a PrimaryMap<FunctionId, Analysed<'a>>,
    /// Starts the names of the local functions.
    prefix: String,
    declared: BTreeMap<PartId, FunctionValue<'ctx>>,
    pending: Vec<PartId>,
    /// The records of exits, which many share.
    records: BTreeMap<Vec<u8>, crate::emit::Pointer<'ctx>>,
}

pub fn lower(emitter: &Emitter<'_>, program: &Program, symbol: &str) {
    let functions = program.functions.values().map(Analysed::new).collect();
    let prefix = format!("evm2llvm.{}", &symbol[SYMBOL_PREFIX.len()..][..16]);
    let mut contract = Contract {
        emitter,
        functions: &functions,
        prefix,
        declared: BTreeMap::new(),
        pending: Vec::new(),
        records: BTreeMap::new(),
    };

    let loops: Vec<Loop<'_>> = program.functions.keys().filter_map(|id| contract.loop_entry(id)).collect();

    // The runtime has saved the registers. With only these to use, this function saves none again.
    emitter.begin(emitter.declare(symbol, emitter.signature(0, false)), Registers::Only(&[6, 7]));
    if !loops.is_empty() {
        emitter.offer_loops(&loops);
    }
    emitter.call(contract.part((Program::ROOT, Function::ENTRY)), &[]);
    emitter.unreachable();
    while let Some(part) = contract.pending.pop() {
        body::lower(&mut contract, part);
    }
}

impl<'ctx> Contract<'_, 'ctx> {
    /// The fact under which a value is held. A checking build holds every word whole.
    fn held(&self, analysed: &Analysed<'_>, value: Value) -> Fact {
        if self.emitter.options.checked { Fact::ANY } else { analysed.facts.of(analysed.function, value) }
    }

    /// Defines the way into a function from the interpreter, if it is the copy of a loop.
    fn loop_entry(&mut self, id: FunctionId) -> Option<Loop<'ctx>> {
        let (emitter, function) = (self.emitter, self.functions[id].function);
        let (height, inputs) = (function.loop_height?, function.blocks[Function::ENTRY].params.len());
        let entry = emitter.declare(&format!("{}.{id}_entry", self.prefix), emitter.signature(0, false));
        entry.set_linkage(Linkage::Internal);
        emitter.begin(entry, Registers::All);
        emitter.locate(function.pc);
        let limbs = (0..inputs).flat_map(|index| emitter.split(emitter.load(emitter.stack_slot(index), 256)));
        emitter.call(self.part((id, Function::ENTRY)), &limbs.map(Into::into).collect::<Vec<_>>());
        emitter.ret(None);
        Some(Loop { pc: function.pc, inputs, height, entry })
    }

    /// The LLVM function for a part, which will be lowered if it has not been.
    fn part(&mut self, part @ (id, block): PartId) -> FunctionValue<'ctx> {
        if let Some(&known) = self.declared.get(&part) {
            return known;
        }
        let (emitter, analysed) = (self.emitter, &self.functions[id]);
        let limbs =
            |&input: &Value| emitter.width(&self.held(analysed, input)).bits.div_ceil(emitter.xlen) as usize;
        let kind = emitter.signature(analysed.parts.inputs[&block].iter().map(limbs).sum(), false);
        let name = format!("{}.{id}_{block}_pc{:04x}", self.prefix, analysed.function.blocks[block].pc);
        let function = emitter.declare(&name, kind);
        function.set_linkage(Linkage::Internal);
        function.set_call_conventions(Emitter::PINNED);
        emitter.add_attributes(
            function,
            if analysed.function.is_recursive { &["noinline"] } else { &["noinline", "norecurse"] },
        );
        self.declared.insert(part, function);
        self.pending.push(part);
        function
    }
}
