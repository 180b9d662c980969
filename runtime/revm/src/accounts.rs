//! What the engine remembers of revm's accounts, so that it need not look them up again.

use evm2llvm_runtime::{Code, Entry, Slot, U256};
use revm::primitives::hardfork::SpecId;
use revm::state::{AccountId, Bytecode};

use crate::engine::Engine;
use crate::storage::{NO_SLOT, Undo};
use crate::words::{AlignedAddress, address_to_word, hash_limbs, word_to_address};
use crate::world::Fault;

pub struct Account {
    pub address: AlignedAddress,
    /// While this is the engine's epoch, the account is warm, and `code`, `entry` and `delegate` hold.
    epoch: u32,
    /// revm's journal keeps the bytes alive.
    pub code: Code,
    pub entry: Entry,
    /// The row of the account to which EIP-7702 sends calls.
    pub delegate: Option<u32>,
    pub id: Option<AccountId>,
    pub is_precompile: bool,
    /// A contract was created here in this transaction, so its storage starts empty.
    pub is_created: bool,
    /// A call touched it. revm learns of that when the transaction ends.
    pub is_touched: bool,
    pub last_slot: u32,
    pub slots: u32,
}

/// What loading an account found.
#[derive(Clone, Copy)]
pub struct Loaded {
    pub is_cold: bool,
    pub is_empty: bool,
}

pub fn code_of(bytecode: &Bytecode) -> Code {
    let jump_table = bytecode.legacy_jump_table().map_or(NO_JUMPS.as_ptr(), |table| table.as_slice().as_ptr());
    Code { bytes: Slot(bytecode.bytecode_ptr()), len: Slot(bytecode.len()), jump_table: Slot(jump_table) }
}

/// The table for a delegation, which is 23 bytes long and halts at its first.
static NO_JUMPS: [u8; 3] = [0; 3];

impl Engine {
    /// The row for an address, which must fit 160 bits. Reads no state.
    #[inline(always)]
    pub fn account_row(&mut self, word: &U256) -> u32 {
        self.accounts.find(0, word).unwrap_or_else(|vacancy| {
            let account = Account {
                address: word_to_address(word),
                epoch: 0,
                code: Code::EMPTY,
                entry: self.program.interpreter.0,
                delegate: None,
                id: None,
                is_precompile: self.precompiles.contains(word),
                is_created: false,
                is_touched: false,
                last_slot: NO_SLOT,
                slots: 0,
            };
            self.accounts.insert(vacancy, 0, word, account)
        })
    }

    /// Loads an account with its code, unless it is known to be warm. `is_empty` is then right only for
    /// an account that has code.
    #[inline(always)]
    pub fn load_code(&mut self, row: u32, skip_cold: bool) -> Result<Loaded, Fault> {
        if self.accounts[row].value.epoch == self.epoch {
            return Ok(Loaded { is_cold: false, is_empty: false });
        }
        self.reload_code(row, skip_cold)
    }

    #[inline(never)]
    pub fn reload_code(&mut self, row: u32, skip_cold: bool) -> Result<Loaded, Fault> {
        let world = self.world();
        let account = &mut self.accounts[row].value;
        let loaded = world.account(&account.address.0, true, skip_cold)?;
        let info = &loaded.data.info;
        let bytecode = info.code.as_ref().expect("the code was asked for");
        account.epoch = self.epoch;
        account.id = info.account_id;
        account.code = code_of(bytecode);
        account.delegate = None;
        let is_empty = if bytecode.is_empty() {
            loaded.data.state_clear_aware_is_empty(self.spec)
        } else {
            account.entry = self.program.find(&hash_limbs(&info.code_hash));
            if let Some(delegate) = bytecode.eip7702_address() {
                let delegate = self.account_row(&address_to_word(&delegate));
                self.accounts[row].value.delegate = Some(delegate);
            }
            false
        };
        Ok(Loaded { is_cold: loaded.is_cold, is_empty })
    }

    /// Loads an account and its code for an opcode, and returns the gas left after a cold access.
    #[inline(always)]
    pub fn access_code(&mut self, row: u32, gas: i64) -> Result<i64, Fault> {
        let cold_gas = self.prices.cold_account_additional_cost() as i64;
        Ok(if self.load_code(row, gas < cold_gas)?.is_cold { gas - cold_gas } else { gas })
    }

    /// Loads an account without its code for an opcode, and charges for a cold access.
    #[inline(always)]
    pub fn access<'a>(&mut self, word: &U256, gas: &mut i64) -> Result<&'a revm::state::Account, Fault> {
        let cold_gas = self.prices.cold_account_additional_cost() as i64;
        let loaded = self.world().account(&word_to_address(word).0, false, *gas < cold_gas)?;
        if loaded.is_cold {
            *gas -= cold_gas;
        }
        Ok(loaded.data)
    }

    /// Touches an account that has code, or is being given some. No rule asks whether such an account is
    /// touched until the transaction ends.
    #[inline(always)]
    pub fn touch(&mut self, row: u32) {
        if !core::mem::replace(&mut self.accounts[row].value.is_touched, true) {
            self.undo.push(Undo::Touched(row));
        }
    }

    #[inline(always)]
    pub fn since(&self, fork: SpecId) -> bool {
        self.spec.is_enabled_in(fork)
    }
}
