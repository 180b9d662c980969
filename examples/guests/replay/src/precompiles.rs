//! revm's precompiles, or a record of what they answered.

use alloc::string::String;
use alloc::vec::{self, Vec};

use evm2llvm_revm::EthContext;
use revm::database::InMemoryDB;
use revm::handler::{EthPrecompiles, PrecompileProvider, precompile_output_to_interpreter_result};
use revm::interpreter::{CallInputs, InterpreterResult};
use revm::precompile::{PrecompileHalt, PrecompileOutput};
use revm::primitives::hardfork::SpecId;
use revm::primitives::{Address, AddressSet, Bytes};

const IDENTITY: Address = Address::with_last_byte(4);

/// The gas used and the output, unless the precompile halted.
pub type Answer = Option<(u64, Bytes)>;

pub struct Precompiles {
    real: EthPrecompiles,
    known: Option<vec::IntoIter<Answer>>,
    /// What the real precompiles have answered so far.
    pub answers: Vec<Answer>,
}

impl Precompiles {
    pub fn new(spec: SpecId, known: Option<Vec<Answer>>) -> Self {
        Self { real: EthPrecompiles::new(spec), known: known.map(Vec::into_iter), answers: Vec::new() }
    }
}

impl PrecompileProvider<EthContext<InMemoryDB>> for Precompiles {
    type Output = InterpreterResult;

    fn set_spec(&mut self, _: SpecId) -> bool {
        // A block has one fork.
        false
    }

    fn run(
        &mut self,
        context: &mut EthContext<InMemoryDB>,
        inputs: &CallInputs,
    ) -> Result<Option<InterpreterResult>, String> {
        if self.real.precompiles.get(&inputs.bytecode_address).is_none() {
            return Ok(None);
        }
        // It is only a copy, and no record would suit both engines: ours gives it its input reversed.
        if inputs.bytecode_address == IDENTITY {
            return self.real.run(context, inputs);
        }
        let Some(known) = &mut self.known else {
            let result = self.real.run(context, inputs)?;
            self.answers.extend(result.iter().map(|result| {
                result.is_ok().then(|| (inputs.gas_limit - result.gas.remaining(), result.output.clone()))
            }));
            return Ok(result);
        };
        let output = match known.next().ok_or("the record of precompiles has run out")? {
            Some((gas, output)) => PrecompileOutput::new(gas, output, inputs.reservoir),
            None => PrecompileOutput::halt(PrecompileHalt::OutOfGas, inputs.reservoir),
        };
        Ok(Some(precompile_output_to_interpreter_result(output, inputs.gas_limit)))
    }

    fn warm_addresses(&self) -> &AddressSet {
        self.real.precompiles.addresses_set()
    }

    fn contains(&self, address: &Address) -> bool {
        self.real.contains(address)
    }
}
