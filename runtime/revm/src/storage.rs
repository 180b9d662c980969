//! Storage and transient storage, with the log that takes their changes back.

use evm2llvm_runtime::U256;
use evm2llvm_runtime::arithmetic::limbs_equal;
use revm::state::{EvmStorage, EvmStorageSlot};

use crate::accounts::AccountRow;
use crate::engine::Engine;
use crate::frames::CallFrame;
use crate::moves::push_in_place;
use crate::table::{Id, Row};
use crate::world::Fault;

pub type SlotRow = Id<AccountRow, StorageSlot>;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
enum Warmth {
    Warm,
    Cold,
    /// Cold, and not yet read.
    Unread,
    /// In the transaction's access list, and not yet read.
    Listed,
}

/// In this order, with no padding, LLVM fills one without `memset` or `memcpy`.
#[repr(C)]
pub struct StorageSlot {
    present: U256,
    warmth: Warmth,
    original: U256,
    /// The account's slot that was read before this one.
    previous: Option<SlotRow>,
}

impl StorageSlot {
    #[inline(always)]
    fn unread(warmth: Warmth) -> Self {
        Self { present: U256::ZERO, original: U256::ZERO, previous: None, warmth }
    }
}

pub enum Undo {
    WarmedAccount(AccountRow),
    WarmedSlot(SlotRow),
    Touched(AccountRow),
    /// revm takes its own transfers back by adding and subtracting too, so the order does not matter.
    Transferred {
        sender: AccountRow,
        receiver: AccountRow,
        value: U256,
    },
    Stored(SlotRow, U256),
    StoredTransient(Id<AccountRow, U256>, U256),
}

impl Engine {
    pub fn list_slot(&mut self, account: AccountRow, key: &U256) {
        self.storage.find_or_insert(account, key, || StorageSlot::unread(Warmth::Listed));
    }

    /// The row of the frame's slot whose key is its first operand, if that is warm and quick to find.
    #[inline(always)]
    fn warm_slot(&mut self, frame: &CallFrame) -> Option<SlotRow> {
        let row = self.storage.find_first(frame.account, &frame.core.operands[0])?;
        (self.storage[row].value.warmth == Warmth::Warm).then_some(row)
    }

    /// Finds or reads the slot, and takes `cold_gas` from `gas` if it was cold. Halts without reading it
    /// if there is not that much.
    #[inline(always)]
    fn slot(&mut self, frame: &CallFrame, gas: &mut i64, cold_gas: i64) -> Result<SlotRow, Fault> {
        let (account, key) = (frame.account, &frame.core.operands[0]);
        let row = self.storage.find_or_insert(account, key, || StorageSlot::unread(Warmth::Unread));
        let warmth = self.storage[row].value.warmth;
        if matches!(warmth, Warmth::Cold | Warmth::Unread) {
            *gas -= cold_gas;
            if *gas < 0 {
                return Err(Fault::Halt);
            }
            push_in_place(&mut self.undo, || Undo::WarmedSlot(row));
        }
        self.storage[row].value.warmth = Warmth::Warm;
        if matches!(warmth, Warmth::Listed | Warmth::Unread) {
            self.read_slot(account, row)?;
        }
        Ok(row)
    }

    #[inline(always)]
    fn read_slot(&mut self, account: AccountRow, row: SlotRow) -> Result<(), Fault> {
        let (world, state) = (self.world(), self.state(account));
        let (owner, slot) = (&mut self.accounts[account].value, &mut self.storage[row]);
        if !state.is_created() {
            world.read_slot(&owner.address, state.info.account_id, &slot.key, &mut slot.value.present)?;
            slot.value.original = slot.value.present;
        }
        slot.value.previous = owner.last_slot.replace(row);
        owner.slots += 1;
        Ok(())
    }

    /// SLOAD where that needs no call, so that its hook saves no registers.
    #[inline(always)]
    pub fn try_sload(&mut self, frame: &mut CallFrame) -> bool {
        self.warm_slot(frame).map(|row| frame.core.operands[0] = self.storage[row].value.present).is_some()
    }

    #[inline(always)]
    pub fn sload(&mut self, frame: &mut CallFrame, mut gas: i64) -> Result<i64, Fault> {
        let row = self.slot(frame, &mut gas, self.storage_prices.cold_load)?;
        frame.core.operands[0] = self.storage[row].value.present;
        Ok(gas)
    }

    #[inline(never)]
    fn slot_to_store(&mut self, frame: &CallFrame, mut gas: i64) -> Result<(SlotRow, i64), Fault> {
        Ok((self.slot(frame, &mut gas, self.storage_prices.cold_store)?, gas))
    }

    #[inline(always)]
    pub fn sstore(&mut self, frame: &mut CallFrame, mut gas: i64) -> Result<i64, Fault> {
        if frame.is_static || gas < self.storage_prices.least_to_store {
            return Err(Fault::Halt);
        }
        gas -= self.storage_prices.store_base;
        let row;
        (row, gas) =
            self.warm_slot(frame).map_or_else(|| self.slot_to_store(frame, gas), |row| Ok((row, gas)))?;
        let (slot, new) = (&mut self.storage[row].value, &frame.core.operands[1]);
        let price = self.storage_prices.of_change(&slot.original, &slot.present, new);
        if price.changes {
            push_in_place(&mut self.undo, || Undo::Stored(row, slot.present));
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
        let row = self.transient.find_or_insert(frame.account, key, || U256::ZERO);
        let value = &mut self.transient[row].value;
        if !limbs_equal(value.as_limbs(), new.as_limbs()) {
            push_in_place(&mut self.undo, || Undo::StoredTransient(row, core::mem::replace(value, *new)));
        }
    }

    /// Takes back what the log holds beyond its first `len` entries.
    #[inline(never)]
    pub fn undo_to(&mut self, len: usize) {
        self.epoch += 1;
        while self.undo.len() > len
            && let Some(undo) = self.undo.pop()
        {
            match undo {
                Undo::WarmedAccount(row) => self.accounts[row].value.is_warm = false,
                Undo::Transferred { sender, receiver, value } => {
                    self.state(sender).info.balance += value;
                    self.state(receiver).info.balance -= value;
                }
                Undo::Touched(row) => self.state(row).unmark_touch(),
                Undo::WarmedSlot(row) => self.storage[row].value.warmth = Warmth::Cold,
                Undo::Stored(row, value) => self.storage[row].value.present = value,
                Undo::StoredTransient(row, value) => self.transient[row].value = value,
            }
        }
    }

    /// Puts the slots that were read into revm's accounts.
    #[inline(never)]
    pub fn write_back(&mut self) {
        let transaction = self.journal().transaction_id;
        for account in
            self.accounts.ids().map(|row| &self.accounts[row].value).filter(|account| account.slots != 0)
        {
            // SAFETY: an account's slots are read only once it is loaded.
            let stored = unsafe { &mut (*account.state).storage };
            if stored.is_empty() {
                // A new map is quicker to make than an empty one is to grow.
                *stored =
                    EvmStorage::with_capacity_and_hasher(account.slots as usize, stored.hasher().clone());
            }
            let mut next = account.last_slot;
            while let Some(Row { key, value: slot, .. }) = next.map(|row| &self.storage[row]) {
                let mut value = EvmStorageSlot::new_changed(slot.original, slot.present, transaction);
                value.is_cold = slot.warmth == Warmth::Cold;
                stored.insert(*key, value);
                next = slot.previous;
            }
        }
    }
}
