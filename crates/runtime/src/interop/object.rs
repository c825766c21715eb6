//! OpenMP's interop object.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fmt;

use offhand_core::Priority;
use offhand_core::native::HsaQueue;
use offhand_core::openmp::{Profile, Properties};

use super::{ForeignRuntime, Property, ReturnCode};
use crate::handle::Ownership;
use crate::process::{fork, reaper};
use crate::{Device, Result, Stream};

/// A device's handles in one vendor API, with a stream or queue of its own if that was asked for.
/// It answers as an `omp_interop_t` does. Dropping it does not wait.
///
/// ```
/// use offhand_host::interop::{ForeignRuntime, Property};
///
/// # let device = offhand_host::devices().remove(0);
/// if let Some(interop) = device.interop(&[ForeignRuntime::CudaDriver], true)? {
///     println!("{} gives {:p}", interop.runtime(), interop.ptr::<()>(Property::TargetSync)?);
///     interop.destroy()?;
/// }
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[doc(alias = "omp_interop_t")]
pub struct Interop {
    device: Device,
    properties: Properties,
    /// The `hsa_agent_t` that the device property points at.
    _agent: Option<Box<u64>>,
    stream: Option<Stream>,
    queue: Option<Box<dyn HsaQueue>>,
}

impl Device {
    /// OpenMP's `interop init`: the first of `preferences` that this device has, or else `cuda` on
    /// NVIDIA and `hip` on AMD. The host has none, and gives `None`.
    ///
    /// With `targetsync` the object has a new blocking stream, or for `hsa` a new queue.
    pub fn interop(
        &self,
        preferences: &[ForeignRuntime],
        targetsync: bool,
    ) -> Result<Option<Interop>> {
        let device = self.0;
        device.operation("interop", || {
            let Some(profile) = Profile::choose(device.id.backend, preferences) else {
                return Ok(None);
            };
            let (native, is_hsa) = (device.native()?, profile.runtime == ForeignRuntime::Hsa);
            let context = native.context()?.0;
            let agent = is_hsa.then(|| native.hsa_agent()).transpose()?.map(Box::new);
            let queue = (targetsync && is_hsa).then(|| native.hsa_queue()).transpose()?;
            // SAFETY: the device is current.
            let create = || device.with_driver(|_| unsafe { native.create_blocking_stream() });
            let raw = (targetsync && !is_hsa).then(create).transpose()?;
            let properties = Properties {
                profile,
                ordinal: device.id.ordinal,
                device: agent.as_deref().map_or(native.device() as usize, |at| &raw const *at as _),
                context,
                targetsync: raw.map(|raw| raw.0).or(queue.as_ref().map(|queue| queue.address())),
            };
            let stream =
                raw.map(|raw| Stream::shared(device, raw, Priority::Normal, Ownership::Driver));
            Ok(Some(Interop { device: self.clone(), properties, _agent: agent, stream, queue }))
        })
    }
}

impl Interop {
    /// The device that it is for.
    pub fn device(&self) -> Device {
        self.device.clone()
    }

    /// The API whose handles it gives.
    pub fn runtime(&self) -> ForeignRuntime {
        self.properties.profile.runtime
    }

    /// Its `targetsync` as a stream of ours, on which our work and the vendor's are in order. `None`
    /// if none was asked for, and for `hsa`, whose queue no stream is ordered with.
    pub fn stream(&self) -> Option<&Stream> {
        self.stream.as_ref()
    }

    /// A property that is an integer.
    #[doc(alias = "omp_get_interop_int")]
    pub fn int(&self, property: Property) -> Result<isize, ReturnCode> {
        self.properties.int(property)
    }

    /// A property that is a pointer. It is valid for as long as this object lives.
    #[doc(alias = "omp_get_interop_ptr")]
    pub fn ptr<T>(&self, property: Property) -> Result<*mut T, ReturnCode> {
        self.properties.pointer(property).map(|address| address as *mut T)
    }

    /// A property that is a string.
    #[doc(alias = "omp_get_interop_str")]
    pub fn str(&self, property: Property) -> Result<&'static CStr, ReturnCode> {
        self.properties.string(property)
    }

    /// The C type of a property in this runtime, or `N/A`.
    #[doc(alias = "omp_get_interop_type_desc")]
    pub fn type_description(&self, property: Property) -> &'static CStr {
        self.properties.profile.type_description(property)
    }

    /// OpenMP's `interop use`: waits for all the work on its stream or queue, if it has one.
    #[doc(alias = "use")]
    pub fn synchronize(&self) -> Result<()> {
        self.device.0.operation("synchronize", || {
            self.stream.iter().try_for_each(Stream::synchronize)?;
            self.queue.iter().try_for_each(|queue| queue.drain())
        })
    }

    /// OpenMP's `interop destroy`: waits as [`synchronize`](Self::synchronize) does, and gives up
    /// the stream or queue, also if its work failed.
    pub fn destroy(mut self) -> Result<()> {
        let device = self.device.0;
        device.operation("destroy", || {
            let finished = self.synchronize();
            finished.and(self.queue.take().map_or(Ok(()), |queue| queue.destroy()))
        })
    }
}

impl Drop for Interop {
    fn drop(&mut self) {
        if let Some(queue) = self.queue.take().filter(|_| !fork::in_child()) {
            reaper::soon(move || _ = queue.drain().and(queue.destroy()));
        }
    }
}

impl fmt::Debug for Interop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Interop({} on {})", self.runtime(), self.device.id())
    }
}
