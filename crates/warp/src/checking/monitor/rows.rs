//! Finds the lanes whose addresses are `start + lane * stride`, in a slot of words or of longs.
//!
//! Each access asks this. For x86-64 it is spelled out, since the compiler's own vector code
//! straddles the kernel's stores, and so waits for them.

#[cfg(not(target_arch = "x86_64"))]
pub use portable::*;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

type Slot = [u8; crate::abi::Slots::BYTES];

#[cfg(not(target_arch = "x86_64"))]
mod portable {
    use super::super::probe::lanes_where;
    use super::Slot;

    #[inline]
    pub fn of_words(slot: &Slot, start: u64, stride: u32) -> u32 {
        let own = |lane: usize| u32::from_ne_bytes(slot.as_chunks().0[lane]);
        lanes_where(|lane| own(lane) == (start as u32).wrapping_add(lane as u32 * stride))
    }

    #[inline]
    pub fn of_longs(slot: &Slot, start: u64, stride: u32) -> u32 {
        let own = |lane: usize| u64::from_ne_bytes(slot.as_chunks().0[lane]);
        lanes_where(|lane| own(lane) == start.wrapping_add(lane as u64 * u64::from(stride)))
    }
}

#[cfg(target_arch = "x86_64")]
mod x86_64 {
    use std::arch::x86_64::*;

    use super::Slot;

    #[inline]
    #[target_feature(enable = "avx2")]
    fn vector(slot: &Slot, index: usize) -> __m256i {
        let long = |at: usize| i64::from_ne_bytes(slot.as_chunks().0[4 * index + at]);
        _mm256_setr_epi64x(long(0), long(1), long(2), long(3))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn of_words(slot: &Slot, start: u64, stride: u32) -> u32 {
        let stride = _mm256_set1_epi32(stride as i32);
        let offsets = _mm256_mullo_epi32(stride, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        let (mut row, mut lanes) = (_mm256_add_epi32(_mm256_set1_epi32(start as i32), offsets), 0);
        for index in 0..4 {
            let same = _mm256_cmpeq_epi32(vector(slot, index), row);
            lanes |= (_mm256_movemask_ps(_mm256_castsi256_ps(same)) as u32) << (8 * index);
            row = _mm256_add_epi32(row, _mm256_slli_epi32::<3>(stride));
        }
        lanes
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn of_longs(slot: &Slot, start: u64, stride: u32) -> u32 {
        let stride = _mm256_set1_epi64x(stride.into());
        let offsets = _mm256_mul_epu32(stride, _mm256_setr_epi64x(0, 1, 2, 3));
        let (mut row, mut lanes) = (_mm256_add_epi64(_mm256_set1_epi64x(start as i64), offsets), 0);
        for index in 0..8 {
            let same = _mm256_cmpeq_epi64(vector(slot, index), row);
            lanes |= (_mm256_movemask_pd(_mm256_castsi256_pd(same)) as u32) << (4 * index);
            row = _mm256_add_epi64(row, _mm256_slli_epi64::<2>(stride));
        }
        lanes
    }
}
