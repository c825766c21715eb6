//! The unfinished reads and writes of one allocation, and what new work must wait for.

use std::ops::Range;
use std::sync::Arc;

use offhand_core::layout::{Region, Step};
use smallvec::SmallVec;

use super::{Pending, Point, Timeline};
use crate::Result;

/// One stream's records merge past this many. A 3-D halo exchange reads 26 boxes and writes 26.
const RECORDS_PER_STREAM: usize = 64;

/// What work does to a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// Replaces every byte, and reads none.
    Write,
    /// Replaces some of the bytes, and reads none.
    Patch,
    /// May read and write any byte.
    Update,
}

impl Mode {
    #[inline]
    pub fn reads(self) -> bool {
        matches!(self, Self::Read | Self::Update)
    }

    #[inline]
    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

/// Earlier work that new work must follow.
pub(crate) struct Hazard {
    pub point: Point,
    /// The new work uses its result, and so fails if it does.
    pub feeds: bool,
}

pub(crate) type Hazards = SmallVec<[Hazard; 4]>;

struct Record {
    point: Point,
    span: Range<usize>,
    /// Boxed because most regions are dense, and every buffer pays for one record.
    steps: Option<Box<SmallVec<[Step; 3]>>>,
    writes: bool,
}

impl Record {
    #[inline]
    fn steps(&self) -> &[Step] {
        self.steps.as_deref().map_or(&[], |steps| steps)
    }

    #[inline]
    fn is_on(&self, timeline: &Timeline) -> bool {
        std::ptr::eq(&*self.point.timeline, timeline)
    }

    /// A write that failed is kept until it is overwritten: it is what makes reads of it fail.
    #[inline]
    fn is_spent(&self) -> bool {
        self.point.is_reached() && !(self.writes && self.point.has_failed())
    }

    /// Whether work that follows this record makes it redundant.
    #[inline]
    fn is_replaced_by(&self, region: &Region, mode: Mode) -> bool {
        let strong_enough = !self.writes || matches!(mode, Mode::Write | Mode::Update);
        strong_enough && region.covers_parts(&self.span, self.steps())
    }
}

#[derive(Default)]
pub(crate) struct Tracker(SmallVec<[Record; 1]>);

impl Tracker {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the unfinished work that must come before this access, leaving out that of `own`.
    /// Refuses a read of what failed work wrote. Returns whether any other stream was in the way.
    #[inline(always)]
    pub fn hazards(
        &self,
        own: Option<&Timeline>,
        region: &Region,
        mode: Mode,
        hazards: &mut Hazards,
    ) -> Result<bool> {
        let mut met = false;
        for record in &self.0 {
            if own.is_some_and(|own| record.is_on(own))
                || !(record.writes || mode.writes())
                || !region.overlaps_parts(&record.span, record.steps())
            {
                continue;
            }
            met = true;
            // Failure is published before completion, so it has to be read after it.
            let (done, feeds) = (record.point.is_reached(), record.writes && mode.reads());
            if feeds {
                record.point.check()?;
            }
            if !done {
                hazards.push(Hazard { point: record.point.clone(), feeds });
            }
        }
        Ok(met)
    }

    /// Notes queued work, which has been ordered after all of its hazards.
    #[inline(always)]
    pub fn record(&mut self, timeline: &Arc<Timeline>, ticket: u64, region: &Region, mode: Mode) {
        // The usual case is a loop that repeats one access.
        if let [only] = &mut self.0[..]
            && only.is_on(timeline)
            && (only.writes, &only.span) == (mode.writes(), &region.span)
            && only.steps.is_none()
            && region.steps.is_empty()
        {
            only.point.ticket = ticket;
        } else {
            self.record_among_others(timeline, ticket, region, mode);
        }
    }

