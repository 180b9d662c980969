//! `memmove`, with no start to speak of for the aligned runs that contracts usually copy, and unrolled so
//! that no alignment of a long run costs much more than the stock one's best.

use super::LIMB;

/// From this length on, it pays to align a copy.
const LONG: usize = 72;
/// The same, if the source then needs no shifts.
const LONG_IF_IN_STEP: usize = 32;
/// From this length on, even an aligned copy gains from longer turns.
const LONG_IF_ALIGNED: usize = 1024;
/// The limbs that one turn of a long copy moves.
const UNROLLED: usize = 16;

/// # Safety
/// Both ranges must be valid.
pub(crate) unsafe fn copy(out: *mut u8, source: *const u8, len: usize) {
    let alignment = out.addr() | source.addr() | len;
    let upwards_is_safe = out.addr().wrapping_sub(source.addr()) >= len;
    // SAFETY: the caller's promise, and the alignment just found.
    unsafe {
        let is_quick = upwards_is_safe && len < LONG_IF_ALIGNED;
        if is_quick && alignment.is_multiple_of(LIMB) {
            copy_units::<usize>(out, source, len);
        } else if is_quick && alignment.is_multiple_of(4) {
            copy_units::<u32>(out, source, len);
        } else if upwards_is_safe {
            copy_unaligned::<true>(out, source, len);
        } else {
            copy_unaligned::<false>(out.add(len), source.add(len), len);
        }
    }
}

/// Copies upwards in units of `T`, which must divide both addresses and `len`.
#[inline(always)]
unsafe fn copy_units<T: Copy>(out: *mut u8, source: *const u8, len: usize) {
    let mut cursors = Cursors::<true> { out, source };
    // SAFETY: both ranges hold `len` bytes.
    unsafe { cursors.run::<T>(len, 32 / size_of::<T>(), |unit| unit) };
}

/// The edges from which a copy goes on, upwards or downwards.
struct Cursors<const UP: bool> {
    out: *mut u8,
    source: *const u8,
}

impl<const UP: bool> Cursors<UP> {
    #[inline(always)]
    fn ahead(bytes: usize) -> isize {
        if UP { bytes as isize } else { -(bytes as isize) }
    }

    /// The offset from an edge of the unit that has this many before it.
    #[inline(always)]
    fn unit<T>(index: usize) -> isize {
        Self::ahead((index + usize::from(!UP)) * size_of::<T>())
    }

    /// Moves so many aligned units of `T` through `map`.
    #[inline(always)]
    unsafe fn step<T: Copy>(&mut self, units: usize, map: &mut impl FnMut(T) -> T) {
        // SAFETY: the caller passes valid ranges.
        unsafe {
            for offset in (0..units).map(Self::unit::<T>) {
                let unit = self.source.offset(offset).cast::<T>().read_volatile();
                self.out.offset(offset).cast::<T>().write_volatile(map(unit));
            }
            let step = Self::ahead(units * size_of::<T>());
            (self.out, self.source) = (self.out.offset(step), self.source.offset(step));
        }
    }

    /// Moves `len` bytes, `unrolled` units to a turn while there are so many.
    #[inline(always)]
    unsafe fn run<T: Copy>(&mut self, len: usize, unrolled: usize, mut map: impl FnMut(T) -> T) {
        let rest = len % (unrolled * size_of::<T>());
        let end = self.out.wrapping_offset(Self::ahead(len - rest));
        // SAFETY: the caller passes valid ranges, and the steps add up to `len`.
        unsafe {
            while self.out != end {
                self.step(unrolled, &mut map);
            }
            if rest != 0 {
                self.run_short(rest, map);
            }
        }
    }

    /// Moves `len` bytes, which are fewer than [`UNROLLED`] units, with no loop.
    #[inline(always)]
    unsafe fn run_short<T: Copy>(&mut self, len: usize, mut map: impl FnMut(T) -> T) {
        let mut step_if_set = |units: usize| {
            if len & (units * size_of::<T>()) != 0 {
                // SAFETY: the caller passes valid ranges, and the steps add up to `len`.
                unsafe { self.step(units, &mut map) };
            }
        };
        step_if_set(8);
        step_if_set(4);
        step_if_set(2);
        step_if_set(1);
    }
}

#[inline(never)]
unsafe fn copy_unaligned<const UP: bool>(out: *mut u8, source: *const u8, len: usize) {
    let mut cursors = Cursors::<UP> { out, source };
    let is_in_step = (out.addr() ^ source.addr()).is_multiple_of(4);
    let is_short = len < LONG_IF_IN_STEP || (len < LONG && !is_in_step);
    // SAFETY: the caller passes valid ranges.
    unsafe { if is_short { cursors.run::<u8>(len, UNROLLED, |byte| byte) } else { copy_long(cursors, len) } }
}

/// Copies bytes until the output is aligned, then limbs, shifted if the source is not, and then the last bytes.
#[inline(always)]
unsafe fn copy_long<const UP: bool>(mut cursors: Cursors<UP>, len: usize) {
    let to_next_limb = |address: usize| if UP { address.wrapping_neg() % LIMB } else { address % LIMB };
    let mut head = to_next_limb(cursors.out.addr());
    // How far the source then is from its own next limb.
    let lead = to_next_limb(cursors.source.addr().wrapping_sub(cursors.out.addr()));
    // The limb that holds those bytes is read whole, so it must lie within the source.
    head += if lead != 0 && head + lead < LIMB { LIMB } else { 0 };
    let middle = (len - head - lead) / LIMB * LIMB;
    // SAFETY: the caller passes valid ranges of at least `LONG_IF_IN_STEP` bytes, within which all of these lie.
    unsafe {
        cursors.run_short::<u8>(head, |byte| byte);
        if lead == 0 {
            cursors.run::<usize>(middle, UNROLLED, |limb| limb);
        } else if lead == 4 {
            cursors.run::<u32>(middle, UNROLLED, |half| half);
        } else {
            cursors.source = cursors.source.offset(Cursors::<UP>::ahead(lead));
            let mut last = cursors.source.cast::<usize>().sub(UP.into()).read_volatile();
            let (kept, dropped) = (8 * lead, 8 * (LIMB - lead));
            cursors.run::<usize>(middle, UNROLLED, |limb| {
                let last = core::mem::replace(&mut last, limb);
                if UP { last >> dropped | limb << kept } else { last << dropped | limb >> kept }
            });
            cursors.source = cursors.source.offset(-Cursors::<UP>::ahead(lead));
        }
        cursors.run_short::<u8>(len - head - middle, |byte| byte);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(align(8))]
    struct Aligned([u8; 1300]);

    #[test]
    fn copies_overlapping_ranges_at_every_alignment() {
        let pattern = core::array::from_fn(|index| (index % 251) as u8);
        let places = || (0..18).chain(100..108);
        for len in (0..LONG + 200).chain(LONG_IF_ALIGNED..LONG_IF_ALIGNED + 9) {
            for (to, from) in places().flat_map(|to| places().map(move |from| (to, from))) {
                let (mut actual, mut expected) = (Aligned(pattern), pattern);
                expected.copy_within(from..from + len, to);
                let start = actual.0.as_mut_ptr();
                unsafe { copy(start.add(to), start.add(from), len) };
                assert!(actual.0 == expected, "{len} bytes from {from} to {to}");
            }
        }
    }
}
