//! Settles the waits that compiled code leaves to its caller: those of split groups, of barriers
//! that count, and of loops that poll.

use offhand_core::{Result, refuse};

use crate::passes::WARP;
use crate::state::{ARRIVALS, BARRIERS, IS_IRREGULAR, Plan, RECORD_COUNT, Wait, field};

/// What a stalled block can do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Some of its threads were released. Resume it.
    Released,
    /// Some of its threads are in loops that poll memory. Resume it too, but let other blocks run as
    /// well, and start more: it may be waiting for one of them.
    Polling,
}

/// A copy of a fragment's record.
#[derive(Clone)]
struct Fragment(smallvec::SmallVec<[u32; 32]>);

impl Fragment {
    fn wait(&self) -> Wait {
        Wait::ALL[self.0[field::WAIT] as usize]
    }

    fn release(&mut self) {
        self.0[field::WAIT] = Wait::Nothing as u32;
    }

    fn group(&self) -> usize {
        self.0[field::GROUP] as usize
    }

    fn mask(&self) -> u64 {
        u64::from(self.0[field::MASK]) | u64::from(self.0[field::MASK + 1]) << 32
    }

    fn set_mask(&mut self, mask: u64) {
        [self.0[field::MASK], self.0[field::MASK + 1]] = [mask as u32, (mask >> 32) as u32];
    }

    fn describe(&self) -> String {
        let what = match self.wait() {
            Wait::Exchange => "in a warp operation".into(),
            Wait::Barrier => "at a barrier of the whole block".into(),
            _ => format!("at barrier {}, for {} threads", self.0[field::KEY], self.0[field::COUNT]),
        };
        format!("lanes {:#010x} of warp {} wait {what}", self.mask(), self.group())
    }
}

fn lanes(mask: u64) -> impl Iterator<Item = usize> {
    (0..64).filter(move |lane| mask >> lane & 1 == 1)
}

fn union<'a>(fragments: impl IntoIterator<Item = &'a Fragment>) -> u64 {
    fragments.into_iter().fold(0, |all, fragment| all | fragment.mask())
}

impl Plan {
    /// Releases what threads it can in the state of a stalled block. If all wait for each other,
    /// the error is `KernelFailed` and names two of them, but not the block.
    pub fn advance(&self, state: &mut [u32]) -> Result<Progress> {
        let records =
            state[self.records..].chunks(self.record_words).take(state[RECORD_COUNT] as usize);
        let all = records.map(|words| Fragment(words.into()));
        let mut fragments = Vec::from_iter(all.filter(|it| it.wait() != Wait::Done));
        fragments.sort_by_key(Fragment::group);

        let mut progress = Progress::Released;
        for fragment in fragments.iter_mut().filter(|it| it.wait() == Wait::Poll) {
            fragment.release();
            progress = Progress::Polling;
        }
        let mut parted = Vec::new();
        for group in fragments.chunk_by_mut(|a, b| a.group() == b.group()) {
            self.exchange(group, &mut parted, state);
        }
        count_at_barriers(&mut fragments, &mut state[ARRIVALS..][..BARRIERS]);
        fragments.append(&mut parted);
        if fragments.iter().all(|it| it.wait() == Wait::Barrier) {
            fragments.iter_mut().for_each(Fragment::release);
        }
        if let Some(first) = fragments.iter().find(|it| it.wait() != Wait::Barrier)
            && fragments.iter().all(|it| it.wait() != Wait::Nothing)
        {
            let others = || fragments.iter().filter(|it| !std::ptr::eq(*it, first));
            let other = others().find(|it| it.group() == first.group()).or(others().next());
            let other = other.map_or("the rest have exited".into(), Fragment::describe);
            refuse!(KernelFailed, "the threads wait for ever: {}, and {other}", first.describe());
        }

        self.merge(&mut fragments);
        let is_split = fragments.windows(2).any(|pair| pair[0].group() == pair[1].group());
        let is_waiting =
            fragments.iter().any(|it| !matches!(it.wait(), Wait::Nothing | Wait::Barrier));
        (state[RECORD_COUNT], state[IS_IRREGULAR]) =
            (fragments.len() as u32, (is_split || is_waiting).into());
        for (record, fragment) in
            state[self.records..].chunks_mut(self.record_words).zip(&fragments)
        {
            record.copy_from_slice(&fragment.0);
        }
        Ok(progress)
    }

