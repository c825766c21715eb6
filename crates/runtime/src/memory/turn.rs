//! Keeps a call whole, on memory that no borrow protects.
//!
//! One submission is ordered as one step. A copy that the calling thread makes is no submission, and
//! a large one is many. On a Rust buffer the borrow keeps other threads' calls out of those. On a
//! buffer from C, a tensor or a raw view, the call takes a turn at its bytes instead, and other
//! threads' conflicting calls wait for it to end. No turn is held while waiting for others' work.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use offhand_core::layout::Region;
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::Storage;
use crate::stream::{Tracker, Use, capture};
use crate::{Result, rules};

/// The host touches this much under the trackers' locks, which costs less than a turn.
const BRIEF_BYTES: usize = 32 << 10;
const FIRST_DELAY: Duration = Duration::from_millis(1);

/// The turns that calls have at one allocation.
#[derive(Default)]
pub(crate) struct Turns(Vec<Taken>);

struct Taken {
    thread: usize,
    region: Region,
    writes: bool,
    /// If it is only waiting for queued work: how long it may delay each new call, so that a
    /// producer cannot keep it out for ever.
    delay: Option<Duration>,
}

fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

impl Turns {
    /// The turns of other threads that conflict with these uses.
    fn against<'t>(&'t self, uses: &'t [&Use<'_>]) -> impl Iterator<Item = &'t Taken> {
        let own = this_thread();
        let is_inside = self.0.iter().any(|turn| turn.thread == own);
        self.0.iter().filter(move |turn| {
            let meets = |used: &&Use<'_>| {
                (turn.writes || used.mode.writes()) && turn.region.overlaps(&used.region)
            };
            turn.thread != own && !(is_inside && turn.delay.is_some()) && uses.iter().any(meets)
        })
    }

    /// The uses of the first storage among these, if one of its turns is in their way.
    #[cold]
    fn hindered<'s, 'a>(
        &self,
        sorted: &'s [&'a Use<'a>],
        may_delay: bool,
    ) -> Option<&'s [&'a Use<'a>]> {
        let is_in_way = |turn: &Taken| may_delay || turn.delay.is_none();
        by_storage(sorted).next().filter(|group| self.against(group).any(is_in_way))
    }
}

pub(crate) type Trackers<'a> = SmallVec<[MutexGuard<'a, Tracker>; 16]>;

/// Splits uses that are sorted by storage.
#[inline]
fn by_storage<'s, 'r, 'u>(sorted: &'s [&'r Use<'u>]) -> impl Iterator<Item = &'s [&'r Use<'u>]> {
    sorted.chunk_by(|a, b| std::ptr::eq(a.storage, b.storage))
}

/// Locks `first` and then each storage's tracker, once no other thread's turn is in the way. The
/// uses are sorted by storage.
#[inline(always)]
pub(crate) fn lock<'a, T>(
    first: &'a Mutex<T>,
    sorted: &[&'a Use<'a>],
    trackers: &mut Trackers<'a>,
) -> MutexGuard<'a, T> {
    let mut may_delay = true;
    loop {
        let guard = first.lock();
        let Some(group) = try_lock(sorted, trackers, may_delay) else { return guard };
        drop(guard);
        await_turns(group);
        may_delay = false;
    }
}

/// Locks every tracker, or none: then it returns the uses that a turn is in the way of.
#[inline(always)]
fn try_lock<'s, 'a>(
    sorted: &'s [&'a Use<'a>],
    trackers: &mut Trackers<'a>,
    may_delay: bool,
) -> Option<&'s [&'a Use<'a>]> {
    let mut last = std::ptr::null();
    for (index, used) in sorted.iter().enumerate() {
        if std::ptr::eq(std::mem::replace(&mut last, used.storage), used.storage) {
            continue;
        }
        let tracker = used.storage.tracker.lock();
        if !tracker.turns().0.is_empty()
            && let Some(group) = tracker.turns().hindered(&sorted[index..], may_delay)
        {
            trackers.clear();
            return Some(group);
        }
        trackers.push(tracker);
    }
    None
}

#[cold]
fn await_turns(group: &[&Use<'_>]) {
    rules::may_block();
    let (storage, start) = (group[0].storage, Instant::now());
    let mut tracker = storage.tracker.lock();
    loop {
        let ends = tracker.turns().against(group).map(|turn| turn.delay.map(|it| start + it));
        match ends.filter(|end| end.is_none_or(|end| end > Instant::now())).min() {
            None => return,
            Some(None) => storage.turn_ended.wait(&mut tracker),
            Some(Some(end)) => _ = storage.turn_ended.wait_until(&mut tracker, end),
        }
    }
}

/// A call's turn. It ends when this is dropped.
#[derive(Default)]
#[must_use]
pub(crate) struct Turn<'a>(SmallVec<[&'a Storage; 2]>);

