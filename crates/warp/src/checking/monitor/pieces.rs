//! Cuts the lanes of an access into pieces whose addresses rise evenly, and those into lines.

use super::line::{LINE_BYTES, Who};
use super::probe::{lanes, lanes_where};

/// Lanes whose addresses lie in one object, each at a multiple of the access's size.
pub struct Group {
    pub base: u64,
    pub offsets: [u32; 32],
    pub lanes: u32,
    pub size: u32,
}

/// Lanes whose addresses are `start + lane * stride`.
#[derive(Clone, Copy)]
pub struct Piece {
    pub lanes: u32,
    start: u64,
    pub stride: u32,
    size: u32,
}

impl Group {
    #[inline(always)]
    pub fn address(&self, lane: u32) -> u64 {
        self.base + u64::from(self.offsets[lane as usize % 32])
    }

    #[inline(always)]
    pub fn each_piece(&self, mut each: impl FnMut(Piece)) {
        let mut rest = self.lanes;
        while rest != 0 {
            let (first, others) = (rest.trailing_zeros(), rest & (rest - 1));
            let (mut lanes, mut stride, own) = (1 << first, 0, self.offsets[first as usize]);
            if others != 0 {
                let second = others.trailing_zeros();
                let (gap, step) = (second - first, self.offsets[second as usize].wrapping_sub(own));
                let each = if gap == 1 { step } else { step / gap };
                if each <= LINE_BYTES / 2 && each * gap == step && each & (self.size - 1) == 0 {
                    let start = own.wrapping_sub(first * each);
                    lanes = rest
                        & lanes_where(|it| {
                            self.offsets[it] == start.wrapping_add(it as u32 * each)
                        });
                    stride = each;
                }
            }
            let start = self.address(first).wrapping_sub((first * stride).into());
            each(Piece { lanes, start, stride, size: self.size });
            rest &= !lanes;
        }
    }
}

impl Piece {
    #[inline(always)]
    fn address(self, lane: u32) -> u64 {
        self.start.wrapping_add((lane * self.stride).into())
    }

    /// The start and the size of its bytes, if they adjoin.
    #[inline(always)]
    fn whole(self) -> Option<(u64, u32)> {
        let (first, count) = (self.lanes.trailing_zeros(), self.lanes.count_ones());
        let is_run = self.stride == self.size && first + count + self.lanes.leading_zeros() == 32;
        let count = if self.stride == 0 { Some(1) } else { is_run.then_some(count) };
        count.map(|count| (self.address(first), count * self.size))
    }

    /// Gives the start and the size of each run of its bytes.
    #[inline(always)]
    pub fn each_span(self, mut each: impl FnMut(u64, u32)) {
        match self.whole() {
            Some((start, bytes)) => each(start, bytes),
            None => lanes(self.lanes).for_each(|lane| each(self.address(lane), self.size)),
        }
    }

    /// Gives the start of each line that it touches, the bytes there, and the lanes that have them.
    #[inline(always)]
    pub fn each_line(self, mut each: impl FnMut(u64, u128, Who)) {
        let ones = |from: u64, count: u64| u128::MAX >> (128 - count) << from;
        let (mut rest, whole, step) = (self.lanes, self.whole(), u64::from(LINE_BYTES));
        let (mut at, end) =
            whole.map_or((0, 0), |(start, bytes)| (start, start + u64::from(bytes)));
        while if whole.is_some() { at < end } else { rest != 0 } {
            let (line, mut bytes);
            if whole.is_some() {
                line = at & !(step - 1);
                bytes = ones(at - line, end.min(line + step) - at);
                at = line + step;
            } else {
                (line, bytes) = (self.address(rest.trailing_zeros()) & !(step - 1), 0);
                while rest != 0 && self.address(rest.trailing_zeros()) < line + step {
                    bytes |= ones(self.address(rest.trailing_zeros()) - line, self.size.into());
                    rest &= rest - 1;
                }
            }
            let who = match self.stride {
                0 => Who::Lanes(self.lanes),
                stride => Who::Spread {
                    shift: line.wrapping_sub(self.start) as i16,
                    stride: stride as u16,
                },
            };
            each(line, bytes, who);
        }
    }
}
