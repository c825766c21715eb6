//! HIP's native objects. A context is only another name for a device.
#![allow(unsafe_code)]

use offhand_core::driver::RawStream;
use offhand_core::native::{Home, HsaQueue, RawContext};
use offhand_core::{DeviceInfo, Result, refuse};
use offhand_gpu::{Api, NativeVendor};

use crate::Agent;
use crate::driver::Rocm;
use crate::queue::Queue;

// SAFETY: the calls are made as `hip_runtime_api.h` describes them.
unsafe impl NativeVendor for Rocm {
    // `hipStreamLegacy` came after ROCm 6.0.
    const LEGACY_STREAM: RawStream = RawStream(0);

    fn primary_context(api: &Api<Self>, ordinal: u32) -> Result<RawContext> {
        let (own, device) = (&api.vendor.own, api.devices[ordinal as usize]);
        // SAFETY: the call writes one handle. HIP does not count these retains.
        api.get(RawContext(0), |to| unsafe { own.hipDevicePrimaryCtxRetain(to, device) })
    }

    unsafe fn home(api: &Api<Self>, context: RawContext) -> Result<Home> {
        for ordinal in 0..api.devices.len() as u32 {
            if Self::primary_context(api, ordinal)? == context {
                return Ok(Home { ordinal, secondary_id: None });
            }
        }
        refuse!(NotFound, "{:#x} is the context of no HIP device", context.0)
    }

    unsafe fn context_of_stream(api: &Api<Self>, stream: RawStream) -> Result<RawContext> {
        // SAFETY: the stream is alive, and the call writes one int.
        let device = api.get(0, |to| unsafe { api.vendor.own.hipStreamGetDevice(stream, to) })?;
        match api.devices.iter().position(|&known| known == device) {
            Some(ordinal) => Self::primary_context(api, ordinal as u32),
            None => refuse!(NotFound, "the stream is on device {device}, which HIP never listed"),
        }
    }

    fn hsa_agent(device: &DeviceInfo) -> Result<u64> {
        Agent::matching(device).map(Agent::handle)
    }

    fn hsa_queue(device: &DeviceInfo) -> Result<Box<dyn HsaQueue>> {
        Ok(Box::new(Queue::new(Agent::matching(device)?)?))
    }
}
