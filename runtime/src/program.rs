//! The table of compiled contracts that is linked into a guest.

use crate::{Family, Slot};

/// The start of a frame's code. It takes its state in registers; see [`abi`](crate::abi).
pub type Entry = unsafe extern "C" fn() -> !;

/// One row of the open-addressed table of contracts.
#[repr(C)]
pub struct TableRow {
    /// The bytes of the code hash, read as little-endian numbers.
    pub code_hash: [u64; 4],
    /// `None` in an empty row, of which there is always one.
    pub entry: Slot<Option<Entry>>,
}

/// What `evm2llvm --emit lib` compiled.
#[repr(C)]
pub struct Program {
    /// The fork that it was compiled for, as revm's `SpecId` numbers it.
    pub fork: u32,
    /// One less than the number of rows, which is a power of two.
    pub row_mask: u32,
    pub rows: Slot<*const TableRow>,
    pub interpreter: Slot<Entry>,
    pub families: Slot<*const Family>,
    pub family_count: Slot<usize>,
}

impl Program {
    /// The program that this guest was linked with, or `None` on a machine that is not RISC-V.
    pub fn linked() -> Option<&'static Self> {
        cfg_select! {
            any(target_arch = "riscv32", target_arch = "riscv64") => {
                unsafe extern "C" {
                    safe static evm2llvm_program_abi3: Program;
                }
                Some(&evm2llvm_program_abi3)
            }
            _ => { None }
        }
    }

    /// The row at which the search for a code hash starts.
    #[inline]
    pub const fn first_row(code_hash: &[u64; 4], row_mask: u32) -> u32 {
        code_hash[0] as u32 & row_mask
    }

    /// The families whose members are `len` bytes long.
    #[inline]
    pub fn families_of_len(&self, len: usize) -> &[Family] {
        // SAFETY: the compiler made the table that long.
        let all = unsafe { core::slice::from_raw_parts(self.families.0, self.family_count.0) };
        let rest = &all[all.partition_point(|family| family.len.0 < len)..];
        &rest[..rest.iter().take_while(|family| family.len.0 == len).count()]
    }

    /// The compiled code with this hash.
    #[inline]
    pub fn find(&self, code_hash: &[u64; 4]) -> Option<Entry> {
        let mut index = Self::first_row(code_hash, self.row_mask);
        loop {
            // SAFETY: the mask keeps the index within the table.
            let row = unsafe { &*self.rows.0.add(index as usize) };
            match row.entry.0 {
                None => return None,
                Some(entry) if crate::arithmetic::limbs_equal(&row.code_hash, code_hash) => {
                    return Some(entry);
                }
                Some(_) => index = (index + 1) & self.row_mask,
            }
        }
    }
}
