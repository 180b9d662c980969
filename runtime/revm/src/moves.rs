//! Moving structs without `memcpy`, which LLVM calls for anything over eight registers, and which on RISC-V
//! takes longer to start than such a copy takes.

use alloc::vec::Vec;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr;

/// `push`, with the room made first so that the item is built in its place and not copied by `memcpy`.
#[inline(always)]
pub fn push_in_place<T>(items: &mut Vec<T>, item: impl FnOnce() -> T) {
    // SAFETY: the place is written.
    unsafe { push_with(items, |place| place.write(item())) }
}

/// As [`push_in_place`], for an item that LLVM builds on the stack all the same.
#[inline(always)]
pub fn push_by_limbs<T>(items: &mut Vec<T>, item: T) {
    // SAFETY: the place is written, and the original is forgotten.
    unsafe { push_with(items, |place| move_by_limbs(place, &mut *ManuallyDrop::new(item))) }
}

/// # Safety
/// `write` must fill the place that it is given.
#[inline(always)]
unsafe fn push_with<T>(items: &mut Vec<T>, write: impl FnOnce(*mut T)) {
    if items.len() == items.capacity() {
        items.reserve(1);
    }
    // SAFETY: there is room for one more, which the caller writes before it is counted.
    unsafe {
        write(items.as_mut_ptr().add(items.len()));
        items.set_len(items.len() + 1);
    }
}

/// `*place = *value`.
///
/// # Safety
/// `value` is moved out of, so it must be forgotten.
#[inline(always)]
pub unsafe fn replace_by_limbs<T>(place: &mut T, value: &mut T) {
    let place = ptr::from_mut(place);
    // SAFETY: the place is dropped and then filled again.
    unsafe {
        place.drop_in_place();
        move_by_limbs(place, value);
    }
}

#[inline(always)]
unsafe fn move_by_limbs<T>(place: *mut T, value: &mut T) {
    const { assert!(align_of::<T>() >= align_of::<usize>()) };
    let (place, value) =
        (place.cast::<MaybeUninit<usize>>(), ptr::from_mut(value).cast::<MaybeUninit<usize>>());
    for index in 0..size_of::<T>() / size_of::<usize>() {
        // SAFETY: both hold a `T`. Volatile, or LLVM would see a `memcpy`.
        unsafe { place.add(index).write_volatile(value.add(index).read_volatile()) };
    }
}
