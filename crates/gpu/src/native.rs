//! The contract for native objects, for any driver in the mould of CUDA's.
#![allow(unsafe_code)]
#![allow(unsafe_op_in_unsafe_fn, reason = "each method forwards the contract of `Native` to C")]

use std::cmp::Ordering;

use offhand_core::driver::{Driver, Entered, RawFunction, RawStream};
use offhand_core::native::{Home, HsaQueue, Native, RawContext};
use offhand_core::{DeviceInfo, Priority, Result, refuse};

use crate::gpu::Gpu;
use crate::{Api, Vendor};

/// The handles of the legacy and the per-thread default stream, in both drivers.
const DEFAULT_STREAMS: [RawStream; 2] = [RawStream(1), RawStream(2)];

/// What differs between drivers in their native objects. The provided methods are for what only
/// one of them has.
///
/// # Safety
/// The methods keep the contract of the [`Native`] methods that they serve. Their callers keep it too.
#[allow(clippy::missing_safety_doc, reason = "the trait's contract covers every method")]
pub unsafe trait NativeVendor: Sized {
    /// The name of the legacy default stream that every release of the driver takes.
    const LEGACY_STREAM: RawStream;

    /// A device's primary context.
    fn primary_context(api: &Api<Self>, ordinal: u32) -> Result<RawContext>;
    /// Where a context is.
    unsafe fn home(api: &Api<Self>, context: RawContext) -> Result<Home>;
    /// A stream's context.
    unsafe fn context_of_stream(api: &Api<Self>, stream: RawStream) -> Result<RawContext>;

    /// Makes a context current, for [`Vendor::leave`] to undo.
    unsafe fn enter_context(_api: &Api<Self>, _context: RawContext) -> Result<Entered> {
        refuse!(Unsupported, "the driver has only primary contexts")
    }
    /// Destroys a context that is not a primary one.
    unsafe fn destroy_context(_api: &Api<Self>, _context: RawContext) -> Result<()> {
        refuse!(Unsupported, "the driver has only primary contexts")
    }
    /// The context that owns an address.
    fn context_of_memory(_api: &Api<Self>, _address: usize) -> Option<RawContext> {
        None
    }

    /// The size of each parameter of a kernel.
    unsafe fn parameter_sizes(_api: &Api<Self>, _: RawFunction) -> Result<Option<Vec<usize>>> {
        Ok(None)
    }

    /// The handle of a device's HSA agent.
    fn hsa_agent(_device: &DeviceInfo) -> Result<u64> {
        refuse!(Unsupported, "the device has no HSA agent")
    }
    /// Creates a queue on a device's HSA agent.
    fn hsa_queue(_device: &DeviceInfo) -> Result<Box<dyn HsaQueue>> {
        refuse!(Unsupported, "the device has no HSA agent")
    }
}

// SAFETY: the shared calls only ask and create; `NativeVendor` answers for the rest.
unsafe impl<V: Vendor> Native for Gpu<V> {
    fn device(&self) -> i32 {
        self.api.devices[self.info().id.ordinal as usize]
    }

    fn context(&self) -> Result<RawContext> {
        self.secondary.map_or_else(|| V::primary_context(self.api, self.info().id.ordinal), Ok)
    }

    unsafe fn home(&self, context: RawContext) -> Result<Home> {
        V::home(self.api, context)
    }

    unsafe fn in_context(&self, context: RawContext) -> Box<dyn Driver> {
        let mut gpu = Self::new(self.api, self.info().clone());
        gpu.secondary = Some(context);
        Box::new(gpu)
    }

    unsafe fn destroy_context(&self) -> Result<()> {
        self.secondary.map_or(Ok(()), |context| V::destroy_context(self.api, context))
    }

    fn context_of_memory(&self, address: usize) -> Option<RawContext> {
        V::context_of_memory(self.api, address)
    }

    fn default_stream(&self, stream: RawStream) -> Option<RawStream> {
        // The per-thread stream is a blocking one, so the legacy stream is ordered with it.
        match stream {
            RawStream(0) => Some(stream),
            _ => DEFAULT_STREAMS.contains(&stream).then_some(V::LEGACY_STREAM),
        }
    }

    unsafe fn context_of_stream(&self, stream: RawStream) -> Result<RawContext> {
        V::context_of_stream(self.api, stream)
    }

    unsafe fn stream_priority(&self, stream: RawStream) -> Result<Priority> {
        Ok(match self.api.get(0, |to| self.api.calls.stream_priority(stream, to))?.cmp(&0) {
            Ordering::Less => Priority::High,
            Ordering::Equal => Priority::Normal,
            Ordering::Greater => Priority::Low,
        })
    }

    unsafe fn create_blocking_stream(&self) -> Result<RawStream> {
        self.api.get(RawStream(0), |stream| self.api.calls.create_stream(stream, 0, 0))
    }

    unsafe fn parameter_sizes(&self, function: RawFunction) -> Result<Option<Vec<usize>>> {
        V::parameter_sizes(self.api, function)
    }

    fn hsa_agent(&self) -> Result<u64> {
        V::hsa_agent(self.info())
    }

    fn hsa_queue(&self) -> Result<Box<dyn HsaQueue>> {
        V::hsa_queue(self.info())
    }
}
