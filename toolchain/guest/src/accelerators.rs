//! What a zkVM accelerates is one `ecall` here: Keccak-256, precompiles and signature recovery.

use alloc::{string::String, vec::Vec};

use evm2llvm_protocol::{Context, ecall};
use revm::{
    context::TxEnv,
    context_interface::{
        either::Either,
        transaction::{RecoveredAuthority, RecoveredAuthorization},
    },
    handler::{PrecompileProvider, precompile_output_to_interpreter_result},
    interpreter::{CallInputs, InterpreterResult},
    precompile::{PrecompileHalt, PrecompileOutput},
    primitives::{Address, AddressSet, Bytes, hardfork::SpecId},
};

use crate::{heap, system::system_call};

/// alloy's hook for Keccak-256.
///
/// # Safety
/// `bytes` must be readable for `length` bytes, and `out` writable for 32.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn native_keccak256(bytes: *const u8, length: usize, out: *mut u8) {
    // SAFETY: the caller vouches for both pointers.
    unsafe { system_call!(ecall::KECCAK256, bytes, "a1" = length, "a2" = out) };
}

/// Replaces each signed EIP-7702 authorization with a recovered one.
pub fn recover_authorities(transaction: &mut TxEnv) {
    for authorization in &mut transaction.authorization_list {
        let Either::Left(signed) = authorization else { continue };
        let hash = signed.signature_hash();
        let signature = [signed.r().to_be_bytes::<32>(), signed.s().to_be_bytes()];
        let mut address = Address::ZERO;
        // SAFETY: the call reads the hash and the signature, and writes one address.
        let found = unsafe {
            system_call!(
                ecall::RECOVER_AUTHORITY,
                hash.as_ptr(),
                "a1" = signature.as_ptr(),
                "a2" = usize::from(signed.y_parity()),
                "a3" = address.as_mut_ptr()
            )
        };
        let authority =
            if found == 0 { RecoveredAuthority::Invalid } else { RecoveredAuthority::Valid(address) };
        *authorization =
            Either::Right(RecoveredAuthorization::new_unchecked(signed.inner().clone(), authority));
    }
}

/// The precompiles of the job's fork, which the host runs.
pub struct HostPrecompiles {
    addresses: AddressSet,
}

impl HostPrecompiles {
    pub fn new(addresses: Vec<Address>) -> Self {
        Self { addresses: addresses.into_iter().collect() }
    }
}

impl PrecompileProvider<Context> for HostPrecompiles {
    type Output = InterpreterResult;

    fn set_spec(&mut self, _: SpecId) -> bool {
        // A job has one fork.
        false
    }

    fn run(
        &mut self,
        context: &mut Context,
        inputs: &CallInputs,
    ) -> Result<Option<InterpreterResult>, String> {
        if !self.contains(&inputs.bytecode_address) {
            return Ok(None);
        }
        let input = inputs.input.as_bytes(context);
        let mut gas = inputs.gas_limit;
        // SAFETY: the call reads the address and the input, updates `gas`, and fills the free memory up
        // to the length that it returns.
        let output = unsafe {
            heap::claim(|free| {
                let length = system_call!(
                    ecall::PRECOMPILE,
                    inputs.bytecode_address.as_ptr(),
                    "a1" = input.as_ptr(),
                    "a2" = input.len(),
                    "a3" = &raw mut gas,
                    "a4" = free
                );
                (length != ecall::PRECOMPILE_FAILED).then_some(length)
            })
        };
        let output = match output {
            Some(bytes) => PrecompileOutput::new(gas, Bytes::from_static(bytes), inputs.reservoir),
            None => PrecompileOutput::halt(PrecompileHalt::Other("failed".into()), inputs.reservoir),
        };
        Ok(Some(precompile_output_to_interpreter_result(output, inputs.gas_limit)))
    }

    fn warm_addresses(&self) -> &AddressSet {
        &self.addresses
    }

    fn contains(&self, address: &Address) -> bool {
        // Like revm's own provider, turn most addresses away without hashing them.
        address[..18].iter().all(|&byte| byte == 0) && self.addresses.contains(address)
    }
}
