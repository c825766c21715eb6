use super::*;
use crate::state::{HEADER_WORDS, SLOT_WORDS};

const RECORD_WORDS: usize = field::SCALARS + 2;
const BUFFERS: usize = HEADER_WORDS + 64 * RECORD_WORDS;

/// What a fragment waits for, its warp, its lanes, and a number: the members of an exchange, the
/// threads of a barrier that counts, or else its one scalar.
type Stopped = (Wait, u32, u32, u32);

/// Gives the first three of each fragment that is left.
fn advance(fragments: &[Stopped]) -> Result<Vec<(Wait, u32, u32)>> {
    let (records, buffers, scalars_at_stops) = (HEADER_WORDS, BUFFERS, vec![(0, 0..=0)]);
    let plan = Plan {
        records,
        record_words: RECORD_WORDS,
        buffers,
        buffer_words: SLOT_WORDS,
        scalars_at_stops,
        ..Plan::default()
    };
    assert_eq!(Plan::read(&plan.table()), plan);
    let mut state = vec![0; BUFFERS + 8 * SLOT_WORDS];
    state[RECORD_COUNT] = fragments.len() as u32;
    for (index, &(wait, warp, mask, number)) in fragments.iter().enumerate() {
        let record = &mut state[records + index * RECORD_WORDS..];
        [record[field::WAIT], record[field::GROUP], record[field::MASK]] =
            [wait as u32, warp, mask];
        record[if wait == Wait::Barrier { field::SCALARS } else { field::COUNT }] = number;
        lanes(mask.into())
            .for_each(|lane| state[buffers + 2 * (warp as usize * SLOT_WORDS + lane)] = number);
    }
    plan.advance(&mut state)?;
    let left = state[records..].chunks(RECORD_WORDS).take(state[RECORD_COUNT] as usize);
    Ok(left
        .map(|it| (Wait::ALL[it[field::WAIT] as usize], it[field::GROUP], it[field::MASK]))
        .collect())
}

#[test]
fn fragments_join_only_if_their_scalars_agree() {
    let with =
        |scalar| advance(&[(Wait::Barrier, 0, 0x0f, 7), (Wait::Barrier, 0, 0xf0, scalar)]).unwrap();
    assert_eq!(with(7), [(Wait::Nothing, 0, 0xff)]);
    assert_eq!(with(8), [(Wait::Nothing, 0, 0x0f), (Wait::Nothing, 0, 0xf0)]);
}

#[test]
fn an_exchange_waits_for_members_that_have_not_exited() {
    let beside =
        |other| advance(&[(Wait::Exchange, 0, 0x0f, 0xff), (other, 0, 0xf0, 0xff)]).unwrap();
    assert_eq!(beside(Wait::Poll), [(Wait::Nothing, 0, 0xf0), (Wait::Exchange, 0, 0x0f)]);
    assert_eq!(beside(Wait::Done), [(Wait::Nothing, 0, 0x0f)]);
    assert_eq!(beside(Wait::Exchange), [(Wait::Nothing, 0, 0xff)]);
}

#[test]
fn a_barrier_counts_whole_warps() {
    let waiting = (Wait::Counted, 0, u32::MAX, 64);
    let beside = |other| {
        advance(&[waiting, (Wait::Arrive, 1, 0x0f, 64), (other, 1, 0xf0, 64)]).unwrap()[0].0
    };
    assert_eq!([beside(Wait::Arrive), beside(Wait::Poll)], [Wait::Nothing, Wait::Counted]);
}

#[test]
fn threads_that_wait_for_each_other_are_named() {
    let error =
        advance(&[(Wait::Exchange, 2, 0x0f, 0xff), (Wait::Barrier, 2, 0xf0, 0)]).unwrap_err();
    assert_eq!(
        error.message(),
        "the threads wait for ever: lanes 0x0000000f of warp 2 wait in a warp operation, and lanes \
         0x000000f0 of warp 2 wait at a barrier of the whole block"
    );
}
