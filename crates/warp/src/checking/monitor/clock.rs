//! Vector clocks that share what they have in common.
//!
//! A lock that every thread of a grid takes has a clock with an entry for each. So a clock is a
//! Patricia tree that is never changed in place, and a join visits only the nodes that differ.

use std::sync::Arc;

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
    Arc::new(Node { prefix, bit, time: 0, children: Some(children) })
}

/// Where both would do, it takes `b`'s nodes.
fn join(a: &Arc<Node>, b: &Arc<Node>) -> Arc<Node> {
    let holds = |outer: &Node, inner: &Node| {
        outer.bit > inner.bit && above(inner.prefix, outer.bit) == outer.prefix
    };
    let is_alike = (a.prefix, a.bit) == (b.prefix, b.bit);
    let (model, children) = match (&a.children, &b.children) {
        _ if Arc::ptr_eq(a, b) => return b.clone(),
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
            let leaf = Node { prefix: key.of(block), bit: 0, time, children: None };
            self.join(&Self(Some(leaf.into())));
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
