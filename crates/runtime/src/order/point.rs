//! Places on timelines, one or several.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Timeline;
use crate::Result;
use crate::process::reaper::Awaited;

/// The end of one submission.
#[derive(Clone)]
pub(crate) struct Point {
    pub timeline: Arc<Timeline>,
    pub ticket: u64,
}

impl Point {
    /// Whether it is known to be done, without asking the driver.
    #[inline]
    pub fn is_reached(&self) -> bool {
        self.timeline.has_reached(self.ticket)
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.timeline.failure.has_failed(self.ticket)
    }

    /// The error, if it is known to have failed.
    pub fn check(&self) -> Result<()> {
        self.timeline.failure.check(self.ticket)
    }

    pub fn wait(&self) -> Result<()> {
        self.timeline.wait(self.ticket)
    }

    /// Makes `other` fail from `ticket` if this point fails, or has.
    pub fn pass_failure_to(&self, other: &Timeline, ticket: u64) {
        if !self.is_reached() || self.has_failed() {
            self.timeline.failure.pass_on(self.ticket, &other.failure, ticket);
        }
    }
}

/// Work that may be unfinished: the latest point of each stream.
#[derive(Clone, Default)]
pub(crate) struct Pending(SmallVec<[Point; 1]>);

impl Pending {
    pub fn add(&mut self, point: Point) {
        match self.0.iter_mut().find(|known| known.timeline.id == point.timeline.id) {
            Some(known) => known.ticket = known.ticket.max(point.ticket),
            None if point.is_reached() => {}
            None => self.0.push(point),
        }
    }

    pub fn merge(&mut self, other: Pending) {
        other.0.into_iter().for_each(|point| self.add(point));
    }

    pub fn points(&self) -> &[Point] {
        &self.0
    }

    /// Forgets what is known to be done, without asking a driver. True if nothing is left.
    pub fn prune(&mut self) -> bool {
        self.0.retain(|point| !point.is_reached());
        self.0.is_empty()
    }

    pub fn wait(&self) -> Result<()> {
        self.0.iter().try_for_each(Point::wait)
    }

    /// [`Timeline::wait_as_producer`], for each stream.
    pub fn wait_as_producer(&self, times: usize) -> Result<bool> {
        self.0.iter().try_fold(true, |is_done, point| {
            Ok(is_done && point.timeline.wait_as_producer(point.ticket, times)?)
        })
    }

    /// Whether all of it is known to be done.
    pub fn is_reached(&self) -> bool {
        self.0.iter().all(Point::is_reached)
    }
}

impl From<Point> for Pending {
    fn from(point: Point) -> Self {
        Self(SmallVec::from_buf([point]))
    }
}

impl Awaited for Pending {
    fn poll(&mut self) -> bool {
        self.0.retain(|point| !point.timeline.poll(point.ticket).unwrap_or(false));
        self.0.is_empty()
    }

    fn peek(&mut self) -> bool {
        self.0.retain(|point| !point.timeline.peek(point.ticket));
        self.0.is_empty()
    }
}
