//! Accounts, found by their limbs.
//!
//! The accounts themselves are revm's, in the state that it will return, so its own code for the rarer
//! operations works on them too. Only their warmth is kept here: to revm, all that it holds are warm.

use core::ptr;

use evm2llvm_runtime::arithmetic::{is_zero, limbs_equal};
use evm2llvm_runtime::{Code, Entry, Slot, U256};
use revm::context::JournalEntry;
use revm::interpreter::InstructionResult;
use revm::primitives::Address;
use revm::primitives::hardfork::SpecId;
use revm::state::{self, Bytecode, EvmState};

use crate::engine::Engine;
use crate::moves::push_in_place;
use crate::storage::{SlotRow, Undo};
use crate::table::{Id, Vacancy};
use crate::words::{AlignedAddress, read_address, write_address};
use crate::world::Fault;

pub type AccountRow = Id<(), Account>;

pub struct Account {
    pub address: AlignedAddress,
    /// Null until it is loaded. revm's map moves its accounts only when its capacity changes.
    pub state: *mut state::Account,
    /// revm's account keeps the bytes alive.
    pub code: Code,
    /// `None` until the code is first run.
    pub entry: Option<Entry>,
    /// The row of the account to which EIP-7702 sends calls.
    pub delegate: Option<AccountRow>,
    /// While this is the engine's epoch, the account is warm, and `code`, `entry` and `delegate` hold.
    epoch: u32,
    pub last_slot: Option<SlotRow>,
    pub slots: u32,
    pub is_warm: bool,
    pub is_precompile: bool,
}

pub fn code_of(bytecode: &Bytecode) -> Code {
    let jump_table =
        bytecode.legacy_jump_table().map_or(NO_JUMPS.as_ptr(), |table| table.as_slice().as_ptr());
    Code { bytes: Slot(bytecode.bytecode_ptr()), len: Slot(bytecode.len()), jump_table: Slot(jump_table) }
}

/// Not in line, so that the map's search has one caller, and is.
#[inline(never)]
fn find_in<'a>(state: &'a mut EvmState, address: &AlignedAddress) -> Option<&'a mut state::Account> {
    state.get_mut(address.key())
}

/// The table for a delegation, which is 23 bytes long and halts at its first.
static NO_JUMPS: [u8; 3] = [0; 3];

impl Engine {
    /// The row for an address, which must fit 160 bits. Reads no state.
    #[inline(always)]
    pub fn account_row(&mut self, word: &U256) -> AccountRow {
        self.accounts.claim((), word).unwrap_or_else(|vacancy| self.add_word(vacancy, word))
    }

    #[inline(never)]
    pub fn row_of_address(&mut self, address: &Address) -> AccountRow {
        let (mut word, mut aligned) = (U256::ZERO, AlignedAddress::default());
        read_address(address, &mut word, &mut aligned);
        self.row_of(&word, &aligned)
    }

    /// As [`account_row`](Self::account_row), where both forms of the address are at hand.
    #[inline(never)]
    pub fn row_of(&mut self, word: &U256, address: &AlignedAddress) -> AccountRow {
        self.accounts.claim((), word).unwrap_or_else(|vacancy| {
            let row = self.add_account(vacancy, word);
            self.accounts[row].value.address = *address;
            row
        })
    }

    #[inline(never)]
    fn add_word(&mut self, vacancy: Vacancy<(), Account>, word: &U256) -> AccountRow {
        let row = self.add_account(vacancy, word);
        write_address(&mut self.accounts[row].value.address.0, word);
        row
    }

    /// Leaves the address for its caller to write.
    #[inline(always)]
    fn add_account(&mut self, vacancy: Vacancy<(), Account>, word: &U256) -> AccountRow {
        let is_precompile = self.precompiles.contains(word);
        let is_coinbase = limbs_equal(word.as_limbs(), self.environment.coinbase.as_limbs());
        let is_warm =
            (is_precompile && self.are_precompiles_warm()) || (is_coinbase && self.since(SpecId::SHANGHAI));
        self.accounts.insert(vacancy, (), word, || Account {
            address: AlignedAddress::default(),
            state: ptr::null_mut(),
            code: Code::EMPTY,
            entry: None,
            delegate: None,
            epoch: 0,
            last_slot: None,
            slots: 0,
            is_warm,
            is_precompile,
        })
    }

    /// A loaded account. The result is not tied to `self`; hold it only until the next load.
    #[inline(always)]
    pub fn state<'a>(&self, row: AccountRow) -> &'a mut state::Account {
        let state = self.accounts[row].value.state;
        // SAFETY: the pointer was set when the account was loaded, and again whenever the map has grown.
        unsafe { &mut *state }
    }

    /// Finds the accounts again if revm's map has moved them.
    #[inline(always)]
    pub fn follow_accounts(&mut self) {
        if self.journal().state.capacity() != self.state_capacity {
            self.find_accounts();
        }
    }

    #[cold]
    fn find_accounts(&mut self) {
        let state = &mut self.journal().state;
        self.state_capacity = state.capacity();
        for row in self.accounts.ids() {
            let account = &mut self.accounts[row].value;
            if !account.state.is_null() {
                account.state = find_in(state, &account.address).expect("revm removes no account");
            }
        }
    }

    /// Loads and warms an account, and returns whether it was cold. If so, and `skip_cold` is set, halts
    /// without reading it.
    #[inline(never)]
    pub fn load(&mut self, row: AccountRow, skip_cold: bool) -> Result<bool, Fault> {
        if self.accounts[row].value.state.is_null() {
            self.find_or_read(row, skip_cold)?;
        }
        let account = &mut self.accounts[row].value;
        if account.is_warm {
            return Ok(false);
        } else if skip_cold {
            return Err(Fault::Halt);
        }
        account.is_warm = true;
        push_in_place(&mut self.undo, || Undo::WarmedAccount(row));
        Ok(true)
    }

