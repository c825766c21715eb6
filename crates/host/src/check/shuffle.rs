//! The seeded choices of checking mode. The generator is spelled out here so that a seed means the
//! same in every build.

/// A SplitMix64 generator.
#[derive(Clone)]
pub struct Shuffle(u64);

impl Shuffle {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// An independent generator.
    pub fn branch(&mut self, label: u64) -> Self {
        Self(self.next() ^ label)
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.next() % limit
    }

    /// `0..count`, in an order that puts any two numbers either way round with equal chance.
    pub fn order(&mut self, count: u64) -> Order {
        let coprime = |mut a: u64, mut b: u64| {
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a == 1
        };
        let mut step = self.below(count);
        while !coprime(step, count) {
            step = self.below(count);
        }
        Order { next: self.below(count), step, count, left: count }
    }
}

/// Each number below `count`, once. It takes no memory, since a grid can have 2^63 blocks.
pub struct Order {
    next: u64,
    step: u64,
    count: u64,
    left: u64,
}

impl Order {
    #[inline]
    pub fn rising(count: u64) -> Self {
        Self { next: 0, step: 1, count, left: count }
    }
}

impl Iterator for Order {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        self.left = self.left.checked_sub(1)?;
        let (this, next) = (self.next, self.next + self.step);
        self.next = next.checked_sub(self.count).unwrap_or(next);
        Some(this as usize)
    }
}

#[test]
fn an_order_has_each_number_once() {
    let mut shuffle = Shuffle::new(1);
    for count in 1..200 {
        let mut numbers: Vec<_> = shuffle.order(count).collect();
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(0..count as usize));
    }
}
