//! What runs an account's code: its own object, its family's, or the interpreter.

use evm2llvm_runtime::{Entry, U256};

use crate::accounts::AccountRow;
use crate::engine::Engine;
use crate::words::hash_limbs;

impl Engine {
    /// Where to start the code of an account that was loaded with it.
    #[inline(always)]
    pub fn entry(&mut self, row: AccountRow) -> Entry {
        self.accounts[row].value.entry.unwrap_or_else(|| self.find_entry(row))
    }

    #[inline(never)]
    fn find_entry(&mut self, row: AccountRow) -> Entry {
        let listed = self.program.find(&hash_limbs(&self.state(row).info.code_hash));
        let entry = listed.unwrap_or_else(|| self.find_family(row));
        *self.accounts[row].value.entry.insert(entry)
    }

    /// The object of the code's family, or else the interpreter. Each hash is compared only once.
    #[inline(never)]
    fn find_family(&mut self, row: AccountRow) -> Entry {
        let code = self.accounts[row].value.code;
        let (interpreter, candidates) =
            (self.program.interpreter.0, self.program.families_of_len(code.len.0));
        if candidates.is_empty() {
            return interpreter;
        }
        let hash = &U256::from_limbs(hash_limbs(&self.state(row).info.code_hash));
        let row = self.relatives.find_or_insert((), hash, || {
            // SAFETY: revm's account holds the code.
            let family = candidates.iter().find(|family| family.includes(unsafe { code.as_slice() }));
            family.map_or(interpreter, |family| family.entry.0)
        });
        self.relatives[row].value
    }
}
