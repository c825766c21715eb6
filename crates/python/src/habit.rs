//! Which of a kernel's launches have been brief.
//!
//! On the CPU, the thread that waits for a kernel can run it, which saves waking another. But then
//! nothing looks for Ctrl-C until the kernel ends. So the caller runs only a launch that is like one
//! that was brief: its numbers, its arrays and its grid are of the same magnitudes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::value::Value;

/// Too short a delay to notice.
const BRIEF: Duration = Duration::from_millis(20);
const REMEMBERED: usize = 32;

#[derive(Default)]
pub struct Habits([AtomicU64; REMEMBERED]);

/// A hash of a launch's magnitudes. It is never 0.
#[derive(Clone, Copy)]
pub struct Likeness(u64);

impl Likeness {
    pub fn of(threads: usize, values: &[Value]) -> Self {
        let bits = |size: usize| u64::from(size.leading_zeros());
        let magnitudes = values.iter().map(|value| match value {
            Value::Null => u64::MAX,
            Value::Array(array) => bits(array.tensor().shape().iter().product()),
            Value::Bytes(bytes) => bytes.chunks(4).fold(0u64, |all, word| {
                let word = word.iter().rev().fold(0, |word, &byte| word << 8 | usize::from(byte));
                all.rotate_left(7) ^ bits(word)
            }),
        });
        let mix = |hash: u64, one: u64| (hash ^ one).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self(magnitudes.fold(mix(0, bits(threads)), mix) | 1)
    }
}

impl Habits {
    fn slot(&self, Likeness(hash): Likeness) -> &AtomicU64 {
        &self.0[(hash >> 32) as usize % REMEMBERED]
    }

    pub fn was_brief(&self, likeness: Likeness) -> bool {
        self.slot(likeness).load(Ordering::Relaxed) == likeness.0
    }

    pub fn note(&self, likeness: Likeness, took: Duration) {
        self.slot(likeness).store(if took < BRIEF { likeness.0 } else { 0 }, Ordering::Relaxed);
    }
}
