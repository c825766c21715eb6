//! How far each stream has got, what its work must follow, and how that work reaches the driver.

mod backlog;
mod brief;
mod failure;
mod feed;
mod holds;
mod point;
mod pooled;
mod sharing;
mod slice;
mod suppliers;
mod timeline;
mod tracker;
mod watch;

pub(crate) use feed::Feed;
pub(crate) use point::{Pending, Point};
pub(crate) use pooled::{EventPool, PooledEvent, Purpose};
pub(crate) use slice::Slice;
pub(crate) use timeline::Timeline;
pub(crate) use tracker::{Hazard, Hazards, Mode, Tracker};