    fn record_among_others(
        &mut self,
        timeline: &Arc<Timeline>,
        ticket: u64,
        region: &Region,
        mode: Mode,
    ) {
        let writes = mode.writes();
        let (mut renewed, mut own_records) = (false, 0);
        let mut index = 0;
        while let Some(record) = self.0.get_mut(index) {
            let own = record.is_on(timeline);
            if own
                && record.writes == writes
                && record.span == region.span
                && *record.steps() == region.steps[..]
            {
                record.point.ticket = ticket;
                renewed = true;
            } else if (own || writes) && record.is_replaced_by(region, mode) || record.is_spent() {
                if record.point.timeline.device == timeline.device || record.point.is_reached() {
                    self.0.swap_remove(index);
                    continue;
                }
                // If the new work's device is lost, that work ends without having waited for this.
                record.writes = false;
            }
            own_records += usize::from(own);
            index += 1;
        }
        if !renewed {
            self.0.push(Record {
                point: Point { timeline: timeline.clone(), ticket },
                span: region.span.clone(),
                steps: (!region.steps.is_empty()).then(|| Box::new(region.steps.clone())),
                writes,
            });
            if own_records >= RECORDS_PER_STREAM {
                self.merge(timeline, true);
                self.merge(timeline, false);
            }
        }
    }

    /// Replaces a stream's reads, or its writes, with one record that spans them.
    #[cold]
    fn merge(&mut self, timeline: &Timeline, writes: bool) {
        let (alike, others): (Vec<_>, Vec<_>) =
            self.0.drain(..).partition(|r| r.is_on(timeline) && r.writes == writes);
        self.0.extend(others);
        self.0.extend(alike.into_iter().reduce(|a, b| Record {
            span: a.span.start.min(b.span.start)..a.span.end.max(b.span.end),
            point: if a.point.ticket > b.point.ticket { a.point } else { b.point },
            steps: None,
            writes,
        }));
    }

    /// Notes an access by the host, made after all of its hazards were done.
    pub fn record_done(&mut self, region: &Region, mode: Mode) {
        let replaces = |record: &Record| mode.writes() && record.is_replaced_by(region, mode);
        self.0.retain(|record| !replaces(record) && !record.is_spent());
    }

    /// Forgets the finished work that meets a region, even if it failed and wrote more than that.
    pub fn forget_finished(&mut self, region: &Region) {
        let meets = |record: &Record| region.overlaps_parts(&record.span, record.steps());
        self.0.retain(|record| !(record.is_spent() || record.point.is_reached() && meets(record)));
    }

    /// Whether all unfinished work is known to be on `stream`, or with `None`, that there is none.
    #[inline]
    pub fn is_confined_to(&self, stream: Option<&Timeline>) -> bool {
        self.0.iter().all(|r| stream.is_some_and(|own| r.is_on(own)) || r.point.is_reached())
    }

    /// The work that is unfinished.
    pub fn pending(&self) -> Pending {
        let mut pending = Pending::default();
        self.0.iter().for_each(|record| pending.add(record.point.clone()));
        pending
    }

    /// Forgets everything, and returns the work that is unfinished.
    #[inline]
    pub fn take_pending(&mut self) -> Pending {
        let mut pending = Pending::default();
        while let Some(record) = self.0.pop() {
            pending.add(record.point);
        }
        pending
    }

    /// Notes a write that is done and has failed.
    pub fn spoil(&mut self, point: Point, span: Range<usize>) {
        self.0.push(Record { point, span, steps: None, writes: true });
    }

    /// Makes the unfinished work an inheritance of a new buffer. Returns whether there is any.
    #[inline(always)]
    pub fn hand_down(&mut self, span: Range<usize>) -> bool {
        !self.is_empty() && self.hand_down_records(span)
    }

    fn hand_down_records(&mut self, span: Range<usize>) -> bool {
        match &mut self.0[..] {
            [only] if !only.point.is_reached() => {
                (only.span, only.steps, only.writes) = (span, None, false)
            }
            _ => {
                let pending = self.take_pending();
                self.inherit(&pending, span);
            }
        }
        !self.is_empty()
    }

    /// Notes that `pending` still uses this memory. Writes will follow that work, and nothing here
    /// fails with it.
    #[inline]
    pub fn inherit(&mut self, pending: &Pending, span: Range<usize>) {
        for point in pending.points() {
            let (point, span) = (point.clone(), span.clone());
            self.0.push(Record { point, span, steps: None, writes: false });
        }
    }
}
