//! A stream's private helper streams, for the parts of its work that run elsewhere or alongside.
//!
//! They are not shared between streams, so that one stream being stuck never delays another.

use parking_lot::Mutex;

use super::{Stream, Submitter};
use crate::Result;
use crate::device::DeviceState;

/// What a helper stream is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lane {
    /// Copies and kernels on a device.
    Device(&'static DeviceState),
    /// Host calls that overlap the work of a device.
    CpuBeside(&'static DeviceState),
}

#[derive(Default)]
pub(super) struct Lanes(Mutex<Vec<(Lane, Stream)>>);

impl Submitter<'_> {
    /// Runs `work` with a stream for `lane` whose new work follows this stream's so far, and
    /// precedes this stream's from then on. For this stream's own device, that is this stream.
    #[inline]
    pub(crate) fn on_lane(
        &self,
        lane: Lane,
        work: impl FnOnce(Submitter<'_>) -> Result<()>,
    ) -> Result<()> {
        if lane == Lane::Device(self.device_state()) {
            return work(*self);
        }
        let helper = self.fork(lane)?;
        work(self.on(&helper))?;
        self.join(&helper)
    }

    /// A stream for `lane` whose new work follows this stream's so far.
    pub(crate) fn fork(&self, lane: Lane) -> Result<Stream> {
        if lane == Lane::Device(self.device_state()) {
            return Ok(Stream::clone(self));
        }
        let helper = {
            let mut lanes = self.0.lanes.0.lock();
            lanes.retain(|(_, helper)| helper.timeline().failure.check_all().is_ok());
            match lanes.iter().find(|(known, _)| *known == lane) {
                Some((_, helper)) => helper.clone(),
                None => {
                    let (Lane::Device(device) | Lane::CpuBeside(device)) = lane;
                    lanes.push_mut((lane, Stream::new(device, self.priority())?)).1.clone()
                }
            }
        };
        self.catch_up()?;
        self.on(&helper).follow(&self.target()?.tail())?;
        Ok(helper)
    }

    /// Makes this stream's later work follow that of a stream from [`fork`](Self::fork). If it
    /// cannot, the stream's order is broken, so it fails.
    pub(crate) fn join(&self, helper: &Stream) -> Result<()> {
        self.on(helper)
            .target()
            .and_then(|helper| self.follow(&helper.tail()))
            .inspect_err(|error| self.fail_from(self.timeline().submitted() + 1, error))
    }
}