    #[inline(always)]
    fn find_or_read(&mut self, row: AccountRow, skip_cold: bool) -> Result<(), Fault> {
        let (state, account) = (&mut self.journal().state, &mut self.accounts[row].value);
        if state.len() != self.loaded_accounts && find_in(state, &account.address).is_some() {
            // What revm loaded by itself, before any frame, stays warm.
            account.is_warm = true;
        } else if skip_cold && !account.is_warm {
            return Err(Fault::Halt);
        } else {
            if state.len() == self.state_capacity {
                self.make_room_for_accounts();
            }
            self.world().read_account(&self.accounts[row].value.address)?;
        }
        self.loaded_accounts += 1;
        let (state, account) = (&mut self.journal().state, &mut self.accounts[row].value);
        account.state = find_in(state, &account.address).expect("it is now there");
        Ok(())
    }

    /// Each move of the map is dear, and more so for us, who must then find every account again.
    #[cold]
    fn make_room_for_accounts(&mut self) {
        let state = &mut self.journal().state;
        state.reserve(3 * state.len() + 1);
        self.find_accounts();
    }

    /// As [`load`](Self::load), with the account's code.
    #[inline(always)]
    pub fn load_code(&mut self, row: AccountRow, skip_cold: bool) -> Result<bool, Fault> {
        if self.accounts[row].value.epoch == self.epoch {
            Ok(false)
        } else {
            self.reload_code(row, skip_cold)
        }
    }

    #[inline(never)]
    fn reload_code(&mut self, row: AccountRow, skip_cold: bool) -> Result<bool, Fault> {
        let is_cold = self.load(row, skip_cold)?;
        let bytecode = self.bytecode(row)?;
        let delegate = if bytecode.is_eip7702() { self.delegate_of(bytecode) } else { None };
        let account = &mut self.accounts[row].value;
        (account.epoch, account.code, account.entry, account.delegate) =
            (self.epoch, code_of(bytecode), None, delegate);
        Ok(is_cold)
    }

    #[cold]
    #[inline(never)]
    fn delegate_of(&mut self, bytecode: &Bytecode) -> Option<AccountRow> {
        bytecode.eip7702_address().map(|delegate| self.row_of_address(&delegate))
    }

    /// The code of a loaded account, from the database if it did not come with the account.
    #[inline(always)]
    pub fn bytecode<'a>(&mut self, row: AccountRow) -> Result<&'a Bytecode, Fault> {
        let info = &mut self.state(row).info;
        match &mut info.code {
            Some(code) => Ok(code),
            missing => Ok(missing.insert(self.world().code(&info.code_hash)?)),
        }
    }

    /// Loads an account for an opcode, with its code if `with_code`, and returns the gas left after that.
    #[inline(always)]
    pub fn access(&mut self, row: AccountRow, gas: i64, with_code: bool) -> Result<i64, Fault> {
        let cold_gas = self.prices.cold_account_additional_cost() as i64;
        let is_cold =
            if with_code { self.load_code(row, gas < cold_gas) } else { self.load(row, gas < cold_gas) }?;
        Ok(if is_cold { gas - cold_gas } else { gas })
    }

    /// Whether a loaded account has no code, nonce or balance.
    #[inline]
    pub fn is_empty(&self, row: AccountRow) -> bool {
        let info = &self.state(row).info;
        info.nonce == 0 && is_zero(&info.balance) && info.is_empty()
    }

    /// Whether sending to a loaded account would make a new one.
    #[inline]
    pub fn is_absent(&self, row: AccountRow) -> bool {
        if self.since(SpecId::SPURIOUS_DRAGON) {
            self.is_empty(row)
        } else {
            self.state(row).is_loaded_as_not_existing_not_touched()
        }
    }

    #[inline(always)]
    pub fn touch(&mut self, row: AccountRow) {
        if !self.state(row).is_touched() {
            self.state(row).mark_touch();
            if self.accounts[row].value.is_precompile {
                self.journal_touch(row);
            } else {
                push_in_place(&mut self.undo, || Undo::Touched(row));
            }
        }
    }

    /// revm's journal knows that one precompile's touch is never taken back.
    #[cold]
    fn journal_touch(&mut self, row: AccountRow) {
        let address = self.accounts[row].value.address.0;
        self.journal().journal.push(JournalEntry::AccountTouched { address });
    }

    /// Moves value between loaded accounts.
    #[inline(never)]
    pub fn transfer(
        &mut self,
        sender: AccountRow,
        receiver: AccountRow,
        value: &U256,
    ) -> Result<(), InstructionResult> {
        let rest =
            self.state(sender).info.balance.checked_sub(*value).ok_or(InstructionResult::OutOfFunds)?;
        if sender != receiver {
            let sum = self
                .state(receiver)
                .info
                .balance
                .checked_add(*value)
                .ok_or(InstructionResult::OverflowPayment)?;
            self.touch(sender);
            self.touch(receiver);
            (self.state(sender).info.balance, self.state(receiver).info.balance) = (rest, sum);
            push_in_place(&mut self.undo, || Undo::Transferred { sender, receiver, value: *value });
            if self.since(SpecId::AMSTERDAM) {
                let [from, to] = [sender, receiver].map(|row| self.accounts[row].value.address.0);
                self.journal().eip7708_transfer_log(from, to, *value);
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn since(&self, fork: SpecId) -> bool {
        self.spec.is_enabled_in(fork)
    }
}
