//! Cooperative launches.
#![allow(unsafe_code)]

use offhand_core::driver::{LaunchRequest, RawStream};
use offhand_core::scheduler::{Grouping, Wanted};
use offhand_core::{Result, refuse};
use offhand_gpu::{Api, GroupingVendor, argument_list};

use crate::driver::Rocm;
use crate::types::ATTRIBUTE_COOPERATIVE_LAUNCH;

impl GroupingVendor for Rocm {
    fn check_grouping(api: &Api<Self>, ordinal: u32, wanted: Wanted) -> Result<()> {
        if wanted.has_clusters {
            refuse!(Unsupported, "clusters are only for NVIDIA GPUs");
        }
        if api.attribute(ordinal, ATTRIBUTE_COOPERATIVE_LAUNCH)? == 0 {
            refuse!(Unsupported, "the device has no cooperative launches");
        }
        // Not every release of HIP looks for a capture in this call.
        if wanted.is_captured {
            refuse!(NotCapturable, "on AMD, a cooperative launch cannot go into a graph");
        }
        Ok(())
    }

    unsafe fn launch_grouped(
        api: &Api<Self>,
        stream: RawStream,
        request: &LaunchRequest<'_>,
        _: Grouping,
    ) -> Result<()> {
        let LaunchRequest { function, grid, block: [x, y, z], shared_bytes, .. } = *request;
        let mut arguments = Default::default();
        argument_list(request, &mut arguments);
        // SAFETY: the request is checked, and all that the call points to outlives it.
        api.check(unsafe {
            api.vendor.own.hipModuleLaunchCooperativeKernel(
                function,
                grid[0],
                grid[1],
                grid[2],
                x,
                y,
                z,
                shared_bytes,
                stream,
                arguments.as_ptr(),
            )
        })
    }
}
