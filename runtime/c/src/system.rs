//! Memory, panics and hashing.

use core::alloc::{GlobalAlloc, Layout};
use core::ffi::c_void;
use core::slice;

unsafe extern "C" {
    /// The guest defines this. It returns memory, which need not be zero, or NULL.
    pub fn evm2llvm_allocate(size: usize, alignment: usize) -> *mut c_void;
    /// The guest defines this, and may do nothing in it.
    pub fn evm2llvm_release(block: *mut c_void);
    /// The guest defines this. It is called when memory runs out, and must not return.
    pub fn evm2llvm_abort() -> !;
    /// Keccak-256. The guest may define this with an accelerator, in place of the portable default.
    #[expect(dead_code, reason = "it is declared for the header")]
    pub fn evm2llvm_keccak256(bytes: *const u8, len: usize, out: *mut u8);
}

struct GuestHeap;

#[global_allocator]
static HEAP: GuestHeap = GuestHeap;

// SAFETY: the guest's functions have this trait's contract.
unsafe impl GlobalAlloc for GuestHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: any layout may be asked for.
        unsafe { evm2llvm_allocate(layout.size(), layout.align()).cast() }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the block came from `evm2llvm_allocate`.
        unsafe { evm2llvm_release(block.cast()) }
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: it may be called at any time.
    unsafe { evm2llvm_abort() }
}

/// C allows NULL for no bytes, and Rust does not.
///
/// # Safety
/// `len` bytes must be readable.
pub(crate) unsafe fn c_slice<'a>(bytes: *const u8, len: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if len == 0 { &[] } else { unsafe { slice::from_raw_parts(bytes, len) } }
}

evm2llvm_runtime::export! {
    unsafe extern "C" fn evm2llvm_portable_keccak256(bytes: *const u8, len: usize, out: &mut [u8; 32]) {
        // SAFETY: the caller passes `len` readable bytes.
        evm2llvm_accelerators::keccak256(unsafe { c_slice(bytes, len) }, out, keccak::f1600);
    }
}
