//! Plans an access whose lanes are constant distances apart, as a few accesses of whole vectors.

use std::ops::Range;

/// The lanes that are planned together: one register of words.
const REGISTER: usize = 16;

/// What each lane reads or writes.
#[derive(Clone, Copy)]
pub struct LaneAccess {
    pub element_bytes: i64,
    pub elements: i64,
    pub is_store: bool,
}

impl LaneAccess {
    pub fn bytes(self) -> i64 {
        self.element_bytes * self.elements
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VectorAccess {
    pub lanes: Range<u32>,
    /// The least of their numbers.
    pub start: i64,
    pub layout: Layout,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Each lane follows the one before.
    Run,
    /// All are at one place. For a store, there is one lane.
    Same,
    /// Each is so many elements from the start. For a store, none overlap.
    Span(Vec<u32>),
}

/// No piece has lanes of two segments.
pub fn plan(pattern: &[i64], segments: usize, unit: LaneAccess) -> Vec<VectorAccess> {
    let lanes = pattern.len() / segments;
    (0..segments)
        .flat_map(|segment| cut(pattern, segment * lanes..(segment + 1) * lanes, unit))
        .collect()
}

fn cut(pattern: &[i64], lanes: Range<usize>, unit: LaneAccess) -> Vec<VectorAccess> {
    let numbers = &pattern[lanes.clone()];
    let (start, end) =
        numbers.iter().fold((i64::MAX, i64::MIN), |(low, high), it| (low.min(*it), high.max(*it)));
    let piece =
        |layout| vec![VectorAccess { lanes: lanes.start as u32..lanes.end as u32, start, layout }];
    if start == end && (!unit.is_store || lanes.len() == 1) {
        return piece(Layout::Same);
    } else if numbers.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(unit.bytes())) {
        return piece(Layout::Run);
    }
    let middle = lanes.start + lanes.len() / 2;
    let halves =
        [cut(pattern, lanes.start..middle, unit), cut(pattern, middle..lanes.end, unit)].concat();
    let fits_register = lanes.len() <= REGISTER || lanes.len() as i64 * unit.bytes() <= 64;
    // A span costs about a load and a shuffle for each line, and so does a piece.
    let lines = (end.abs_diff(start) / 64) as usize + (unit.bytes() as usize).div_ceil(64);
    let cost_of_halves = halves.iter().map(|half| match &half.layout {
        Layout::Span(places) => {
            1 + places.iter().max().map_or(0, |it| *it as usize * unit.element_bytes as usize / 64)
        }
        _ => 1,
    });
    let is_worth = if unit.is_store {
        2 * lines <= lanes.len()
    } else {
        lines <= cost_of_halves.sum::<usize>() && 4 * lines <= 3 * lanes.len()
    };
    if !fits_register
        || !is_worth
        || numbers.iter().any(|it| (it - start) % unit.element_bytes != 0)
    {
        return halves;
    }
    let mut sorted = numbers.to_vec();
    sorted.sort_unstable();
    let has_runs = halves.iter().all(|half| half.layout == Layout::Run && half.lanes.len() >= 8);
    if unit.is_store && (has_runs || sorted.windows(2).any(|pair| pair[1] - pair[0] < unit.bytes()))
    {
        return halves;
    }
    piece(Layout::Span(
        numbers.iter().map(|it| ((it - start) / unit.element_bytes) as u32).collect(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layouts(offset: impl Fn(i64) -> i64, elements: i64, is_store: bool) -> Vec<Layout> {
        let (pattern, unit) = (
            Vec::from_iter((0..32).map(offset)),
            LaneAccess { element_bytes: 4, elements, is_store },
        );
        plan(&pattern, 1, unit).into_iter().map(|piece| piece.layout).collect()
    }

    #[test]
    fn rows_are_runs_and_columns_are_single_lanes() {
        assert_eq!(layouts(|lane| 16 * lane, 4, true), [Layout::Run]);
        assert_eq!(
            layouts(|lane| lane / 16 * 4096 + lane % 16 * 4, 1, false),
            [Layout::Run, Layout::Run]
        );
        assert_eq!(layouts(|lane| 4096 * lane, 1, false), vec![Layout::Same; 32]);
    }

    #[test]
    fn a_small_stride_is_a_span() {
        let span = Layout::Span((0..16).map(|lane| 3 * lane).collect());
        assert_eq!(layouts(|lane| 12 * lane, 1, true), [span.clone(), span]);
    }

    #[test]
    fn lanes_that_overlap_are_loaded_together_and_stored_apart() {
        assert_eq!(layouts(|lane| lane / 2 * 4, 1, false).len(), 2);
        assert!(layouts(|lane| lane / 2 * 4, 1, true).iter().all(|it| *it == Layout::Same));
    }
}
