//! Occupancy, which both vendors have, and the way to what only one has.
#![allow(unsafe_code)]
#![allow(unsafe_op_in_unsafe_fn, reason = "each method forwards the contract of `Scheduler` to C")]
#![allow(clippy::missing_safety_doc, reason = "the contract of `Scheduler` covers every method")]

use std::ffi::c_int;

use offhand_core::driver::{Driver, LaunchRequest, RawFunction, RawStream};
use offhand_core::scheduler::{Grouping, Scheduler, TENSOR_MAP_BYTES, TensorRequest, Wanted};
use offhand_core::{Result, refuse};
use smallvec::SmallVec;

use crate::flags::REGISTERS;
use crate::gpu::Gpu;
use crate::{Api, Vendor};

/// The methods of [`Scheduler`] that differ between vendors. `ordinal` is the device's.
pub trait GroupingVendor: Sized {
    /// [`Scheduler::required_cluster`].
    unsafe fn required_cluster(
        _: &Api<Self>,
        _ordinal: u32,
        _: RawFunction,
    ) -> Result<Option<[u32; 3]>> {
        Ok(None)
    }

    /// [`Scheduler::check_grouping`].
    fn check_grouping(api: &Api<Self>, ordinal: u32, wanted: Wanted) -> Result<()>;

    /// [`Scheduler::launch_grouped`].
    unsafe fn launch_grouped(
        api: &Api<Self>,
        stream: RawStream,
        request: &LaunchRequest<'_>,
        grouping: Grouping,
    ) -> Result<()>;

    /// [`Scheduler::encode_tensor`].
    unsafe fn encode_tensor(
        _: &Api<Self>,
        _ordinal: u32,
        _: &TensorRequest<'_>,
    ) -> Result<[u8; TENSOR_MAP_BYTES]> {
        refuse!(Unsupported, "tensor maps are only for NVIDIA GPUs")
    }
}

/// A pointer to each argument, with room for the 256 that C++ guarantees a function.
#[inline]
pub fn argument_list(request: &LaunchRequest<'_>, list: &mut SmallVec<[*const u8; 256]>) {
    let values = request.arguments.as_ptr();
    list.extend(request.offsets.iter().map(|&offset| values.wrapping_add(offset as usize)));
}

// SAFETY: each method makes the driver's call of the same meaning.
unsafe impl<V: Vendor> Scheduler for Gpu<V> {
    unsafe fn registers(&self, function: RawFunction) -> Result<u32> {
        let api = self.api;
        Ok(api.get(0, |to| api.calls.function_attribute(to, REGISTERS, function))? as u32)
    }

    unsafe fn resident_blocks(
        &self,
        function: RawFunction,
        threads: u32,
        shared_bytes: u32,
    ) -> Result<u32> {
        let api = self.api;
        let each = api.get(0, |to| {
            api.calls.occupancy(to, function, threads as c_int, shared_bytes as usize)
        })?;
        Ok(each as u32 * self.info().compute_units)
    }

    unsafe fn required_cluster(&self, function: RawFunction) -> Result<Option<[u32; 3]>> {
        V::required_cluster(self.api, self.info().id.ordinal, function)
    }

    unsafe fn check_grouping(&self, _: RawFunction, wanted: Wanted) -> Result<()> {
        V::check_grouping(self.api, self.info().id.ordinal, wanted)
    }

    unsafe fn launch_grouped(
        &self,
        stream: RawStream,
        request: &LaunchRequest<'_>,
        grouping: Grouping,
    ) -> Result<()> {
        V::launch_grouped(self.api, stream, request, grouping)
    }

    unsafe fn encode_tensor(&self, request: &TensorRequest<'_>) -> Result<[u8; TENSOR_MAP_BYTES]> {
        V::encode_tensor(self.api, self.info().id.ordinal, request)
    }
}
