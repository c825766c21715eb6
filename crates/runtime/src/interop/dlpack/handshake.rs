//! The `stream` argument of Python's `__dlpack__`, from both sides.
#![allow(unsafe_code)]

use dlpark::ffi::DLDeviceType;
use offhand_core::driver::RawStream;
use offhand_core::{BackendKind, MemoryKind, refuse};

use crate::Result;
use crate::device::DeviceState;
use crate::memory::Operand;
use crate::order::Mode;
use crate::stream::{Lane, Submitter};

/// DLPack's number for CUDA's legacy stream, which is also the driver's.
const CUDA_LEGACY: usize = 1;

/// Who has to follow our work on exported memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Consumer {
    Nobody,
    Host,
    Stream(RawStream),
}

/// Reads the argument, for memory that is exported as being on this type of device.
pub(super) fn consumer(
    device_type: DLDeviceType,
    kind: MemoryKind,
    stream: Option<i64>,
) -> Result<Consumer> {
    let is_cuda = !matches!(device_type, DLDeviceType::ROCM | DLDeviceType::ROCMHOST);
    let on_cpu = device_type == DLDeviceType::CPU;
    Ok(match stream {
        Some(-1) => Consumer::Nobody,
        None if on_cpu || kind.is_host_accessible() => Consumer::Host,
        None => Consumer::Stream(RawStream(if is_cuda { CUDA_LEGACY } else { 0 })),
        Some(stream) if on_cpu => {
            refuse!(InvalidArgument, "a consumer of CPU memory has no stream, but named {stream}")
        }
        Some(0) if is_cuda => {
            refuse!(InvalidArgument, "DLPack forbids stream 0 on CUDA; the legacy stream is 1")
        }
        Some(stream @ (1 | 2)) if !is_cuda => {
            refuse!(InvalidArgument, "DLPack forbids stream {stream} on ROCm; the default is 0")
        }
        Some(stream @ ..0) => refuse!(InvalidArgument, "{stream} is not a stream"),
        Some(stream) => Consumer::Stream(RawStream(stream as usize)),
    })
}

/// The argument that names one of our streams to a producer.
pub(super) fn argument(backend: BackendKind, stream: RawStream) -> Option<i64> {
    match (backend, stream) {
        (BackendKind::Host, _) => None,
        (BackendKind::Cuda, RawStream(0)) => Some(CUDA_LEGACY as i64),
        (_, RawStream(handle)) => Some(handle as i64),
    }
}

impl Consumer {
    /// Puts it behind `ours`, and behind the work that conflicts with this use of `owner`'s memory.
    ///
    /// # Safety
    /// Its stream is alive, and is `owner`'s.
    pub unsafe fn follow(
        self,
        ours: Submitter<'_>,
        owner: &'static DeviceState,
        view: &Operand<'_>,
        mode: Mode,
    ) -> Result<()> {
        match self {
            Self::Nobody => Ok(()),
            Self::Host => ours.lend(view, mode)?.ready().synchronize(),
            Self::Stream(theirs) => ours.on_lane(Lane::Device(owner), |lane| {
                let lease = lane.lend(view, mode)?;
                let ready = lease.ready().raw()?;
                // SAFETY: the lease keeps the event alive, and the caller vouches for the stream.
                owner.with_driver(|driver| unsafe { driver.wait_event(theirs, ready) })
            }),
        }
    }
}
