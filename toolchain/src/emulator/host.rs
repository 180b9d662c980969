//! The host's side of the guest's system calls.

use alloy_primitives::{Address, B256, Signature, U256, keccak256, uint};
use ckb_vm::{
    Register,
    registers::{A0, A1, A2, A3, A4, A7},
};
use evm2llvm_protocol::{Job, ecall};
use revm::precompile::Precompiles;

use super::{FaultKind, Outcome, cpu::Cpu, guest_input, meter::Meter, precompiles};

/// EIP-7702 takes no signature whose `s` is above half the order of secp256k1.
const MAX_S: U256 = uint!(0x7fffffffffffffffffffffffffffffff5d576e7357a4501ddfe92f46681b20a0_U256);

pub struct Host {
    input: Vec<u8>,
    precompiles: &'static Precompiles,
    outcome: Outcome,
    panic: String,
}

impl Host {
    pub fn new(job: &Job) -> Self {
        Self {
            input: guest_input(job),
            precompiles: precompiles(job),
            outcome: Outcome::default(),
            panic: String::new(),
        }
    }

    /// Serves the call in the guest's registers. Returns what the guest wrote, once it exits.
    pub fn serve<R: Register>(
        &mut self,
        cpu: &mut Cpu<R>,
        meter: &mut Meter,
    ) -> Result<Option<Outcome>, FaultKind> {
        let [a0, a1, a2, a3, a4, number] = [A0, A1, A2, A3, A4, A7].map(|index| cpu.register(index));
        let memory = &mut cpu.memory;
        let mut result = a0;
        match number as usize {
            ecall::EXIT if a0 == 0 => return Ok(Some(std::mem::take(&mut self.outcome))),
            ecall::EXIT => return Err(FaultKind::Exit { status: a0, message: self.panic.clone() }),
            ecall::WRITE => self.write(a0, memory.read(a1, a2)?)?,
            ecall::READ_INPUT => {
                memory.write(a0, &self.input)?;
                result = self.input.len() as u64;
            }
            ecall::KECCAK256 => memory.write(a2, keccak256(memory.read(a0, a1)?).as_slice())?,
            ecall::START_COUNTING => meter.counting = true,
            ecall::STOP_COUNTING => meter.stop(),
            ecall::PRECOMPILE => {
                let address = Address::from_slice(memory.read(a0, 20)?);
                let gas_limit = U256::from_le_slice(memory.read(a3, 8)?).to();
                let failure = |reason| FaultKind::Execution(format!("precompile {address}: {reason}"));
                let precompile =
                    self.precompiles.get(&address).ok_or_else(|| failure("unknown".to_owned()))?;
                let output = precompile
                    .execute(memory.read(a1, a2)?, gas_limit, 0)
                    .map_err(|e| failure(e.to_string()))?;
                memory.write(a3, &output.gas_used.to_le_bytes())?;
                memory.write(a4, &output.bytes)?;
                result =
                    if output.is_success() { output.bytes.len() } else { ecall::PRECOMPILE_FAILED } as u64;
            }
            ecall::RECOVER_AUTHORITY => {
                let authority = recover(B256::from_slice(memory.read(a0, 32)?), memory.read(a1, 64)?, a2);
                memory.write(a3, authority.unwrap_or_default().as_slice())?;
                result = authority.is_some().into();
            }
            _ => return Err(FaultKind::UnknownEcall(number)),
        }
        cpu.registers[A0] = R::from_u64(result);
        Ok(None)
    }

    fn write(&mut self, stream: u64, bytes: &[u8]) -> Result<(), FaultKind> {
        match stream as usize {
            ecall::RECEIPTS => self.outcome.receipts = postcard::from_bytes(bytes)?,
            ecall::TRACE => self.outcome.trace.push(postcard::from_bytes(bytes)?),
            ecall::TRACE_STACK => {
                if let Some(step) = self.outcome.trace.last_mut() {
                    step.stack = bytes.chunks(U256::BYTES).map(U256::from_le_slice).collect();
                }
            }
            _ => self.panic.push_str(&String::from_utf8_lossy(bytes)),
        }
        Ok(())
    }
}

fn recover(hash: B256, r_and_s: &[u8], parity: u64) -> Option<Address> {
    let signature = Signature::from_bytes_and_parity(r_and_s, parity == 1);
    (parity <= 1 && signature.s() <= MAX_S).then(|| signature.recover_address_from_prehash(&hash).ok())?
}
