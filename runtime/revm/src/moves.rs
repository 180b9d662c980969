//! Moving structs without `memcpy`, which LLVM calls for anything over eight registers, and which on RISC-V
//! takes longer to start than such a copy takes.

use alloc::vec::Vec;
use core::mem::MaybeUninit;
use core::ptr;

/// `push`, with the room made first so that the item is built in its place and not copied by `memcpy`.
#[inline(always)]
pub fn push_in_place<T>(items: &mut Vec<T>, item: impl FnOnce() -> T) {
    if items.len() == items.capacity() {
        items.reserve(1);
    }
    let len = items.len();
    // SAFETY: there is room for one more, which is written before it is counted.
    unsafe {
        items.as_mut_ptr().add(len).write(item());
        items.set_len(len + 1);
    }
}

/// `*place = *value`.
///
/// # Safety
/// `value` is moved out of, so it must be forgotten.
#[inline(always)]
pub unsafe fn replace_by_limbs<T>(place: &mut T, value: &mut T) {
    const { assert!(align_of::<T>() >= align_of::<usize>()) };
    let [place, value] = [place, value].map(|item| ptr::from_mut(item).cast::<MaybeUninit<usize>>());
    // SAFETY: both hold a `T`, and the place is dropped and then filled again. Volatile, or LLVM would see a
    // `memcpy`.
    unsafe {
        place.cast::<T>().drop_in_place();
        for index in 0..size_of::<T>() / size_of::<usize>() {
            place.add(index).write_volatile(value.add(index).read_volatile());
        }
    }
}
