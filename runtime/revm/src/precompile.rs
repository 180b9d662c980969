//! Calls to the guest's precompiles.

use evm2llvm_runtime::abi::{IDENTITY_ADDRESS, LAST_LOW_PRECOMPILE, P256_ADDRESS, PAID_BY_CALL};
use evm2llvm_runtime::{Data, U256};
use revm::bytecode::opcode::{CALL, CALLCODE, DELEGATECALL};
use revm::interpreter::{CallInput, CallInputs, CallScheme, CallValue, InstructionResult};
use revm::primitives::hardfork::SpecId;
use revm::primitives::{Address, AddressSet, B256, Bytes};
use revm::state::Bytecode;

use crate::accounts::AccountRow;
use crate::engine::Engine;
use crate::frames::CallFrame;
use crate::words::{address_to_word, write_address};
use crate::world::Fault;

/// The addresses of Ethereum's precompiles on one fork. Asking revm for them would link its cryptography
/// into a guest that has its own.
pub struct PrecompileSet {
    /// Those from 1 up to here.
    last: u64,
    has_p256: bool,
}

impl PrecompileSet {
    pub fn new(spec: SpecId) -> Self {
        let lasts = [
            (SpecId::PRAGUE, LAST_LOW_PRECOMPILE),
            (SpecId::CANCUN, 0x0a),
            (SpecId::ISTANBUL, 9),
            (SpecId::BYZANTIUM, 8),
        ];
        let last = lasts.into_iter().find(|&(fork, _)| spec.is_enabled_in(fork)).map_or(4, |(_, last)| last);
        Self { last, has_p256: spec.is_enabled_in(SpecId::OSAKA) }
    }

    #[inline(always)]
    pub fn contains(&self, address: &U256) -> bool {
        let [low, middle, high, _] = *address.as_limbs();
        middle | high == 0 && (low.wrapping_sub(1) < self.last || (low == P256_ADDRESS && self.has_p256))
    }

    pub fn is_same_as(&self, addresses: &AddressSet) -> bool {
        addresses.len() as u64 == self.last + u64::from(self.has_p256)
            && addresses.iter().all(|address| self.contains(&address_to_word(address)))
    }
}

/// What a precompile is told, and what it gave. One is enough, since a frame's return data lasts only until
/// its next call.
pub struct PrecompileCall {
    pub inputs: CallInputs,
    pub output: Bytes,
}

impl Default for PrecompileCall {
    fn default() -> Self {
        let inputs = CallInputs {
            input: CallInput::SharedBuffer(0..0),
            return_memory_offset: 0..0,
            gas_limit: 0,
            reservoir: 0,
            bytecode_address: Address::ZERO,
            known_bytecode: (B256::ZERO, Bytecode::default()),
            target_address: Address::ZERO,
            caller: Address::ZERO,
            value: CallValue::Transfer(U256::ZERO),
            scheme: CallScheme::Call,
            is_static: false,
            charged_new_account_state_gas: false,
        };
        Self { inputs, output: Bytes::new() }
    }
}

impl Engine {
    /// Runs the precompile in `row` on `input`, telling it what revm would of the call that `frame` is set up
    /// for. Takes its gas from the frame.
    #[inline(always)]
    pub fn run_precompile(
        &mut self,
        frame: &mut CallFrame,
        row: AccountRow,
        opcode: u8,
        input: &[u8],
    ) -> Result<InstructionResult, Fault> {
        let (world, inputs, value) = (self.world(), &mut self.precompile_call.inputs, frame.core.value);
        (inputs.scheme, inputs.value) = match opcode {
            CALL => (CallScheme::Call, CallValue::Transfer(value)),
            CALLCODE => (CallScheme::CallCode, CallValue::Transfer(value)),
            DELEGATECALL => (CallScheme::DelegateCall, CallValue::Apparent(value)),
            _ => (CallScheme::StaticCall, CallValue::Transfer(value)),
        };
        (inputs.gas_limit, inputs.reservoir) = (frame.tracker.limit(), frame.tracker.reservoir());
        inputs.is_static = frame.is_static;
        self.accounts[row].value.address.copy_to(&mut inputs.bytecode_address);
        self.accounts[frame.account].value.address.copy_to(&mut inputs.target_address);
        write_address(&mut inputs.caller, &frame.core.caller);
        world.precompile(&mut self.precompile_call, input, &mut frame.tracker)
    }

