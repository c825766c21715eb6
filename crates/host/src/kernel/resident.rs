//! How many blocks may be under way at once, and so may wait for each other.

/// The host presents itself as an A100, which has this many multiprocessors.
const UNITS: u32 = 108;
const UNIT_THREADS: u32 = 2048;
const UNIT_BLOCKS: u32 = 32;

/// The most blocks of this many threads, and this much shared memory in all.
pub fn blocks(threads: u32, shared_bytes: usize) -> u32 {
    let by_memory = super::LIMITS.shared_bytes_opt_in / shared_bytes.max(1);
    let by_threads = UNIT_THREADS / threads.next_multiple_of(super::LIMITS.warp_size);
    UNITS * by_threads.min(UNIT_BLOCKS).min(by_memory as u32)
}
