//! Launches: the drivers' checks, then a run on the host with the device's memory open.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use offhand_core::driver::LaunchRequest;
use offhand_fake_protocol::Vendor;
use offhand_host::kernel::Launch;

use super::code::*;
use super::context::Context;
use super::device::THREADS_PER_BLOCK;
use super::memory::Allocation;
use super::module::Function;
use super::{Call, Engine};
use crate::kernel::Points;

/// Below this, an address is null or the dangling pointer of something empty.
const FIRST_ADDRESS: usize = 64 << 10;

pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub is_cooperative: bool,
}

/// The two ways in which a launch is given its arguments.
pub enum Arguments<'a> {
    /// A pointer to each. The driver reads as many, of such sizes, as the kernel has.
    Each(*const *const u8),
    Packed(&'a [u8]),
}

impl Call {
    fn check_geometry(self, function: &Function, geometry: &Geometry) -> Result {
        let (Geometry { grid, block, shared_bytes, .. }, model) = (geometry, self.model());
        let fits = |sizes: &[u32; 3], limits: [u32; 3]| {
            sizes.iter().zip(limits).all(|(size, limit)| (1..=limit).contains(size))
        };
        require(fits(grid, model.grid) && fits(block, model.block))?;
        let threads: u32 = block.iter().product();
        require(threads <= THREADS_PER_BLOCK)?;
        require(*shared_bytes <= function.dynamic_shared_bytes.load(SeqCst))?;
        let wraps =
            grid.iter().zip(block).any(|(&blocks, &each)| blocks.checked_mul(each).is_none());
        if wraps && self.vendor == Vendor::Rocm {
            return Err(self.violation(INVALID_VALUE, "HIP 7.2 wraps 2^32 threads along an axis"));
        }
        let bounded = threads <= function.host.threads_per_block;
        if bounded { Ok(()) } else { Err(self.vendor.pick(INVALID_VALUE, LAUNCH_FAILED)) }
    }

    /// The memory that a pointer argument names.
    fn pointee(self, context: &Context, address: usize) -> Result<Option<Arc<Allocation>>> {
        let reached = |at| self.find(at).filter(|allocation| allocation.is_reached_by(context));
        match reached(address) {
            Some(allocation) => Ok(Some(allocation)),
            // A pointer one past the end is never followed.
            None if address < FIRST_ADDRESS || reached(address - 1).is_some() => Ok(None),
            None => {
                let what = format!("the kernel's device cannot reach its argument {address:#x}");
                Err(self.violation(ILLEGAL_ADDRESS, what))
            }
        }
    }

    /// # Safety
    /// The arguments fit the kernel, and running it with them is sound.
    pub unsafe fn launch(
        self,
        function: usize,
        geometry: Geometry,
        arguments: Arguments<'_>,
        stream: usize,
    ) -> Result {
        let (function, context) = (self.function(function)?, self.context()?);
        self.check_geometry(&function, &geometry)?;
        if !function.module.runs {
            return Err(NOT_SUPPORTED);
        }
        let (offsets, bytes) = function.layout();
        let (mut packed, mut held) = (vec![0u8; bytes], Vec::new());
        for (index, (parameter, &offset)) in function.parameters.iter().zip(&offsets).enumerate() {
            let range = offset as usize..(offset + parameter.bytes) as usize;
            let value = match arguments {
                Arguments::Each(list) if list.is_null() => return Err(INVALID_VALUE),
                // SAFETY: the caller's promise.
                Arguments::Each(list) => unsafe {
                    std::slice::from_raw_parts(*list.add(index), range.len())
                },
                Arguments::Packed(all) => all.get(range.clone()).ok_or(INVALID_VALUE)?,
            };
            match (parameter.points, value.try_into().map(usize::from_ne_bytes)) {
                (Points::Yes, Ok(address)) => held.extend(self.pointee(&context, address)?),
                (Points::Perhaps, Ok(address)) => held.extend(self.find(address)),
                _ => {}
            }
            packed[range].copy_from_slice(value);
        }
        let Geometry { grid, block, shared_bytes, is_cooperative } = geometry;
        // A real driver has compiled the kernel by now, so its stream never waits for that.
        // SAFETY: `function` holds its module.
        unsafe { offhand_host::kernel::prepare(function.host.raw, block) }
            .map_err(|error| self.violation(LAUNCH_FAILED, error.to_string()))?;
        let engine = Engine::of(self.vendor);
        let work = move || {
            let reached = engine.devices.iter().filter(|device| context.reaches(device.index));
            let windows: Vec<_> = reached.filter_map(|d| Some(d.arena.get()?.open())).collect();
            let (arguments, offsets) = (&*packed, &*offsets);
            let request = LaunchRequest {
                function: function.host.raw,
                grid,
                block,
                shared_bytes,
                arguments,
                offsets,
                ticket: 0,
                declared: None,
            };
            // SAFETY: the request was checked, `function` holds its module, and the caller's promise.
            let launch = unsafe { Launch::new(&request) };
            if let Err(error) = launch.and_then(|it| it.cooperative(is_cooperative).run()) {
                // A GPU's driver prints a failed assertion too.
                eprintln!("fake driver: {error}");
                context.lose(engine.vendor.pick(ASSERT, LAUNCH_FAILED));
            }
            context.holds_output.store(true, SeqCst);
            drop(windows);
        };
        self.submit_or_record(stream, held, work).map(drop)
    }
}
