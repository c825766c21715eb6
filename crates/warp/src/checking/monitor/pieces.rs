//! Cuts the lanes of an access into pieces whose addresses rise evenly, and those into lines.

use std::ops::Range;

use super::line::{LINE_BYTES, Who};
use super::probe::lanes;

/// Lanes whose addresses are `start + lane * stride`.
#[derive(Clone, Copy)]
pub struct Piece {
    pub lanes: u32,
    start: u64,
    pub stride: u32,
    pub size: u32,
}

impl Piece {
    /// Lanes that have one address.
    #[inline(always)]
    pub fn at(address: u64, lanes: u32, size: u32) -> Self {
        Self { lanes, start: address, stride: 0, size }
    }

    /// Lanes whose elements lie side by side, from where lane 0's would.
    #[inline(always)]
    pub fn dense(start: u64, lanes: u32, size: u32) -> Self {
        Self { lanes, start, stride: size, size }
    }

    /// The first of some lanes, and those that go on as it and the second do, by a multiple of
    /// `alignment`. `matching` gives the lanes that have the addresses of a start and a stride.
    #[inline(always)]
    pub fn first_of(
        some: u32,
        [size, alignment]: [u32; 2],
        address: impl Fn(u32) -> u64,
        matching: impl Fn(u64, u32) -> u32,
    ) -> Self {
        let (first, others) = (some.trailing_zeros(), some & (some - 1));
        let own = address(first);
        if others != 0 {
            let gap = others.trailing_zeros() - first;
            let step = address(first + gap).wrapping_sub(own);
            let stride = if gap == 1 { step as u32 } else { step as u32 / gap };
            if stride <= LINE_BYTES / 2
                && u64::from(stride * gap) == step
                && stride & (alignment - 1) == 0
            {
                let start = own.wrapping_sub((first * stride).into());
                return Self { lanes: some & matching(start, stride), start, stride, size };
            }
        }
        Self::at(own, 1 << first, size)
    }

    /// Those of its lanes that are in a mask.
    pub fn only(self, lanes: u32) -> Self {
        Self { lanes: self.lanes & lanes, ..self }
    }

    /// The same piece, with addresses counted from another place.
    #[inline(always)]
    pub fn from(self, base: u64) -> Self {
        Self { start: self.start.wrapping_sub(base), ..self }
    }

    #[inline(always)]
    pub fn address(self, lane: u32) -> u64 {
        self.start.wrapping_add((lane * self.stride).into())
    }

    /// The addresses of its first lane and of its last.
    #[inline(always)]
    pub fn ends(self) -> [u64; 2] {
        [self.lanes.trailing_zeros(), 31 - self.lanes.leading_zeros()]
            .map(|lane| self.address(lane))
    }

    /// The start and the size of each run of its bytes.
    #[inline(always)]
    pub fn spans(self) -> Spans {
        Spans(self)
    }

    #[inline(always)]
    pub fn lines(self) -> Lines {
        Lines { piece: self, spans: self.spans(), at: 0, end: 0 }
    }
}

/// What is left of a piece.
pub struct Spans(Piece);

impl Iterator for Spans {
    type Item = (u64, u32);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let Piece { lanes: rest, stride, size, .. } = self.0;
        let first = lanes(rest).next()?;
        let count = if stride == size { (rest >> first).trailing_ones() } else { 1 };
        self.0.lanes = if stride == 0 { 0 } else { rest & u32::MAX.unbounded_shl(first + count) };
        Some((self.0.address(first), count * size))
    }
}

/// The start of each line that a piece touches, the bytes there, and the lanes that have them.
pub struct Lines {
    piece: Piece,
    spans: Spans,
    /// What is left of the latest span.
    at: u64,
    end: u64,
}

impl Lines {
    /// Goes on to the next span if this one is used up, and says whether there are bytes left.
    #[inline(always)]
    fn refill(&mut self) -> bool {
        if self.at == self.end
            && let Some((start, bytes)) = self.spans.next()
        {
            (self.at, self.end) = (start, start + u64::from(bytes));
        }
        self.at < self.end
    }
}

impl Iterator for Lines {
    type Item = (u64, u128, Who);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let step = u64::from(LINE_BYTES);
        let (line, mut bytes) = (self.refill().then_some(self.at & !(step - 1))?, 0);
        while self.refill() && self.at < line + step {
            let end = self.end.min(line + step);
            bytes |= mask_of((self.at - line) as u32..(end - line) as u32);
            self.at = end;
        }
        let Piece { lanes, start, stride, .. } = self.piece;
        let shift = line.wrapping_sub(start) as i16;
        Some((
            line,
            bytes,
            if stride == 0 {
                Who::Lanes(lanes)
            } else {
                Who::Spread { shift, stride: stride as u16 }
            },
        ))
    }
}

/// The mask of some bytes of a line.
#[inline(always)]
pub fn mask_of(bytes: Range<u32>) -> u128 {
    BEFORE[bytes.end as usize] ^ BEFORE[bytes.start as usize]
}

/// The mask of the bytes before each of a line, and before its end.
static BEFORE: [u128; LINE_BYTES as usize + 1] = {
    let (mut all, mut byte) = ([0; _], 0);
    while byte < LINE_BYTES as usize {
        all[byte + 1] = all[byte] << 1 | 1;
        byte += 1;
    }
    all
};
