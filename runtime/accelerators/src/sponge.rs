//! Keccak-256 around a permutation that a zkVM accelerates.

const RATE_LANES: usize = 17;

/// Writes the hash of `input` to `out`. `permute` is Keccak-f\[1600\].
#[inline(always)]
pub fn keccak256(input: &[u8], out: &mut [u8; 32], permute: impl Fn(&mut [u64; 25])) {
    let mut state = [0; 25];
    // Stored one by one, since `memset` is dearer.
    // SAFETY: a reference is valid for writing.
    state.iter_mut().for_each(|lane| unsafe { core::ptr::write_volatile(lane, 0) });

    let (mut lanes, tail) = input.as_chunks::<8>();
    while let Some((block, rest)) = lanes.split_at_checked(RATE_LANES) {
        absorb(&mut state, block);
        permute(&mut state);
        lanes = rest;
    }
    absorb(&mut state, lanes);
    state[lanes.len()] ^= tail.iter().rev().fold(1, |lane, &byte| lane << 8 | u64::from(byte));
    state[RATE_LANES - 1] ^= 1 << 63;
    permute(&mut state);

    let hash = [state[0], state[1], state[2], state[3]].map(u64::to_le);
    let out = core::ptr::from_mut(out).cast::<[u64; 4]>();
    // SAFETY: `out` has room for four lanes. The volatile write keeps the two cases apart.
    unsafe {
        if out.is_aligned() {
            (0..4).for_each(|index| out.cast::<u64>().add(index).write_volatile(hash[index]));
        } else {
            out.write_unaligned(hash);
        }
    }
}

/// A zkVM loads an unaligned lane byte by byte, so aligned input has a loop of its own.
#[inline(always)]
fn absorb(state: &mut [u64; 25], lanes: &[[u8; 8]]) {
    // SAFETY: any eight bytes are a `u64`.
    if let ([], aligned, []) = unsafe { lanes.align_to::<u64>() } {
        state.iter_mut().zip(aligned).for_each(|(lane, &input)| *lane ^= u64::from_le(input));
    } else {
        state.iter_mut().zip(lanes).for_each(|(lane, &input)| *lane ^= u64::from_le_bytes(input));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_length_and_alignment_hashes_as_alloy_does() {
        let bytes: [u8; 300] = core::array::from_fn(|index| (index * 7) as u8);
        let mut room = [0; 40];
        for (start, len) in (0..8).flat_map(|start| (0..290).map(move |len| (start, len))) {
            let (input, hash) = (&bytes[start..][..len], room[len % 8..].first_chunk_mut().unwrap());
            super::keccak256(input, hash, keccak::f1600);
            assert_eq!(*hash, revm::primitives::keccak256(input), "{len} bytes from {start}");
        }
    }
}
