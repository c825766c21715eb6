//! Whether any of many regions that is written overlaps another.
//!
//! The columns of a matrix all span the same addresses, so comparing the regions whose spans meet
//! would compare every pair. Their places within a row tell them apart at once. So the regions are
//! divided, by address or by place within some pitch, until neither divides them further.

use std::ops::Range;

use offhand_core::layout::Region;
use offhand_core::refuse;

use crate::Result;

/// A region, and whether it is written.
type Access = (Region, bool);

/// So few are quicker to compare than to divide.
const FEW: usize = 8;

pub(super) fn check_independent(mut all: Vec<Access>) -> Result<()> {
    let mut groups = vec![&mut all[..]];
    while let Some(group) = groups.pop() {
        if !group.iter().any(|(_, is_written)| *is_written) {
            continue;
        }
        let strided = group.iter().map(|(region, _)| &region.steps).max_by_key(|steps| steps.len());
        let pitches = strided.into_iter().flatten().map(|step| step.pitch_bytes);
        let moduli: Vec<_> = [usize::MAX].into_iter().chain(pitches).collect();
        let may_divide = group.len() > FEW && moduli.len() > 1;
        match moduli.into_iter().filter(|_| may_divide).find_map(|modulus| cuts(group, modulus)) {
            None => compare(group)?,
            Some(cuts) => {
                let mut rest = group;
                for cut in cuts.into_iter().rev() {
                    let part;
                    (rest, part) = rest.split_at_mut(cut);
                    groups.push(part);
                }
                groups.push(rest);
            }
        }
    }
    Ok(())
}

/// A range that holds the distance from `origin` of each of its bytes, modulo `modulus`.
fn shadow(region: &Region, origin: usize, modulus: usize) -> Range<usize> {
    let whole_turns = region.steps.iter().filter(|step| step.pitch_bytes.is_multiple_of(modulus));
    let skipped: usize = whole_turns.map(|step| (step.count - 1) * step.pitch_bytes).sum();
    let start = (region.span.start - origin) % modulus;
    let end = start + (region.span.len() - skipped);
    if end <= modulus { start..end } else { 0..modulus }
}

/// Sorts the group by its shadows, and returns the places where one misses all those before it.
fn cuts(group: &mut [Access], modulus: usize) -> Option<Vec<usize>> {
    let origin = group.iter().map(|(region, _)| region.span.start).min()?;
    group.sort_by_cached_key(|(region, _)| shadow(region, origin, modulus).start);
    let (mut cuts, mut end) = (Vec::new(), 0);
    for (index, (region, _)) in group.iter().enumerate() {
        let shadow = shadow(region, origin, modulus);
        cuts.extend((index > 0 && shadow.start >= end).then_some(index));
        end = end.max(shadow.end);
    }
    (!cuts.is_empty()).then_some(cuts)
}

/// Compares the regions whose spans meet.
fn compare(group: &mut [Access]) -> Result<()> {
    group.sort_unstable_by_key(|(region, _)| region.span.start);
    let mut open: [Vec<&Region>; 2] = Default::default();
    for (region, is_written) in &*group {
        for earlier in &mut open[usize::from(!is_written)..] {
            earlier.retain(|earlier| earlier.span.end > region.span.start);
            if let Some(earlier) = earlier.iter().find(|earlier| earlier.overlaps(region)) {
                let (a, b) = (earlier.span.start, region.span.start);
                refuse!(
                    Overlap,
                    Figures::Addresses { first: a, second: b },
                    "the views at {a:#x} and {b:#x} overlap, and one is a destination"
                );
            }
        }
        open[usize::from(*is_written)].push(region);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Comparing every pair of these would take minutes.
    #[test]
    fn columns_and_tiles_are_told_apart_without_comparing_pairs() {
        const SIDE: usize = 200_000;
        let column = |at: usize| (Region::new(4 * at, 4, &[3], &[4 * SIDE]), at.is_multiple_of(2));
        let tile = |at: usize| {
            let address = at / (SIDE / 4) * 8 * SIDE + at % (SIDE / 4) * 16;
            (Region::new(address, 4, &[2, 4], &[4 * SIDE, 4]), true)
        };
        for access in [&column as &dyn Fn(usize) -> Access, &tile] {
            assert!(check_independent((0..SIDE).map(access).collect()).is_ok());
            assert!(check_independent((0..SIDE).chain([1000]).map(access).collect()).is_err());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1000, rng_seed: RngSeed::Fixed(1), ..Default::default()
        })]

        #[test]
        fn it_agrees_with_comparing_every_pair(
            boxes in prop::collection::vec(
                (0..3000usize, [1..4usize, 1..4, 1..3], prop::sample::select(&[50, 50, 50, 51]), any::<bool>()),
                0..30,
            ),
        ) {
            let access = |(address, shape, pitch, is_written): (_, [usize; 3], _, _)| {
                (Region::new(address, 1, &shape, &[500, pitch, 1]), is_written)
            };
            let all: Vec<_> = boxes.into_iter().map(access).collect();
            let clashes = |(a, b): (usize, usize)| (all[a].1 || all[b].1) && all[a].0.overlaps(&all[b].0);
            let any = (0..all.len()).flat_map(|a| (0..a).map(move |b| (a, b))).any(clashes);
            prop_assert_eq!(check_independent(all.clone()).is_err(), any);
        }
    }
}
