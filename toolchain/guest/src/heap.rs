//! A bump allocator that never frees, as zkVM guests use.

use core::{
    alloc::{GlobalAlloc, Layout},
    cell::Cell,
    ptr, slice,
};

/// Just below 4 GiB, and a multiple of any alignment in use.
const HEAP_END: usize = 0xfff0_0000;

unsafe extern "C" {
    static mut __heap_start: u8;
}

struct Bump {
    next: Cell<*mut u8>,
}

// SAFETY: the guest has one thread.
unsafe impl Sync for Bump {}

#[global_allocator]
static HEAP: Bump = Bump { next: Cell::new(&raw mut __heap_start) };

impl Bump {
    /// Makes the `size` bytes at `start` the last block.
    #[inline]
    fn end_with(&self, start: *mut u8, size: usize) -> *mut u8 {
        if size > HEAP_END - start.addr() {
            return ptr::null_mut();
        }
        self.next.set(start.wrapping_add(size));
        start
    }
}

// SAFETY: blocks are aligned, lie between the program and `HEAP_END`, and are never handed out twice.
unsafe impl GlobalAlloc for Bump {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mask = layout.align() - 1;
        self.end_with(self.next.get().map_addr(|next| (next + mask) & !mask), layout.size())
    }

    #[inline]
    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if size <= layout.size() {
            return old;
        }
        if old.wrapping_add(layout.size()) == self.next.get() {
            return self.end_with(old, size);
        }
        // SAFETY: the caller vouches for the layout and the old block, and the new one is larger.
        unsafe {
            let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !new.is_null() {
                ptr::copy_nonoverlapping(old, new, layout.size());
            }
            new
        }
    }
}

/// Lets `fill` write a result of unknown length at the start of free memory, and keeps it.
///
/// # Safety
/// `fill` must not allocate, and must initialise as many bytes as it returns.
pub unsafe fn claim(fill: impl FnOnce(*mut u8) -> Option<usize>) -> Option<&'static [u8]> {
    let start = HEAP.next.get().map_addr(|next| next.next_multiple_of(size_of::<usize>()));
    let length = fill(start)?;
    assert!(!HEAP.end_with(start, length).is_null(), "out of memory");
    // SAFETY: the bytes are initialised, and now belong to a block that is never freed.
    Some(unsafe { slice::from_raw_parts(start, length) })
}
