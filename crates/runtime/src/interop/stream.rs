//! Streams and events, to and from their handles.
#![allow(unsafe_code)]

use offhand_core::driver::{RawEvent, RawStream};
use offhand_core::{Priority, refuse};

use super::device::on_backend;
use super::{BorrowedHandle, Handle};
use crate::handle::Ownership;
use crate::sealed::SEALED;
use crate::stream::Submitter;
use crate::{Device, Event, Result, Stream};

impl Device {
    /// Makes a [`Stream`] of another library's stream on this device, blocking or not. Our work is
    /// in order with that library's, and `synchronize`, `is_idle` and `record` cover both.
    ///
    /// Null is the legacy default stream. The per-thread stream is a different one on each thread,
    /// so the legacy stream, which is ordered with all of those, stands in for it.
    ///
    /// # Safety
    /// The handle is a live stream. A borrowed one is alive during each call on the result or on a
    /// clone; dropping them is allowed later. One that is handed over is not destroyed by anyone else.
    #[doc(alias = "make_queue", alias = "ExternalStream")]
    pub unsafe fn adopt_stream(&self, stream: impl Handle<Stream>) -> Result<Stream> {
        let (handle, ownership) = stream.split(SEALED);
        // SAFETY: the caller's promise.
        self.0.operation("adopt_stream", || unsafe { self.stream_over(handle, ownership) })
    }

    unsafe fn stream_over(
        &self,
        handle: BorrowedHandle<'_, Stream>,
        ownership: Ownership,
    ) -> Result<Stream> {
        let given = RawStream(handle.of(self.id().backend)?);
        let native = self.0.native()?;
        let default = native.default_stream(given);
        if default.is_some() && matches!(ownership, Ownership::Driver) {
            refuse!(InvalidArgument, "a default stream is shared, and cannot be handed over");
        }
        let raw = default.unwrap_or(given);
        // SAFETY: the stream is alive, and its priority is asked only in its own context.
        let priority = self.0.with_driver(|_| unsafe {
            if native.context_of_stream(raw)? != native.context()? {
                refuse!(
                    InvalidArgument,
                    "stream {:#x} is of another device or context; Stream::from_native finds its own",
                    raw.0
                );
            }
            native.stream_priority(raw)
        })?;
        Ok(Stream::shared(self.0, raw, priority, ownership))
    }

    /// Makes an [`Event`] of another library's event on this device, for the work that it stands
    /// for now. Recording it again later changes only what `elapsed_since` measures.
    ///
    /// It takes a stream of its own. To only wait, [`Stream::wait_native`] is cheaper.
    ///
    /// # Safety
    /// The handle is a live event of this device's context. A borrowed one is alive whenever the
    /// result is timed or its handle is used. One that is handed over is not destroyed by anyone else.
    #[doc(alias = "make_event")]
    pub unsafe fn adopt_event(&self, event: impl Handle<Event>) -> Result<Event> {
        let (handle, ownership) = event.split(SEALED);
        self.0.blocking("adopt_event", || {
            let raw = self.raw_event(handle)?;
            let follower = Stream::new(self.0, Priority::Normal)?;
            // SAFETY: the caller's promise.
            unsafe { Submitter::direct(&follower).follow_native(raw) }?;
            Ok(follower.record()?.standing_for(raw, ownership))
        })
    }

    pub(super) fn raw_event(&self, handle: BorrowedHandle<'_, Event>) -> Result<RawEvent> {
        let raw = handle.of(self.id().backend)?;
        self.0.native()?;
        if raw == 0 {
            refuse!(InvalidArgument, "the event is null");
        }
        Ok(RawEvent(raw))
    }
}

/// # Safety
/// As for [`Stream::from_native`].
pub(super) unsafe fn adopt_in_own_context(
    handle: BorrowedHandle<'_, Stream>,
    ownership: Ownership,
) -> Result<Stream> {
    // SAFETY: the caller's promise.
    on_backend("from_native", handle.backend(), |first| unsafe {
        let (native, raw) = (first.native()?, RawStream(handle.of(first.id.backend)?));
        let context = native.context_of_stream(native.default_stream(raw).unwrap_or(raw))?;
        Device(first.of_context(context)?).stream_over(handle, ownership)
    })
}

impl Submitter<'_> {
    pub(super) unsafe fn follow_native(&self, event: RawEvent) -> Result<()> {
        // SAFETY: the event is of this backend, and alive until the driver has the wait.
        let ticket = self.submit(&[], |feed| unsafe { feed.wait_native(event) })?;
        self.timeline().hand_over(ticket);
        Ok(())
    }
}

impl Event {
    /// Whether [`native`](Self::native) has a handle to give, as it has on every GPU.
    #[doc(alias = "has_native_event")]
    pub fn has_native(&self) -> bool {
        self.device_state().native().is_ok()
    }

    /// A `CUevent` or `hipEvent_t` that is complete when this event is done. It is for waiting on
    /// and asking about, never for recording. It has a time only if this event has.
    #[doc(alias = "get_native", alias = "cu_event")]
    pub fn native(&self) -> Result<BorrowedHandle<'_, Self>> {
        let device = self.device_state();
        device.operation("native", || {
            device.native()?;
            Ok(BorrowedHandle::at(device.id.backend, self.raw()?.0))
        })
    }
}
