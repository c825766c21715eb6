//! Keeps a call whole, on memory that no borrow protects.
//!
//! One submission is ordered as one step. A copy that the calling thread makes is no submission, and
//! a large one is many. On a Rust buffer the borrow keeps other threads' calls out of those. On a
//! buffer from C, a tensor or a raw view, the call takes a turn at its bytes instead, and other
//! threads' conflicting calls wait for it to end. No turn is held while waiting for others' work.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use offhand_core::layout::Region;
use parking_lot::{Condvar, Mutex, MutexGuard};
use smallvec::SmallVec;

use super::{Storage, Use};
use crate::Result;
use crate::order::Tracker;
use crate::process::rules;

/// The host touches this much under the trackers' locks, which costs less than a turn.
const BRIEF_BYTES: usize = 32 << 10;
const FIRST_DELAY: Duration = Duration::from_millis(1);

/// The turns that calls have. One begins only with its storage's tracker locked.
static TURNS: Mutex<Vec<Taken>> = Mutex::new(Vec::new());
static IS_ANY_TAKEN: AtomicBool = AtomicBool::new(false);
static ENDED: Condvar = Condvar::new();

struct Taken {
    /// The address of the record.
    storage: usize,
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

fn key(storage: &Storage) -> usize {
    std::ptr::from_ref(storage).addr()
}

/// The turns of other threads that conflict with these uses of one storage.
fn against<'t>(turns: &'t [Taken], uses: &'t [&Use<'_>]) -> impl Iterator<Item = &'t Taken> {
    let (own, storage) = (this_thread(), key(uses[0].storage));
    let turns = turns.iter().filter(move |turn| turn.storage == storage);
    let is_inside = turns.clone().any(|turn| turn.thread == own);
    turns.filter(move |turn| {
        let meets = |used: &&Use<'_>| {
            (turn.writes || used.mode.writes()) && turn.region.overlaps(&used.region)
        };
        turn.thread != own && !(is_inside && turn.delay.is_some()) && uses.iter().any(meets)
    })
}

/// The uses of a storage at which a turn is in their way.
#[cold]
fn hindered<'s, 'a>(sorted: &'s [&'a Use<'a>], may_delay: bool) -> Option<&'s [&'a Use<'a>]> {
    let is_in_way = |turn: &Taken| may_delay || turn.delay.is_none();
    let mut groups = by_storage(sorted).filter(|group| group[0].storage.is_unborrowed());
    groups.find(|group| against(&TURNS.lock(), group).any(is_in_way))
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
    for used in sorted {
        if !std::ptr::eq(std::mem::replace(&mut last, used.storage), used.storage) {
            trackers.push(used.storage.tracker.lock());
        }
    }
    let group = IS_ANY_TAKEN.load(Ordering::Acquire).then(|| hindered(sorted, may_delay))??;
    trackers.clear();
    Some(group)
}

#[cold]
fn await_turns(group: &[&Use<'_>]) {
    rules::may_block();
    let (mut turns, start) = (TURNS.lock(), Instant::now());
    loop {
        let ends = against(&turns, group).map(|turn| turn.delay.map(|it| start + it));
        match ends.filter(|end| end.is_none_or(|end| end > Instant::now())).min() {
            None => return,
            Some(None) => ENDED.wait(&mut turns),
            Some(Some(end)) => _ = ENDED.wait_until(&mut turns, end),
        }
    }
}

/// A call's turn. It ends when this is dropped.
#[derive(Default)]
#[must_use]
pub(crate) struct Turn<'a>(SmallVec<[&'a Storage; 2]>);

impl<'a> Turn<'a> {
    fn begin(sorted: &[&Use<'a>], trackers: &mut Trackers<'_>, delay: Option<Duration>) -> Self {
        let mut turns = TURNS.lock();
        turns.extend(sorted.iter().map(|used| Taken {
            storage: key(used.storage),
            thread: this_thread(),
            region: used.region.clone(),
            writes: used.mode.writes(),
            delay,
        }));
        IS_ANY_TAKEN.store(true, Ordering::Release);
        trackers.clear();
        Self(sorted.iter().map(|used| used.storage).collect())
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
        if self.0.is_empty() {
            return;
        }
        let (mut turns, own) = (TURNS.lock(), this_thread());
        for storage in &self.0 {
            // A thread's turns nest, so its latest is the one that ends.
            let is_own = |turn: &Taken| (turn.storage, turn.thread) == (key(storage), own);
            if let Some(latest) = turns.iter().rposition(is_own) {
                turns.remove(latest);
            }
        }
        IS_ANY_TAKEN.store(!turns.is_empty(), Ordering::Release);
        ENDED.notify_all();
    }
}

fn needs_turn(uses: &[Use<'_>]) -> bool {
    uses.iter().any(|used| used.storage.is_unborrowed())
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
        // It ends with the trackers locked, so that no delayed call gets in first.
        drop(waiting.take());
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
        storage.tracker.try_lock().filter(|tracker| tracker.is_empty()).map(Some)
    }
    let [first, second] = storages;
    let second = second.filter(|&second| !first.is_some_and(|first| std::ptr::eq(first, second)));
    if bytes <= BRIEF_BYTES
        && let Some(_first) = lock_idle(first)
        && let Some(_second) = lock_idle(second)
        && !IS_ANY_TAKEN.load(Ordering::Acquire)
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
