//! 2-D and 3-D copies on the CPU, beside PoCL and ndarray. All work on the same memory.
#![allow(unsafe_code)]

use std::cell::RefCell;

use anyhow::{Result, ensure};
use offhand::{Buffer, MemoryKind};

use super::bandwidth::{cores, shared, split};
use super::pattern;
use crate::peers::ndarray;
use crate::race::{Outcome, Race};
use crate::suite::{Bench, Suite};

const IN_CACHE_BYTES: usize = 128 << 10;
const LARGE_BYTES: usize = 32 << 20;

/// A box of `[planes, rows, bytes]` at the corner of two arrays.
#[derive(Clone, Copy)]
pub struct Boxed {
    pub shape: [usize; 3],
    pub source: [usize; 3],
    pub to: [usize; 3],
}

impl Boxed {
    /// From an array of this shape to a packed one.
    pub fn gather(shape: [usize; 3], array: [usize; 3]) -> Self {
        Self { shape, source: array, to: shape }
    }

    /// A gather of about `bytes` in rows of this width and pitch. Planes have a row between them.
    pub fn rows(bytes: usize, planes: usize, row: usize, pitch: usize) -> Self {
        let rows = (bytes / row / planes).max(1);
        Self::gather([planes, rows, row], [planes, rows + usize::from(planes > 1), pitch])
    }

    pub fn reversed(self) -> Self {
        Self { source: self.to, to: self.source, ..self }
    }

    /// With fewer planes and rows in a quick run.
    pub fn sized(self, bench: &Bench) -> Self {
        let cut = |[planes, rows, bytes]: [usize; 3]| [planes.min(3), rows.min(19), bytes];
        match bench.quick {
            true => Self { shape: cut(self.shape), source: cut(self.source), to: cut(self.to) },
            false => self,
        }
    }

    pub fn ranges(self) -> [std::ops::Range<usize>; 3] {
        self.shape.map(|extent| 0..extent)
    }

    /// What copying from `source` makes of a zeroed destination.
    pub fn expected(self, source: &[u8]) -> Vec<u8> {
        let mut to = vec![0; self.to.iter().product()];
        let [planes, rows, bytes] = self.shape;
        for plane in 0..planes {
            for row in 0..rows {
                let start = |array: [usize; 3]| (plane * array[1] + row) * array[2];
                to[start(self.to)..][..bytes]
                    .copy_from_slice(&source[start(self.source)..][..bytes]);
            }
        }
        to
    }

    /// The bytes of the cache lines that it touches, on both sides together.
    fn traffic_bytes(self) -> usize {
        let [planes, rows, bytes] = self.shape;
        let each = |array: [usize; 3]| array[2].min(bytes.next_multiple_of(64));
        planes * rows * (each(self.source) + each(self.to))
    }

    pub fn label(self) -> String {
        let [planes, rows, bytes] = self.shape;
        let planes = if planes == 1 { String::new() } else { format!("{planes} x ") };
        format!("{planes}{rows} x {bytes} B, pitch {} to {}", self.source[2], self.to[2])
    }
}

pub fn register(suite: &mut Suite) {
    for row in [1, 2, 3, 4] {
        both_ways(suite, "cached", 3.0, Boxed::rows(IN_CACHE_BYTES, 1, row, 2 * row));
    }
    for row in [8, 12, 16] {
        at_limit(suite, "cache", Boxed::rows(IN_CACHE_BYTES, 1, row, 2 * row));
    }
    at_limit(suite, "cache", Boxed::rows(IN_CACHE_BYTES / 8, 1, 4, 64));
    let (row, gap) = (suite.draw(1, 16), suite.draw(1, 16));
    both_ways(suite, "cached/drawn", 3.0, Boxed::rows(IN_CACHE_BYTES / 4, 1, row, row + gap));

    both_ways(suite, "large", 0.9, Boxed::rows(LARGE_BYTES, 1, 1, 2));
    let large = [(4, 8), (4, 16), (16, 32), (64, 256), (256, 320), (4096, 8192), (65536, 65600)];
    for (row, pitch) in large {
        at_limit(suite, "memory", Boxed::rows(LARGE_BYTES, 1, row, pitch));
    }
    for (planes, row, pitch) in [(256, 8, 24), (128, 512, 1024)] {
        at_limit(suite, "memory", Boxed::rows(LARGE_BYTES, planes, row, pitch));
    }
    for (planes, least, most) in [(1, 1, 256), (suite.draw(2, 64), 256, 64 << 10)] {
        let row = suite.draw(least, most) | 1;
        let pitch = row + suite.draw(1, 2 * row);
        both_ways(suite, "large/drawn", 0.9, Boxed::rows(LARGE_BYTES, planes, row, pitch));
    }

    for (face, shape) in [("z", [1, 256, 1024]), ("y", [256, 1, 1024]), ("x", [256, 256, 4])] {
        both_ways(suite, &format!("face/{face}"), 0.9, Boxed::gather(shape, [256, 256, 1024]));
    }
    for (bytes, row) in [(256, 16), (IN_CACHE_BYTES, 64), (IN_CACHE_BYTES, 4096)] {
        both_ways(suite, "other", 0.9, Boxed::rows(bytes, 1, row, 2 * row));
    }
    for _ in 0..8 {
        let (bytes, row) = (suite.draw(1 << 10, LARGE_BYTES), suite.draw(1, 8 << 10));
        let planes = if suite.random.bool() { 1 } else { suite.draw(2, 64) };
        let mut array = || Boxed::rows(bytes, planes, row, row + suite.draw(1, 2 * row));
        let (from, to) = (array(), array());
        add(suite, "other/drawn", 0.9, Boxed { to: to.source, ..from });
    }
}

