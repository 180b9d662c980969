//! Conversions between EVM words and revm's byte arrays, through aligned memory.

use alloc::vec::Vec;
use core::borrow::Borrow;

use evm2llvm_runtime::U256;
use evm2llvm_runtime::bytes::{reverse, reverse_word};
use revm::primitives::{Address, B256};

/// An address at a place from which it can be copied a limb at a time.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct AlignedAddress(pub Address);

impl AlignedAddress {
    #[inline(always)]
    pub fn key(&self) -> &AddressKey {
        self.0.borrow()
    }

    /// `*out = self.0`, by halves of limbs if `out` turns out to be aligned for them.
    #[inline(always)]
    pub fn copy_to(&self, out: &mut Address) {
        let (from, to) = (self.0.as_ptr().cast::<u32>(), out.as_mut_ptr().cast::<u32>());
        if to.is_aligned() {
            // SAFETY: both are aligned and 20 bytes long. Volatile, or LLVM would see a `memcpy`.
            (0..5).for_each(|index| unsafe { to.add(index).write_volatile(from.add(index).read()) });
        } else {
            *out = self.0;
        }
    }
}

/// An address as the key to one of revm's maps, compared without `memcmp`.
#[derive(Hash)]
#[expect(clippy::derived_hash_with_manual_eq, reason = "it is the same equality")]
#[repr(transparent)]
pub struct AddressKey(Address);

impl Borrow<AddressKey> for Address {
    #[inline(always)]
    fn borrow(&self) -> &AddressKey {
        // SAFETY: the key is transparent.
        unsafe { &*core::ptr::from_ref(self).cast() }
    }
}

impl Eq for AddressKey {}

impl PartialEq for AddressKey {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|key| key.0.as_ptr().cast::<u32>());
        if !own.is_aligned() || !theirs.is_aligned() {
            return self.0 == other.0;
        }
        // SAFETY: both are aligned and 20 bytes long. Volatile, or LLVM would see a `memcmp`.
        (0..5).all(|index| unsafe { own.add(index).read_volatile() == theirs.add(index).read_volatile() })
    }
}

/// Keeps the 160 bits of a word that name an account.
#[inline(always)]
pub fn mask_address(word: &U256) -> U256 {
    let limbs = word.as_limbs();
    U256::from_limbs([limbs[0], limbs[1], limbs[2] & 0xffff_ffff, 0])
}

#[inline(always)]
pub fn words_to_hashes(words: &[U256]) -> Vec<B256> {
    let mut hashes = Vec::<B256>::with_capacity(words.len());
    for (index, word) in words.iter().enumerate() {
        // SAFETY: there is room for every hash, and each is written before it is counted.
        unsafe {
            let (out, top) =
                (hashes.as_mut_ptr().add(index).cast::<u8>(), core::ptr::from_ref(word).add(1).cast());
            if out.cast::<usize>().is_aligned() {
                reverse_word(out, top)
            } else {
                reverse(out, top, 32)
            }
            hashes.set_len(index + 1);
        }
    }
    hashes
}

/// The bytes of a hash, unswapped, as limbs.
#[inline(always)]
pub fn hash_limbs(hash: &B256) -> [u64; 4] {
    // SAFETY: both are 32 plain bytes, and the first read is aligned. Volatile, or LLVM keeps only the second.
    unsafe {
        let limbs = hash.as_ptr().cast::<[u64; 4]>();
        if limbs.is_aligned() {
            core::array::from_fn(|index| limbs.cast::<u64>().add(index).read_volatile())
        } else {
            limbs.read_unaligned()
        }
    }
}

#[inline]
pub fn hash_to_word(hash: &B256) -> U256 {
    let mut word = U256::ZERO;
    // SAFETY: both are 32 bytes long.
    unsafe { reverse(core::ptr::from_mut(&mut word).cast(), hash.as_ptr_range().end, 32) };
    word
}

#[inline(always)]
pub fn write_address(out: &mut Address, word: &U256) {
    let (limbs, bytes) = (word.as_limbs(), out.as_mut_ptr());
    for index in 0..20 {
        let place = 19 - index;
        // SAFETY: within the 20 bytes. Volatile, or LLVM joins the stores into longer byte swaps.
        unsafe { bytes.add(index).write_volatile((limbs[place / 8] >> (place % 8 * 8)) as u8) };
    }
}

/// Gives both forms of an address. `word` must start as zero.
#[inline(always)]
pub fn read_address(address: &Address, word: &mut U256, aligned: &mut AlignedAddress) {
    let (reversed, copy) = (core::ptr::from_mut(word).cast::<u8>(), aligned.0.as_mut_ptr());
    for (index, &byte) in address.iter().enumerate() {
        // SAFETY: as in `write_address`.
        unsafe {
            reversed.add(19 - index).write_volatile(byte);
            copy.add(index).write_volatile(byte);
        }
    }
}

pub fn address_to_word(address: &Address) -> U256 {
    let mut word = U256::ZERO;
    read_address(address, &mut word, &mut AlignedAddress::default());
    word
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversions_agree_with_alloy() {
        let hash = B256::from(core::array::from_fn::<u8, 32, _>(|index| index as u8 + 1));
        let word = U256::from_be_bytes(hash.0);
        assert_eq!(hash_to_word(&hash), word);
        assert_eq!(words_to_hashes(&[word, word]), [hash, hash]);
        let mut address = Address::ZERO;
        write_address(&mut address, &word);
        assert_eq!(address, Address::from_word(hash));
        assert_eq!(address_to_word(&Address::from_word(hash)), mask_address(&word));
    }
}
