//! Occupancy and cooperative launches, on the CPU.
#![allow(unsafe_code)]

use offhand_core::driver::{Driver, LaunchRequest, RawFunction, RawStream};
use offhand_core::scheduler::{Grouping, Scheduler, TENSOR_MAP_BYTES, TensorRequest, Wanted};
use offhand_core::{Form, Result, refuse};

use crate::driver::HostDriver;
use crate::kernel;

// SAFETY: a cooperative launch is queued as any other is.
#[expect(unsafe_op_in_unsafe_fn, reason = "each method only passes on the contract's promises")]
unsafe impl Scheduler for HostDriver {
    unsafe fn registers(&self, _: RawFunction) -> Result<u32> {
        refuse!(Unsupported, "the CPU has no count of registers")
    }

    unsafe fn resident_blocks(
        &self,
        function: RawFunction,
        threads: u32,
        shared_bytes: u32,
    ) -> Result<u32> {
        let blocks = kernel::resident_blocks(function, threads, shared_bytes);
        Ok(blocks.unwrap_or(self.info().compute_units))
    }

    unsafe fn required_cluster(&self, _: RawFunction) -> Result<Option<[u32; 3]>> {
        Ok(None)
    }

    unsafe fn check_grouping(&self, function: RawFunction, wanted: Wanted) -> Result<()> {
        if wanted.has_clusters {
            refuse!(Unsupported, "the CPU has no clusters");
        }
        if let form @ Form::Plain(_) = self.form(function) {
            refuse!(
                Unsupported,
                "only the warp form, which needs clang, has cooperative launches; this is the {form}"
            );
        }
        Ok(())
    }

    unsafe fn launch_grouped(
        &self,
        stream: RawStream,
        request: &LaunchRequest<'_>,
        grouping: Grouping,
    ) -> Result<()> {
        self.queue_launch(stream, request, grouping.is_cooperative)
    }

    unsafe fn encode_tensor(&self, _: &TensorRequest<'_>) -> Result<[u8; TENSOR_MAP_BYTES]> {
        refuse!(Unsupported, "the CPU has no tensor maps")
    }
}