impl<'a> Turn<'a> {
    fn begin(sorted: &[&Use<'a>], trackers: &mut Trackers<'_>, delay: Option<Duration>) -> Self {
        for (group, tracker) in by_storage(sorted).zip(trackers.iter_mut()) {
            tracker.turns_mut().0.extend(group.iter().map(|used| Taken {
                thread: this_thread(),
                region: used.region.clone(),
                writes: used.mode.writes(),
                delay,
            }));
        }
        trackers.clear();
        Self(sorted.iter().map(|used| used.storage).collect())
    }

    /// Ends it without letting go of the trackers, so that no delayed call gets in first.
    fn end_locked(mut self, sorted: &[&Use<'_>], trackers: &mut Trackers<'_>) {
        for (group, tracker) in by_storage(sorted).zip(trackers) {
            group.iter().for_each(|used| used.storage.end_turn(tracker));
        }
        self.0.clear();
    }

    /// The turn of a call that queues its work in several steps.
    pub fn to_queue(uses: &[Use<'a>]) -> Self {
        if !needs_turn(uses) {
            return Self::default();
        }
        let (sorted, mut trackers) = (sort(uses), Trackers::new());
        while let Some(group) = try_lock(&sorted, &mut trackers, false) {
            await_turns(group);
        }
        Self::begin(&sorted, &mut trackers, None)
    }

    /// The turn of a call that waits for its own work, taken once the conflicting work is done.
    pub fn once_settled(uses: &[Use<'a>]) -> Result<Self> {
        if !needs_turn(uses) {
            return settle(uses, true).map(|_| Self::default());
        }
        let (sorted, mut trackers) = (sort(uses), Trackers::new());
        lock_settled(&sorted, &mut trackers, true)?;
        Ok(Self::begin(&sorted, &mut trackers, None))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|storage| storage.end_turn(&mut storage.tracker.lock()));
    }
}

impl Storage {
    /// A thread's turns nest, so its latest is the one that ends.
    fn end_turn(&self, tracker: &mut Tracker) {
        let turns = &mut tracker.turns_mut().0;
        if let Some(own) = turns.iter().rposition(|turn| turn.thread == this_thread()) {
            turns.remove(own);
        }
        self.turn_ended.notify_all();
    }
}

/// Recorded work touches nothing until it is replayed.
fn needs_turn(uses: &[Use<'_>]) -> bool {
    uses.iter().any(|used| used.storage.is_unborrowed()) && !capture::is_active()
}

fn sort<'s, 'a>(uses: &'s [Use<'a>]) -> SmallVec<[&'s Use<'a>; 2]> {
    let mut sorted: SmallVec<_> = uses.iter().collect();
    sorted.sort_unstable_by_key(|used: &&Use<'_>| std::ptr::from_ref(used.storage));
    sorted
}

fn settle(uses: &[Use<'_>], wait: bool) -> Result<bool> {
    uses.iter().try_fold(true, |ready, used| {
        Ok(ready && used.storage.settle(|| used.region.clone(), used.mode, wait)?)
    })
}

/// Locks every tracker at a moment when neither a turn nor queued work conflicts. Unless `wait`,
/// returns false rather than wait.
#[inline(always)]
fn lock_settled<'a>(
    sorted: &[&'a Use<'a>],
    trackers: &mut Trackers<'a>,
    wait: bool,
) -> Result<bool> {
    let (mut delay, mut waiting) = (Duration::ZERO, None);
    loop {
        let hindered = try_lock(sorted, trackers, false);
        if let Some(turn) = waiting.take().filter(|_| hindered.is_none()) {
            Turn::end_locked(turn, sorted, trackers);
        }
        if let Some(group) = hindered {
            if !wait {
                return Ok(false);
            }
            await_turns(group);
            continue;
        }
        let mut hazards = Default::default();
        for (group, tracker) in by_storage(sorted).zip(&*trackers) {
            for used in group {
                tracker.hazards(None, &used.region, used.mode, &mut hazards)?;
            }
        }
        if hazards.is_empty() {
            for (group, tracker) in by_storage(sorted).zip(trackers) {
                if !tracker.is_empty() {
                    group.iter().for_each(|used| tracker.record_done(&used.region, used.mode));
                    group[0].storage.busy.store(!tracker.is_empty(), Ordering::Release);
                }
            }
            return Ok(true);
        }
        if !wait {
            return Ok(false);
        }
        waiting = Some(Turn::begin(sorted, trackers, Some(delay)));
        delay = (delay * 2).max(FIRST_DELAY);
        for hazard in hazards {
            sorted.iter().for_each(|used| used.storage.note_host_wait(&hazard.point));
            hazard.point.wait()?;
        }
    }
}

/// The usual case of [`touch`]: runs `work` if it is brief, and nothing at all uses these storages.
#[inline(always)]
pub(crate) fn touch_if_idle(
    storages: [Option<&Storage>; 2],
    bytes: usize,
    work: impl FnOnce(),
) -> bool {
    fn lock_idle(storage: Option<&Storage>) -> Option<Option<MutexGuard<'_, Tracker>>> {
        let Some(storage) = storage else { return Some(None) };
        let is_idle =
            |tracker: &MutexGuard<'_, Tracker>| tracker.is_empty() && tracker.turns().0.is_empty();
        storage.tracker.try_lock().filter(is_idle).map(Some)
    }
    let [first, second] = storages;
    let second = second.filter(|&second| !first.is_some_and(|first| std::ptr::eq(first, second)));
    if bytes <= BRIEF_BYTES
        && let Some(_first) = lock_idle(first)
        && let Some(_second) = lock_idle(second)
    {
        work();
        return true;
    }
    false
}

/// Runs `work`, in which the calling thread touches `bytes` of these uses, once the conflicting work
/// is done. Unless `wait`, returns false rather than wait. Sources come first among the uses.
#[inline(never)]
pub(crate) fn touch(
    uses: &[Use<'_>],
    bytes: usize,
    wait: bool,
    work: impl FnOnce(),
) -> Result<bool> {
    if !needs_turn(uses) {
        return Ok(settle(uses, wait)?.then(work).is_some());
    }
    let (sorted, mut trackers) = (sort(uses), Trackers::new());
    if !lock_settled(&sorted, &mut trackers, wait)? {
        return Ok(false);
    }
    let _turn = (bytes > BRIEF_BYTES).then(|| Turn::begin(&sorted, &mut trackers, None));
    work();
    Ok(true)
}
