//! Storage and transient storage, with the log that takes their changes back.

use evm2llvm_runtime::U256;
use evm2llvm_runtime::arithmetic::limbs_equal;
use revm::state::EvmStorageSlot;

use crate::engine::{CallFrame, Engine};
use crate::table::Vacancy;
use crate::world::Fault;

pub const NO_SLOT: u32 = u32::MAX;

pub struct Slot {
    present: U256,
    original: U256,
    /// The account's slot that was loaded before this one.
    previous: u32,
    is_warm: bool,
}

pub enum Undo {
    Touched(u32),
    Warmed(u32),
    Stored(u32, U256),
    StoredTransient(u32, U256),
}

impl Engine {
    /// Finds or loads a slot, and says whether it was cold. Halts rather than warm one if `skip_cold`.
    #[inline(always)]
    fn slot(&mut self, account: u32, key: &U256, skip_cold: bool) -> Result<(u32, bool), Fault> {
        match self.storage.find(account, key) {
            Ok(row) if self.storage[row].value.is_warm => Ok((row, false)),
            found => self.warm_slot(found, account, key, skip_cold),
        }
    }

    #[inline(never)]
    fn warm_slot(
        &mut self,
        found: Result<u32, Vacancy>,
        account: u32,
        key: &U256,
        skip_cold: bool,
    ) -> Result<(u32, bool), Fault> {
        let listed = &self.journal().warm_addresses;
        let address = &self.accounts[account].value.address.0;
        let is_cold = listed.access_list().is_empty() || !listed.is_storage_warm(address, key);
        if is_cold && skip_cold {
            return Err(Fault::Halt);
        }
        let row = match found {
            Ok(row) => row,
            Err(vacancy) => self.read_slot(vacancy, account, key)?,
        };
        self.storage[row].value.is_warm = true;
        if is_cold {
            self.undo.push(Undo::Warmed(row));
        }
        Ok((row, is_cold))
    }

    #[inline(always)]
    fn read_slot(&mut self, vacancy: Vacancy, account: u32, key: &U256) -> Result<u32, Fault> {
        let world = self.world();
        let owner = &mut self.accounts[account].value;
        let mut value = U256::ZERO;
        if !owner.is_created {
            world.read_slot(&owner.address.0, owner.id, key, &mut value)?;
        }
        let slot = Slot { present: value, original: value, previous: owner.last_slot, is_warm: true };
        owner.last_slot = self.storage.insert(vacancy, account, key, slot);
        owner.slots += 1;
        Ok(owner.last_slot)
    }

    #[inline(always)]
    pub fn sload(&mut self, frame: &mut CallFrame, gas: i64) -> Result<i64, Fault> {
        let word = &mut frame.core.operands[0];
        let cold_gas = self.storage_prices.cold_load;
        let (row, is_cold) = self.slot(frame.account, word, gas < cold_gas)?;
        *word = self.storage[row].value.present;
        Ok(if is_cold { gas - cold_gas } else { gas })
    }

    #[inline(always)]
    pub fn sstore(&mut self, frame: &mut CallFrame, mut gas: i64) -> Result<i64, Fault> {
        if frame.is_static || gas < self.storage_prices.least_to_store {
            return Err(Fault::Halt);
        }
        gas -= self.storage_prices.store_base;
        let [key, new, ..] = &frame.core.operands;
        let (row, is_cold) = self.slot(frame.account, key, gas < self.storage_prices.cold_store)?;
        if is_cold {
            gas -= self.storage_prices.cold_store;
        }
        let slot = &mut self.storage[row].value;
        let price = self.storage_prices.of_change(&slot.original, &slot.present, new);
        if price.changes {
            self.undo.push(Undo::Stored(row, slot.present));
            slot.present = *new;
        }
        gas -= price.gas;
        frame.tracker.record_refund(price.refund);
        if price.state_gas != 0 && gas >= 0 {
            frame.tracker.set_remaining(gas as u64);
            if price.state_gas < 0 {
                frame.tracker.refill_reservoir(price.state_gas.unsigned_abs());
            } else if !frame.tracker.record_state_cost(price.state_gas as u64) {
                return Err(Fault::Halt);
            }
            gas = frame.tracker.remaining() as i64;
        }
        Ok(gas)
    }

    #[inline(always)]
    pub fn tload(&mut self, frame: &mut CallFrame) {
        let word = &mut frame.core.operands[0];
        *word = self.transient.find(frame.account, word).map_or(U256::ZERO, |row| self.transient[row].value);
    }

    #[inline(always)]
    pub fn tstore(&mut self, frame: &CallFrame) {
        let [key, new, ..] = &frame.core.operands;
        let found = self.transient.find(frame.account, key);
        let row = found.unwrap_or_else(|vacancy| self.transient.insert(vacancy, frame.account, key, U256::ZERO));
        let value = &mut self.transient[row].value;
        if !limbs_equal(value.as_limbs(), new.as_limbs()) {
            self.undo.push(Undo::StoredTransient(row, core::mem::replace(value, *new)));
        }
    }

    /// Takes back what the log holds beyond its first `len` entries.
    #[inline(never)]
    pub fn undo_to(&mut self, len: usize) {
        self.epoch += 1;
        for undo in self.undo.drain(len..).rev() {
            match undo {
                Undo::Touched(row) => self.accounts[row].value.is_touched = false,
                Undo::Warmed(row) => self.storage[row].value.is_warm = false,
                Undo::Stored(row, value) => self.storage[row].value.present = value,
                Undo::StoredTransient(row, value) => self.transient[row].value = value,
            }
        }
    }

    /// Puts the slots and the touches into revm's accounts.
    #[inline(never)]
    pub fn write_back(&mut self) {
        let journal = self.journal();
        for account in self.accounts.rows().iter().map(|row| &row.value) {
            if !account.is_touched && account.slots == 0 {
                continue;
            }
            let state = journal.state.get_mut(&account.address.0).expect("an account that ran was loaded");
            if account.is_touched {
                state.mark_touch();
            }
            state.storage.reserve(account.slots as usize);
            let mut row = account.last_slot;
            while row != NO_SLOT {
                let slot = &self.storage[row].value;
                let mut stored = EvmStorageSlot::new_changed(slot.original, slot.present, journal.transaction_id);
                stored.is_cold = !slot.is_warm;
                state.storage.insert(self.storage[row].key, stored);
                row = slot.previous;
            }
        }
    }
}
