//! Work that a waiter can finish sooner than it could hand the wait to a helper thread.

use std::ops::RangeInclusive;

use parking_lot::Mutex;

use super::{Feed, Point};

/// The CPU moves this much in about the time that waking two threads takes on a busy machine.
const BRIEF_BYTES: usize = 2 << 20;

/// A CPU stream's latest tickets in a row that only copy or fill, and the bytes that they write.
#[derive(Default)]
pub(super) struct Brief(Mutex<Option<(RangeInclusive<u64>, usize)>>);

impl Feed<'_> {
    /// Notes that the submission is CPU work that writes this much, and cannot block.
    pub fn note_cpu_work(&self, bytes: usize) {
        let (timeline, ticket) = (self.timeline, self.ticket);
        if self.has_waits || !timeline.device.is_host() || timeline.device.is_checking {
            return;
        }
        let mut brief = timeline.brief.0.lock();
        let before = brief.take().filter(|(tickets, _)| *tickets.end() == ticket - 1);
        *brief = Some(match before.filter(|_| !timeline.has_reached(ticket - 1)) {
            Some((tickets, so_far)) => (*tickets.start()..=ticket, so_far.saturating_add(bytes)),
            None => (ticket..=ticket, bytes),
        });
    }
}

impl Point {
    /// Whether a wait for it is sure to be short.
    pub fn is_brief(&self) -> bool {
        self.timeline.brief.0.lock().as_ref().is_some_and(|(tickets, bytes)| {
            *bytes <= BRIEF_BYTES
                && tickets.contains(&self.ticket)
                && self.timeline.has_reached(tickets.start() - 1)
        })
    }
}