fn both_ways(suite: &mut Suite, group: &str, target: f64, gather: Boxed) {
    add(suite, &format!("{group}/gather"), target, gather);
    add(suite, &format!("{group}/scatter"), target, gather.reversed());
}

/// For a copy that only the speed of the cache or of memory holds back.
fn at_limit(suite: &mut Suite, limit: &str, gather: Boxed) {
    for (way, boxed) in [("gather", gather), ("scatter", gather.reversed())] {
        let name = format!("limit/{limit}/{way} {}", boxed.label());
        suite.case(name, 0.9, move |bench| copy(bench, boxed.sized(bench), Beside::Limit));
    }
}

enum Beside {
    Peers,
    /// A `memcpy` that touches as many cache lines, on every core if they leave the cache.
    Limit,
}

fn add(suite: &mut Suite, group: &str, target: f64, boxed: Boxed) {
    let name = format!("strided/{group} {}", boxed.label());
    suite.case(name, target, move |bench| copy(bench, boxed.sized(bench), Beside::Peers));
}

fn copy(bench: &Bench, boxed: Boxed, beside: Beside) -> Result<Outcome> {
    let stream = bench.host.stream()?;
    let array = |shape| stream.zeros_in::<u8, 3>(MemoryKind::Pinned, shape);
    let (mut source, mut to): (Buffer<u8, 3>, _) = (array(boxed.source)?, array(boxed.to)?);
    let (source_bytes, to_bytes, data) = (source.len(), to.len(), pattern(source.len()));
    bench.host.copy(&data, source.view_mut().reshape(source_bytes)?)?;
    stream.synchronize()?;
    let expected = boxed.expected(&data);

    let pitches = |[_, rows, bytes]: [usize; 3]| [rows * bytes, bytes];
    let (from, into) =
        ((source.as_ptr(), pitches(boxed.source)), (to.as_mut_ptr(), pitches(boxed.to)));
    let to = RefCell::new(to);
    let ours = || {
        let (mut to, ranges) = (to.borrow_mut(), boxed.ranges());
        Ok(bench.host.copy(source.slice(ranges.clone())?, to.slice_mut(ranges)?)?)
    };
    let check = || {
        let mut to = to.borrow_mut();
        let mut flat = to.view_mut().reshape(to_bytes)?;
        ensure!(flat.read()? == expected, "the copy is wrong");
        flat.write()?.fill(0);
        Ok(())
    };
    if let Beside::Limit = beside {
        ours().and_then(|()| check())?;
        let bytes = boxed.traffic_bytes() / 2;
        let threads = if bytes < LARGE_BYTES / 8 { 1 } else { cores(bench) };
        let (from, into) = (shared(bench, bytes)?.into_inner(), shared(bench, bytes)?);
        let data = from.read()?;
        let part = |at: usize, part: &mut [u8]| part.copy_from_slice(&data[at..][..part.len()]);
        let memcpy = || Ok(into.borrow_mut().write().map(|all| split(all, threads, part))?);
        return Race::new(bench, ours).peer(format!("memcpy x{threads}"), memcpy).run();
    }
    let mut race = Race::new(bench, ours).pocl(|pocl| {
        // SAFETY: the arrays outlive the race, whose contenders take turns and finish their work.
        let (a, b) = unsafe { (pocl.wrap(from.0, source_bytes)?, pocl.wrap(into.0, to_bytes)?) };
        Ok(move || {
            pocl.copy_box((&a, from.1), (&b, into.1), boxed.shape).and_then(|()| pocl.finish())
        })
    })?;
    // Long rows may go faster as plain bytes than as wide elements.
    for widest in [64, 1].into_iter().take(if boxed.shape[2] > 64 { 2 } else { 1 }) {
        // SAFETY: as above.
        race = race.peer("ndarray", unsafe { ndarray::assign(from, into, boxed.shape, widest) });
    }
    race.run_checked(check)
}
