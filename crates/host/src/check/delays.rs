//! How long a stream lets new work lie, to expose a program that counts on its having finished.

use std::time::Duration;

use super::shuffle::Shuffle;

const LONG_MICROSECONDS: u64 = 2000;
const SHORT_MICROSECONDS: u64 = 100;
/// A stream's first delays may all be long, since a bug there may get no other chance.
const FIRST: u32 = 16;
/// Later only one in this many may, or a loop of short launches and waits would mostly sleep.
const LONG_ONE_IN: u64 = 8;

pub struct Delays {
    shuffle: Shuffle,
    first_left: u32,
}

impl Delays {
    pub fn new(shuffle: Shuffle) -> Self {
        Self { shuffle, first_left: FIRST }
    }

    pub fn draw(&mut self) -> Duration {
        let is_long = self.first_left > 0 || self.shuffle.below(LONG_ONE_IN) == 0;
        self.first_left = self.first_left.saturating_sub(1);
        let limit = if is_long { LONG_MICROSECONDS } else { SHORT_MICROSECONDS };
        Duration::from_micros(self.shuffle.below(limit))
    }
}

#[test]
fn long_delays_are_usual_at_first_and_then_rare() {
    let mut delays = Delays::new(Shuffle::new(1));
    let mut long = |count| (0..count).filter(|_| delays.draw().as_micros() > 500).count();
    assert!(long(FIRST) > 8);
    assert!((50..150).contains(&long(1000)));
}
