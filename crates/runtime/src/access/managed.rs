//! Hints for managed memory.
#![allow(unsafe_code)]

use std::ops::Range;

use bytemuck::Pod;
use offhand_core::{Advice, BackendKind, DeviceId, MemoryKind, refuse};

use crate::device::DeviceState;
use crate::memory::{Operand, View};
use crate::order::Mode;
use crate::stream::Lane;
use crate::{Device, Result, Stream};

/// The view's owner and addresses, once it and `target` are known to suit a hint. `None` if it is empty.
fn hinted(
    view: &Operand<'_>,
    target: Option<DeviceId>,
) -> Result<Option<(&'static DeviceState, Range<usize>)>> {
    let Some(storage) = view.storage.filter(|storage| storage.kind == MemoryKind::Managed) else {
        refuse!(InvalidArgument, "the view is not of managed memory");
    };
    let owner = storage.device;
    match target {
        Some(id) if id.backend != BackendKind::Host && !owner.is_related_to(id) => {
            refuse!(Inaccessible, "managed memory of {} cannot be placed on {id}", owner.id)
        }
        _ => Ok((view.bytes() != 0).then(|| (owner, view.region().span))),
    }
}

impl Stream {
    /// Queues a migration of managed memory to a device of its backend. Any host device stands
    /// for host memory. The contents do not change.
    #[doc(alias = "cuMemPrefetchAsync", alias = "hipMemPrefetchAsync")]
    pub fn prefetch<'a, T: Pod, const N: usize>(
        &self,
        view: impl Into<View<'a, T, N>>,
        to: DeviceId,
    ) -> Result<()> {
        let view = view.into();
        let view = view.operand();
        self.operation("prefetch", |submitter| {
            let Some((owner, span)) = hinted(&view, Some(to))? else { return Ok(()) };
            let own = self.device_state();
            submitter.on_lane(
                Lane::Device(if own.is_related_to(owner.id) { own } else { owner }),
                |lane| {
                    // SAFETY: the span is managed memory, which its use keeps alive.
                    lane.submit(view.used(Mode::Read).as_slice(), |feed| unsafe {
                        feed.prefetch(span.start, span.len(), to)
                    })
                    .map(drop)
                },
            )
        })
    }
}

impl Device {
    /// Tells the driver how managed memory will be used. It applies to whole pages.
    #[doc(alias = "cuMemAdvise", alias = "hipMemAdvise")]
    pub fn advise<'a, T: Pod, const N: usize>(
        &self,
        view: impl Into<View<'a, T, N>>,
        advice: Advice,
    ) -> Result<()> {
        self.0.operation("advise", || advise(&view.into().operand(), advice, true))
    }

    /// Withdraws [`advise`](Self::advise).
    pub fn unadvise<'a, T: Pod, const N: usize>(
        &self,
        view: impl Into<View<'a, T, N>>,
        advice: Advice,
    ) -> Result<()> {
        self.0.operation("unadvise", || advise(&view.into().operand(), advice, false))
    }
}

fn advise(view: &Operand<'_>, advice: Advice, set: bool) -> Result<()> {
    let target = match advice {
        Advice::PreferredLocation(id) | Advice::AccessedBy(id) => Some(id),
        _ => None,
    };
    let Some((owner, span)) = hinted(view, target)? else { return Ok(()) };
    // SAFETY: the span is managed memory that the view borrows.
    owner.with_driver(|driver| unsafe { driver.advise(span.start, span.len(), advice, set) })
}
