//! Which bytes of a buffer nothing has written.
//!
//! Kernels clear its bits as they store. Whatever else writes a buffer, be it a copy, a closure or
//! another library, is noticed before the next launch, since the poison has gone.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

/// What each word of new memory holds. It is a NaN in each float type, and no likely constant.
pub const POISON: u32 = 0xfffb_ffa5;

/// A bit for each byte of a buffer that starts at a multiple of 4.
pub struct Unwritten {
    pub(super) span: Range<u64>,
    bits: Box<[AtomicU64]>,
    /// Whether no bit is set, as far as that is known.
    is_all_written: AtomicBool,
}

impl Unwritten {
    /// For a buffer that is full of [`POISON`].
    pub fn new(start: usize, bytes: usize) -> Self {
        let bits = (0..bytes.div_ceil(64)).map(|_| AtomicU64::new(u64::MAX)).collect();
        let all =
            Self { span: start as u64..(start + bytes) as u64, bits, is_all_written: false.into() };
        // A part of a word has too little poison to tell from data.
        all.clear(
            all.span.end - bytes as u64 % 4,
            (bytes.next_multiple_of(64) - bytes / 4 * 4) as u32,
        );
        all
    }

    #[inline(always)]
    fn parts(&self, start: u64, bytes: u32) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let (mut at, end) = (start - self.span.start, start - self.span.start + u64::from(bytes));
        std::iter::from_fn(move || {
            let count = (at < end).then(|| (end - at).min(64 - at % 64))?;
            let part = (&self.bits[at as usize / 64], u64::MAX >> (64 - count) << (at % 64));
            at += count;
            Some(part)
        })
    }

    #[inline]
    pub(super) fn any(&self, start: u64, bytes: u32) -> bool {
        self.parts(start, bytes).any(|(bits, mask)| bits.load(Relaxed) & mask != 0)
    }

    #[inline]
    pub(super) fn clear(&self, start: u64, bytes: u32) {
        for (bits, mask) in self.parts(start, bytes) {
            if mask == u64::MAX {
                bits.store(0, Relaxed);
            } else if bits.load(Relaxed) & mask != 0 {
                bits.fetch_and(!mask, Relaxed);
            }
        }
    }

    pub(super) fn set(&self, address: u64) {
        self.is_all_written.store(false, Relaxed);
        self.parts(address, 1).for_each(|(bits, mask)| _ = bits.fetch_or(mask, Relaxed));
    }

    /// Takes in what has been written to a span from outside. `words` are all of the buffer's. Says
    /// whether any of the span may still be unwritten.
    pub(super) fn settle(&self, span: &Range<u64>, words: &[AtomicU32]) -> bool {
        if self.is_all_written.load(Relaxed) {
            return false;
        }
        let [start, end] = [span.start, span.end].map(|it| (it - self.span.start) as usize);
        let (own, mut is_any, mut has_changed) =
            (start / 4..end.div_ceil(4).min(words.len()), false, false);
        let bytes_of = |word: usize| self.bits[word / 16].load(Relaxed) >> (word % 16 * 4) & 15;
        let differs = |word: usize| {
            let (bytes, differences) =
                (bytes_of(word), (words[word].load(Relaxed) ^ POISON).to_le_bytes());
            (0..4).any(|byte| bytes >> byte & 1 == 1 && differences[byte] != 0)
        };
        for chunk in start / 64..end.div_ceil(64) {
            let (bits, some) = (
                self.bits[chunk].load(Relaxed),
                own.start.max(16 * chunk)..own.end.min(16 * chunk + 16),
            );
            if bits == 0
                || bits == u64::MAX
                    && !has_changed
                    && words[some.clone()].iter().all(|it| it.load(Relaxed) == POISON)
            {
                (is_any, has_changed) = (is_any || bits != 0, false);
                continue;
            }
            let mut written = 0;
            for word in some {
                let (bytes, is_changed) = (bytes_of(word), differs(word));
                let beside = [has_changed, word + 1 < own.end && differs(word + 1)];
                // Among much data a word is the poison by chance, and a part of one more often.
                let is_chance = match bytes {
                    15 => beside == [true; 2],
                    _ => beside != [false; 2] || bytes & 0b0101 == 0,
                };
                // A copy may also have ended, or begun, with one byte of this word.
                let edges = u64::from(beside[0]) | u64::from(beside[1]) << 3;
                written |= if is_changed || is_chance { 15 } else { edges } << (word % 16 * 4);
                (is_any, has_changed) =
                    (is_any || bytes != 0 && !is_changed && !is_chance, is_changed);
            }
            self.bits[chunk].fetch_and(!written, Relaxed);
        }
        if *span == self.span {
            self.is_all_written.store(!is_any, Relaxed);
        }
        is_any
    }
}