    /// Runs a precompile on the input and gas that `frame` was given, and leaves its output there.
    ///
    /// # Safety
    /// The input must be a view of the calling frame's memory.
    #[inline(never)]
    pub unsafe fn call_precompile(
        &mut self,
        frame: &mut CallFrame,
        row: AccountRow,
        opcode: u8,
    ) -> Result<InstructionResult, Fault> {
        let number = self.accounts[row].key.as_limbs()[0];
        let (input, caller) = (frame.core.input, self.frames.at(frame.core.depth.0 - 1));
        // SAFETY: the input lies in the calling frame's memory.
        let bytes = unsafe {
            match number {
                IDENTITY_ADDRESS => (*caller).core.memory.whole_limbs(input).as_stored(),
                _ => (*caller)
                    .core
                    .memory
                    .read(deciding_input(number, input, frame.tracker.limit()), PAID_BY_CALL),
            }
        };
        let result = self.run_precompile(frame, row, opcode, bytes)?;
        let output = &self.precompile_call.output;
        frame.core.output = match number {
            IDENTITY_ADDRESS => Data::new(output, input.is_forward).window(0, input.len()),
            _ => Data::new(output, true),
        };
        Ok(result)
    }
}

/// A start of `input` on which the precompile at `address` does exactly what it does on all of it.
///
/// A call does not pay for its input, and the input must be turned round for the precompile. Without
/// this, a loop of cheap calls on a megabyte of memory would cost without bound.
///
/// # Safety
/// `input` must be live.
unsafe fn deciding_input(address: u64, input: Data, gas: u64) -> Data {
    /// Longer than any precompile of fixed size accepts or reads.
    const SHORT: usize = 544;
    if input.len() <= SHORT {
        return input;
    }
    // None that takes any length charges less than 3 gas a word, so this much already runs out of gas.
    let unaffordable = usize::try_from(gas).unwrap_or(usize::MAX).saturating_mul(11).saturating_add(SHORT);
    let len = match address {
        0x01 | 0x06 | 0x07 | 0x09..=0x0b | 0x0d | 0x10 | 0x11 | P256_ADDRESS => SHORT,
        // SAFETY: the caller's promise.
        0x05 => unaffordable.min(modexp_input_len(&unsafe { input.window(0, 96).to_vec() })),
        _ => unaffordable,
    };
    input.window(0, len)
}

/// How much MODEXP reads, given its three lengths.
fn modexp_input_len(header: &[u8]) -> usize {
    let length = |index: usize| U256::from_be_slice(&header[32 * index..][..32]).saturating_to::<usize>();
    let (base, exponent, modulus) = (length(0), length(1), length(2));
    // With no base and no modulus, only the exponent's first word matters, and only to the price.
    let exponent = if base == 0 && modulus == 0 { exponent.min(32) } else { exponent };
    [base, exponent, modulus].into_iter().fold(header.len(), usize::saturating_add)
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use evm2llvm_runtime::Buffer;
    use revm::precompile::{PrecompileSpecId, Precompiles};

    use super::*;

    #[test]
    fn the_addresses_are_revms() {
        for spec in (0..=SpecId::AMSTERDAM as u8).filter_map(SpecId::try_from_u8) {
            let revms = Precompiles::new(PrecompileSpecId::from_spec_id(spec));
            assert!(PrecompileSet::new(spec).is_same_as(revms.addresses_set()), "{spec}");
        }
    }

    #[test]
    fn a_cut_input_gives_the_same_result() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut buffer = Buffer::with_capacity(0);
        for spec in [PrecompileSpecId::BYZANTIUM, PrecompileSpecId::BERLIN, PrecompileSpecId::OSAKA] {
            for (address, precompile) in Precompiles::new(spec).inner() {
                for _ in 0..200 {
                    let mut whole = vec![0; [213, 256, 512, 545, 576, 2880, 20_000][rng.usize(..7)]];
                    let (start, len) = ([96, 113][rng.usize(..2)], rng.usize(..2) * 100);
                    rng.fill(&mut whole[start..][..len]);
                    // All zeros is a valid input to most of them.
                    for field in whole[..if len == 0 && rng.bool() { 0 } else { 96 }].chunks_mut(32) {
                        field[30..]
                            .copy_from_slice(&[0u16, 0, 1, 33, 300, 9000][rng.usize(..6)].to_be_bytes());
                    }
                    let gas = [0, 20, 200, 500, 1000, 10_000][rng.usize(..6)];
                    let number = address_to_word(address).to();
                    let cut = unsafe { deciding_input(number, buffer.fill(&whole, 0), gas).to_vec() };
                    let run = |input: &[u8]| {
                        let output = precompile.execute(input, gas, 0).unwrap();
                        output.halt_reason().is_none().then_some((output.gas_used, output.bytes))
                    };
                    assert_eq!(run(&cut), run(&whole), "{address} with {gas} gas");
                }
            }
        }
    }
}
