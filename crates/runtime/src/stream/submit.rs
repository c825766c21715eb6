//! The one path by which work reaches a stream: check, wait, enqueue and record, as one step.
//!
//! Locks are taken in this order: the stream's `order`; the trackers, by address; a backlog's
//! `issuing`; any stream's `recording`; the suppliers; a backlog's state; then leaves (turns, marks,
//! failures, the watcher, the event pool, the reaper's inbox).
#![allow(unsafe_code)]

use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::Submitter;
use crate::Result;
use crate::memory::{Use, turn};
use crate::order::{Feed, Hazard, Hazards, Point, Slice, Timeline};
use crate::process::rules::Submitting;

/// How often a backend gets the chance to slow a producer that has outrun its stream.
const SUBMISSIONS_BETWEEN_BRAKES: u64 = 256;
/// The other streams that one stream remembers having waited for.
const FOLLOWED_STREAMS: usize = 16;

/// How far this stream already follows others, so that no wait is queued twice.
#[derive(Default)]
pub(super) struct Followed(Vec<Progress>);

#[derive(Default)]
struct Progress {
    timeline_id: u64,
    /// Later work here runs after this ticket there.
    waited: u64,
    /// Later work here fails if this ticket there does.
    trusted: u64,
}

impl Followed {
    fn of(&mut self, point: &Point) -> &mut Progress {
        let timeline_id = point.timeline.id;
        let known = self.0.iter().position(|progress| progress.timeline_id == timeline_id);
        let index = known.unwrap_or_else(|| {
            if self.0.len() == FOLLOWED_STREAMS {
                self.0.remove(0);
            }
            self.0.push(Progress { timeline_id, ..Progress::default() });
            self.0.len() - 1
        });
        &mut self.0[index]
    }

    /// Queues a wait for each hazard that is not followed yet.
    fn wait_for(
        &mut self,
        hazards: &[Hazard],
        feed: &mut Feed<'_>,
        mut slice: Option<&mut Slice>,
    ) -> Result<()> {
        for Hazard { point, .. } in hazards {
            let known = self.of(point);
            if known.waited < point.ticket {
                slice.iter_mut().try_for_each(|slice| slice.wait_for(feed, point))?;
                known.waited = feed.follow(point)?;
            }
        }
        Ok(())
    }

    /// Has the work from `ticket` on fail if any that feeds it does.
    fn trust(&mut self, hazards: &[Hazard], timeline: &Timeline, ticket: u64) {
        for Hazard { point, .. } in hazards.iter().filter(|hazard| hazard.feeds) {
            let progress = self.of(point);
            if progress.trusted < point.ticket {
                progress.trusted = point.ticket;
                point.pass_failure_to(timeline, ticket);
            }
        }
    }
}

impl Submitter<'_> {
    /// Queues `work` behind everything that conflicts with `uses`, and returns its ticket.
    ///
    /// `work` must not block, and if it fails it must have queued nothing.
    #[inline]
    pub(crate) fn submit(
        &self,
        uses: &[Use<'_>],
        work: impl FnOnce(&mut Feed<'_>) -> Result<()>,
    ) -> Result<u64> {
        match self.recorder() {
            None => self.submit_after(&mut Hazards::new(), uses, work),
            Some(mut capture) => capture.submit(self, uses, work),
        }
    }

    /// Makes later work follow `point`, and fail if it does.
    pub(crate) fn follow(&self, point: &Point) -> Result<()> {
        if let Some(mut capture) = self.recorder() {
            return capture.follow(self, point);
        }
        if point.timeline.id == self.timeline().id {
            return Ok(());
        }
        let hazard = Hazard { point: point.clone(), feeds: true };
        self.submit_after(&mut [hazard].into_iter().collect(), &[], |_| Ok(())).map(drop)
    }

    #[inline]
    pub(super) fn submit_after(
        &self,
        hazards: &mut Hazards,
        uses: &[Use<'_>],
        work: impl FnOnce(&mut Feed<'_>) -> Result<()>,
    ) -> Result<u64> {
        let timeline = self.timeline();
        let mut sorted = SmallVec::<[&Use<'_>; 16]>::new();
        uses.iter().for_each(|used| sorted.push(used));
        sorted.sort_unstable_by_key(|used| std::ptr::from_ref(used.storage));
        let sorted = &sorted[..];
        let by_storage = || sorted.chunk_by(|a, b| std::ptr::eq(a.storage, b.storage));

        let ticket = timeline.device.with_driver(|driver| {
            if timeline.submitted().is_multiple_of(SUBMISSIONS_BETWEEN_BRAKES) {
                // SAFETY: this handle keeps the stream alive.
                unsafe { driver.make_room(timeline.raw) };
                timeline.make_room()?;
            }
            let mut slice = Slice::new(driver, timeline)?;
            let mut trackers = SmallVec::new();
            let mut followed = turn::lock(&self.0.order, sorted, &mut trackers);
            let _submitting = Submitting::begin();
            timeline.failure.check_all()?;
            let trackers = &mut trackers[..];
            let mut eager = timeline.sharing.is_borrowed;
            for (group, tracker) in by_storage().zip(&*trackers) {
                let storage = group[0].storage;
                for used in group {
                    if tracker.hazards(Some(timeline), &used.region, used.mode, hazards)? {
                        storage.crossed.store(true, Ordering::Relaxed);
                    }
                }
                eager |= storage.crossed.load(Ordering::Relaxed);
            }
            let mut feed = Feed::new(driver, timeline);
            let ticket = feed.ticket;
            let queue = || {
                if !hazards.is_empty() {
                    followed.wait_for(hazards, &mut feed, slice.as_deref_mut())?;
                }
                slice.iter_mut().try_for_each(|slice| slice.start(&mut feed))?;
                work(&mut feed)
            };
            // If it fails, the waits that were bound for the backlog never get there.
            queue().inspect_err(|_| followed.0.clear())?;
            let is_traced = slice.map(|slice| slice.end(&mut feed)).is_some();

            match feed.steps {
                None => {
                    if !hazards.is_empty() {
                        followed.trust(hazards, timeline, ticket);
                    }
                    timeline.publish(ticket);
                }
                Some(steps) => {
                    let trust = || followed.trust(hazards, timeline, ticket);
                    let deferred = timeline.defer(ticket, steps, std::mem::take(&mut eager), trust);
                    deferred.inspect_err(|_| followed.0.clear())?;
                }
            }
            for (group, tracker) in by_storage().zip(trackers) {
                group[0].storage.busy.store(true, Ordering::Relaxed);
                for used in group {
                    tracker.record(timeline, ticket, &used.region, used.mode);
                }
            }
            if eager {
                // The work is queued, so the call has succeeded; a wait can still mark lazily.
                _ = timeline.mark_with(driver, ticket);
            }
            if is_traced {
                Slice::write_when_done(&timeline.tail());
            }
            Ok(ticket)
        })?;
        if timeline.sharing.is_shared() {
            timeline.hand_over(ticket);
        }
        Ok(ticket)
    }
}
