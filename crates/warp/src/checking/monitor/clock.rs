//! Vector clocks that share what they have in common.
//!
//! A lock that every thread of a grid takes has a clock with an entry for each. So a clock is a
//! Patricia tree that is never changed in place, and a join visits only the nodes that differ.
//!
//! After a grid barrier all of them differ, and every block joins the same two trees. So a node also
//! remembers which others it has been found to cover, and only the first block visits them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// For some threads, warps and blocks, a time before which all their accesses are known.
#[derive(Clone, Default)]
pub struct Clock(Option<Arc<Node>>);

struct Node {
    /// A leaf's key, or the bits above `bit` that all the keys below have.
    prefix: u64,
    /// The bit that parts the children. It is 0 in a leaf.
    bit: u64,
    time: u32,
    children: Option<[Arc<Node>; 2]>,
    /// No other node ever has it, as one may have its address.
    number: u64,
    /// The numbers of some nodes that have no later time than it, the most recently found first.
    covered: [AtomicU64; 3],
}

impl Node {
    fn new(prefix: u64, bit: u64, time: u32, children: Option<[Arc<Self>; 2]>) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let (number, covered) = (NEXT.fetch_add(1, Relaxed), Default::default());
        Arc::new(Self { prefix, bit, time, children, number, covered })
    }

    fn is_known_to_cover(&self, other: &Self) -> bool {
        self.number == other.number
            || self.covered.iter().any(|it| it.load(Relaxed) == other.number)
    }

    /// Two cores that do this at once may lose a number, which only costs a visit.
    fn note_covered(&self, other: &Self) {
        if !self.is_known_to_cover(other) {
            let mut number = other.number;
            for slot in &self.covered {
                let older = slot.load(Relaxed);
                slot.store(std::mem::replace(&mut number, older), Relaxed);
            }
        }
    }
}

/// Whose accesses an entry is for.
#[derive(Clone, Copy)]
pub enum Key {
    Block,
    Warp(u32),
    Thread(u32),
}

impl Key {
    fn of(self, block: u32) -> u64 {
        let own = match self {
            Self::Block => 0,
            Self::Warp(warp) => 32 + warp,
            Self::Thread(rank) => 1024 + rank,
        };
        u64::from(block) << 11 | u64::from(own)
    }
}

fn above(key: u64, bit: u64) -> u64 {
    key & !(2 * bit - 1)
}

fn branch(prefix: u64, bit: u64, children: [Arc<Node>; 2]) -> Arc<Node> {
    Node::new(prefix, bit, 0, Some(children))
}

fn join(a: &Arc<Node>, b: &Arc<Node>) -> Arc<Node> {
    if b.is_known_to_cover(a) {
        return b.clone();
    }
    if a.is_known_to_cover(b) {
        return a.clone();
    }
    let both = merge(a, b);
    both.note_covered(a);
    both.note_covered(b);
    both
}

/// Where both would do, it takes `b`'s nodes.
fn merge(a: &Arc<Node>, b: &Arc<Node>) -> Arc<Node> {
    #[cfg(test)]
    MERGES.set(MERGES.get() + 1);
    let holds = |outer: &Node, inner: &Node| {
        outer.bit > inner.bit && above(inner.prefix, outer.bit) == outer.prefix
    };
    let is_alike = (a.prefix, a.bit) == (b.prefix, b.bit);
    let (model, children) = match (&a.children, &b.children) {
        (None, None) if is_alike => return if a.time > b.time { a } else { b }.clone(),
        (Some(x), Some(y)) if is_alike => (b, [0, 1].map(|side| join(&x[side], &y[side]))),
        (Some(x), _) if holds(a, b) => {
            let (mut children, side) = (x.clone(), usize::from(b.prefix & a.bit != 0));
            children[side] = join(&x[side], b);
            (a, children)
        }
        (_, Some(y)) if holds(b, a) => {
            let (mut children, side) = (y.clone(), usize::from(a.prefix & b.bit != 0));
            children[side] = join(a, &y[side]);
            (b, children)
        }
        _ => {
            let bit = 1 << (a.prefix ^ b.prefix).ilog2();
            let children = if a.prefix & bit == 0 { [a, b] } else { [b, a] };
            return branch(above(a.prefix, bit), bit, children.map(Arc::clone));
        }
    };
    let has_them = |node: &&Arc<Node>| {
        node.children
            .as_ref()
            .is_some_and(|own| (0..2).all(|it| Arc::ptr_eq(&own[it], &children[it])))
    };
    let same = [b, a].into_iter().find(has_them).cloned();
    same.unwrap_or_else(|| branch(model.prefix, model.bit, children))
}

impl Clock {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn join(&mut self, other: &Self) {
        if let Some(other) = &other.0 {
            self.0 = Some(self.0.as_ref().map_or_else(|| other.clone(), |own| join(own, other)));
        }
    }

    pub fn raise(&mut self, block: u32, key: Key, time: u32) {
        if time > self.get(block, key) {
            self.join(&Self(Some(Node::new(key.of(block), 0, time, None))));
        }
    }

    pub fn get(&self, block: u32, key: Key) -> u32 {
        let (Some(mut node), key) = (self.0.as_deref(), key.of(block)) else { return 0 };
        while let Some(children) = &node.children {
            node = &children[usize::from(key & node.bit != 0)];
        }
        if node.prefix == key { node.time } else { 0 }
    }
}

#[cfg(test)]
thread_local!(static MERGES: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });

#[test]
fn a_grid_barrier_visits_few_nodes_for_each_block() {
    let (mut blocks, mut counter) = (vec![Clock::default(); 1024], Clock::default());
    for time in 1..=4 {
        let before = MERGES.get();
        for (block, known) in (0..).zip(&mut blocks) {
            known.raise(block, Key::Block, time);
            counter.join(known);
            known.join(&counter);
        }
        blocks.iter_mut().for_each(|known| known.join(&counter));
        let each = (MERGES.get() - before) / 1024;
        assert!(each < 64, "{each} for each block");
        assert!(blocks.iter().all(|known| known.get(1023, Key::Block) == time));
    }
}

#[test]
fn a_join_has_the_later_time_of_each_key() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut all = vec![(Clock::default(), [[0; 8]; 8]); 6];
    for _ in 0..2000 {
        let (other, times) = all[random.usize(..6)].clone();
        let (clock, expected) = &mut all[random.usize(..6)];
        let (block, rank, time) = (random.u32(..8), random.u32(..8), random.u32(..1000));
        clock.raise(block, Key::Thread(rank), time);
        expected[block as usize][rank as usize] = time.max(expected[block as usize][rank as usize]);
        if random.u8(..8) == 0 {
            clock.join(&other);
            let pairs = expected.as_flattened_mut().iter_mut().zip(times.as_flattened());
            pairs.for_each(|(own, other)| *own = *other.max(own));
        }
        let found = [0, 1, 2, 3, 4, 5, 6, 7]
            .map(|block| std::array::from_fn(|it| clock.get(block, Key::Thread(it as u32))));
        assert_eq!(found, *expected);
    }
}