    /// Releases each lane of a warp whose members have all come or exited. If that is only a part
    /// of its fragment, the part goes to `parted`.
    fn exchange(&self, warp: &mut [Fragment], parted: &mut Vec<Fragment>, state: &mut [u32]) {
        let buffers = self.buffers + 2 * self.buffer_words * warp[0].group();
        let mut calls = [None; WARP as usize];
        for fragment in warp.iter().filter(|it| it.wait() == Wait::Exchange) {
            lanes(fragment.mask()).for_each(|lane| {
                calls[lane] = Some((fragment.0[field::KEY], state[buffers + 2 * lane]))
            });
        }
        let alive = union(&*warp);
        let is_ready = |lane: &usize| {
            calls[*lane].is_some_and(|(_, members)| {
                lanes(alive & u64::from(members)).all(|it| calls[it] == calls[*lane])
            })
        };
        let ready = (0..calls.len()).filter(is_ready).fold(0, |all, lane| all | 1 << lane);
        if ready == 0 {
            return;
        }
        state.copy_within(buffers..buffers + self.buffer_words, buffers + self.buffer_words);
        for fragment in warp.iter_mut().filter(|it| it.mask() & ready != 0) {
            let (mut going, staying) = (fragment.clone(), fragment.mask() & !ready);
            going.set_mask(fragment.mask() & ready);
            going.release();
            going.0[field::COUNT] = ready as u32;
            if staying == 0 {
                *fragment = going;
            } else {
                fragment.set_mask(staying);
                parted.push(going);
            }
        }
    }

    /// Joins the fragments of a group that are about to do the same with the same scalars.
    fn merge(&self, fragments: &mut Vec<Fragment>) {
        fragments.sort_by_key(|it| (it.group(), it.0[field::STOP], it.0[field::WAIT]));
        fragments.dedup_by(|next, kept| {
            let is_equal = |word: usize| next.0[word] == kept.0[word];
            let mut scalars =
                self.scalars_at_stops.iter().filter(|(_, at)| at.contains(&kept.0[field::STOP]));
            let is_same = next.wait() == Wait::Nothing
                && [field::WAIT, field::GROUP, field::STOP].into_iter().all(is_equal)
                && scalars
                    .all(|(slot, _)| (field::SCALARS + 2 * *slot as usize..).take(2).all(is_equal));
            if is_same {
                kept.set_mask(kept.mask() | next.mask());
            }
            is_same
        });
    }
}

/// A warp counts as 32 threads, once all of its lanes that have not exited are at the barrier.
/// `arrivals` has the threads that came to each and went on.
fn count_at_barriers(fragments: &mut [Fragment], arrivals: &mut [u32]) {
    let barrier = |it: &Fragment| {
        matches!(it.wait(), Wait::Counted | Wait::Arrive)
            .then_some((it.wait(), it.0[field::KEY] as usize % BARRIERS))
    };
    let mut waiting: [Vec<&mut [Fragment]>; BARRIERS] = Default::default();
    for warp in fragments.chunk_by_mut(|a, b| a.group() == b.group()) {
        let Some((wait, number)) =
            barrier(&warp[0]).filter(|first| warp.iter().all(|it| barrier(it) == Some(*first)))
        else {
            continue;
        };
        let wanted = warp[0].0[field::COUNT];
        if wait == Wait::Arrive {
            arrivals[number] += WARP;
            warp.iter_mut().for_each(Fragment::release);
        } else {
            waiting[number].push(warp);
        }
        // Each phase ends as soon as it is full, and the next warp starts another.
        if arrivals[number] + WARP * waiting[number].len() as u32 >= wanted {
            arrivals[number] = 0;
            waiting[number].drain(..).flatten().for_each(Fragment::release);
        }
    }
}

#[cfg(test)]
mod tests;
