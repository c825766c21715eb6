//! One call from a checked kernel.

use crate::abi::Slots;
use crate::checking::sites::{Access, slot};

/// The lanes of a mask, from the lowest.
#[inline]
pub fn lanes(mut mask: u32) -> impl Iterator<Item = u32> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// The mask of the lanes for which a test holds. It compiles to vector code.
#[inline(always)]
pub fn lanes_where(test: impl Fn(usize) -> bool) -> u32 {
    let mut mask = 0;
    for lane in 0..32 {
        mask |= u32::from(test(lane)) << lane;
    }
    mask
}

#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub site: u32,
    pub warp: u32,
    pub lanes: u32,
    pub varying: u32,
    pub slots: &'a Slots,
}

impl Probe<'_> {
    #[inline(always)]
    pub fn is_varying(&self, slot: usize) -> bool {
        self.varying >> slot & 1 == 1
    }

    /// A lane's value in a slot whose values have so many bytes, and whatever follows it.
    #[inline(always)]
    fn from(&self, slot: usize, lane: u32, bytes: usize) -> &[u8] {
        &self.slots.0[slot][if self.is_varying(slot) { lane as usize % 32 * bytes } else { 0 }..]
    }

    #[inline(always)]
    pub fn word(&self, slot: usize, lane: u32) -> u32 {
        u32::from_ne_bytes(self.from(slot, lane, 4).as_chunks().0[0])
    }

    #[inline(always)]
    pub fn long(&self, slot: usize, lane: u32) -> u64 {
        u64::from_ne_bytes(self.from(slot, lane, 8).as_chunks().0[0])
    }

    #[inline(always)]
    pub fn element(&self, slot: usize, lane: u32, bytes: u32) -> &[u8] {
        &self.from(slot, lane, bytes as usize)[..bytes as usize]
    }

    #[inline(always)]
    pub fn words(&self, slot: usize) -> [u32; 32] {
        let all = self.slots.0[slot].as_chunks().0;
        match self.is_varying(slot) {
            true => std::array::from_fn(|lane| u32::from_ne_bytes(all[lane])),
            false => [u32::from_ne_bytes(all[0]); 32],
        }
    }

    /// One of the bytes that a lane stores.
    pub fn stored_byte(&self, access: &Access, lane: u32, at: u32) -> u8 {
        let slot = slot::VALUES + (at / access.element_bytes) as usize;
        self.element(slot, lane, access.element_bytes)[(at % access.element_bytes) as usize]
    }
}
