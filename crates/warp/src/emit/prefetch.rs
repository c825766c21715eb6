//! Asks early for memory that a processor's own prefetcher would miss, since a block jumps to it.
//!
//! The distance is a guess at what such kernels mostly do. A wrong one costs a little time.

use super::Emitter;
use super::pieces::LaneAccess;
use super::writer::{Term, number};
use crate::analysis::Flow;
use crate::ir::{Function, Input, Op};
use crate::passes::Groups;

/// LLVM's localities.
const FIRST_CACHE: i64 = 3;
const SECOND_CACHE: i64 = 2;
const LINE_BYTES: i64 = 64;
const CACHED_BYTES: i64 = 512 << 10;
/// A processor follows rows that are longer.
const MOST_ROW_BYTES: i64 = 128;

/// What the loads in a block of the IR will want next.
#[derive(Clone, Copy)]
pub enum Ahead {
    Unknown,
    /// The next turn of a loop that strides the grid, whose blocks have so many threads.
    Turn(u32),
    /// The tiles beside this one, whose rows have so many threads.
    Tiles(u32),
}

/// `is_in_tiles` says that a block's groups run one straight after another.
pub fn plan(function: &Function, flow: &Flow, groups: Groups, is_in_tiles: bool) -> Vec<Ahead> {
    let steps = |latch| function[latch].insts.last().is_some_and(|it| it.op == Op::Step);
    let of = |block| match (groups.block, flow.innermost(block)) {
        (Some([x, 1, 1]), Some(each)) if steps(each.latch) => Ahead::Turn(x),
        (Some([x, y, _]), None) if y > 1 && is_in_tiles => Ahead::Tiles(x),
        _ => Ahead::Unknown,
    };
    function.block_ids().map(of).collect()
}

impl Emitter<'_> {
    /// For a load of so many lanes, one after another, from global memory.
    pub(super) fn prefetch(&mut self, address: &Term, lanes: usize, unit: LaneAccess) {
        let bytes = |threads: u32| i64::from(threads) * unit.bytes();
        let done = self.w.label();
        let (distance, locality) = match self.ahead[self.block.index()] {
            Ahead::Turn(threads) => {
                let blocks = self.input(Input::GridSize(0));
                let blocks = self.w.resize(&blocks, 64, false);
                let stride = self.w.with("mul", &blocks, bytes(threads));
                // Many such loops end after a turn or two, or stay in the cache.
                let rounds = self.w.get(&self.frame.rounds);
                let further = self.w.with("sub", &rounds, 1);
                let crossed = self.w.binary("mul", &further, &stride);
                let is_long = self.w.with("icmp sgt", &crossed, CACHED_BYTES);
                self.w.unless(&is_long, &done);
                (stride, FIRST_CACHE)
            }
            Ahead::Tiles(row) if bytes(row) <= MOST_ROW_BYTES => {
                (number(64, 2 * MOST_ROW_BYTES), SECOND_CACHE)
            }
            _ => return,
        };
        let start = self.w.offset(address, &distance);
        for offset in (0..bytes(lanes as u32)).step_by(LINE_BYTES as usize) {
            let line = self.w.offset_by(&start, offset as usize);
            let [reading, locality, data] = [0, locality, 1].map(|it| number(32, it));
            self.w.import(None, "llvm.prefetch.p0i8", &[&line, &reading, &locality, &data], "");
        }
        self.w.fall_into(&done);
    }
}
