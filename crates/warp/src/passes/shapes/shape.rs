//! A value's lanes, as scalars and constants.

use crate::ir::Binary::*;
use crate::ir::*;
use crate::passes::editor::Editor;

/// Scalar work is done for each segment, so there are few, and none is tiny.
const MOST_SEGMENTS: usize = 8;
const FEWEST_LANES: usize = 4;

/// If the guard holds, every lane, running or not, has its segment's base plus its number in the
/// pattern, wrapped to the type.
#[derive(Clone, Debug)]
pub struct Shape {
    pub kind: Type,
    pub bases: Values,
    pub pattern: Pattern,
    pub guard: Option<Value>,
}

impl Shape {
    /// Moves what is constant in the bases to the pattern, and joins segments that have one base.
    pub fn new(
        e: &mut Editor<'_>,
        bases: &[Value],
        mut pattern: Vec<i64>,
        guard: Option<Value>,
    ) -> Self {
        let (kind, lanes) = (e.type_of(bases[0]), pattern.len() / bases.len());
        let mut bases = Values::from(bases);
        for (base, numbers) in bases.iter_mut().zip(pattern.chunks_mut(lanes)) {
            let (rest, constant) = match e.definition(*base) {
                Some((Op::Const(bits), _)) => (e.constant(kind, 0), bits),
                Some((Op::Binary(Add), args)) => {
                    e.bits(args[1]).map_or((*base, 0), |bits| (args[0], bits))
                }
                _ => (*base, 0),
            };
            *base = rest;
            numbers
                .iter_mut()
                .for_each(|it| *it = kind.signed((*it as u64).wrapping_add(constant)));
        }
        while bases.len() > 1 && bases.chunks(2).all(|pair| pair[0] == pair[1]) {
            bases = bases.iter().copied().step_by(2).collect();
        }
        Self {
            kind,
            bases,
            pattern: pattern.into(),
            guard: guard.filter(|it| e.bits(*it) != Some(1)),
        }
    }

    /// The base of a lane.
    pub fn base(&self, lane: usize) -> Value {
        self.bases[lane * self.bases.len() / self.pattern.len()]
    }

    /// The value of a lane.
    pub fn at(&self, e: &mut Editor<'_>, lane: usize) -> Value {
        e.binary_with(Add, self.base(lane), self.pattern[lane] as u64)
    }

    /// The first lane of each of so many segments.
    pub fn starts(&self, segments: usize) -> impl Iterator<Item = usize> + use<> {
        (0..self.pattern.len()).step_by(self.pattern.len() / segments)
    }

    /// Whether the lanes of each of so many segments have one value.
    pub fn is_flat(&self, segments: usize) -> bool {
        let mut each = self.pattern.chunks(self.pattern.len() / segments);
        segments >= self.bases.len()
            && each.all(|numbers| numbers.iter().all(|it| *it == numbers[0]))
    }

    /// The fewest segments in which it is flat.
    pub fn flat_segments(&self) -> Option<usize> {
        let most = (self.pattern.len() / FEWEST_LANES).clamp(1, MOST_SEGMENTS);
        (0..=most.ilog2()).map(|power| 1 << power).find(|segments| self.is_flat(*segments))
    }

    /// Whether the pattern is all that there is.
    pub fn is_constant(&self, e: &Editor<'_>) -> bool {
        self.bases.iter().all(|base| e.bits(*base) == Some(0))
    }

    /// The constant that every lane has.
    pub fn bits(&self, e: &Editor<'_>) -> Option<u64> {
        (self.is_constant(e) && self.is_flat(1)).then(|| self.kind.unsigned(self.pattern[0] as u64))
    }

    /// How many of the lowest bits are 0 in every base.
    pub fn zeros(&self, e: &Editor<'_>) -> u32 {
        self.bases.iter().map(|base| e.zeros(*base)).min().unwrap_or(0)
    }

    /// The bits in which the numbers of a segment differ.
    pub fn lane_bits(&self) -> u64 {
        let segments = self.pattern.chunks(self.pattern.len() / self.bases.len());
        let differences = segments.flat_map(|numbers| numbers.iter().map(|it| it ^ numbers[0]));
        self.kind.unsigned(differences.fold(0, |all, it| all | it) as u64)
    }

    /// For each of so many segments, its lanes with the least and the greatest number, and how far
    /// apart those are. That is less than a quarter of the type's range.
    pub fn ends(&self, segments: usize) -> Option<Vec<(usize, usize, u64)>> {
        let of = |start: usize| {
            let lanes = start..start + self.pattern.len() / segments;
            let number = |lane: &usize| self.pattern[*lane];
            let (low, high) = (lanes.clone().min_by_key(number)?, lanes.max_by_key(number)?);
            let span = self.pattern[high].abs_diff(self.pattern[low]);
            (span < self.kind.unsigned(u64::MAX) / 4).then_some((low, high, span))
        };
        self.starts(segments).map(of).collect()
    }
}
