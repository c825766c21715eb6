//! CUDA's native objects. A device can have many contexts.
#![allow(unsafe_code)]

use cudarc::driver::sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_CONTEXT;
use cudarc::driver::sys::CUresult::CUDA_ERROR_INVALID_VALUE;
use offhand_core::driver::{Entered, RawFunction, RawStream};
use offhand_core::native::{Home, RawContext};
use offhand_core::{Result, refuse};
use offhand_gpu::{Api, NativeVendor, Status, Vendor};

use crate::driver::Cuda;

const NO_CONTEXT: RawContext = RawContext(0);
const WAS_CURRENT: Entered = Entered(0);
pub const PUSHED: Entered = Entered(1);

// SAFETY: the calls are made as `cuda.h` describes them.
unsafe impl NativeVendor for Cuda {
    const LEGACY_STREAM: RawStream = RawStream(1);

    #[inline]
    fn primary_context(api: &Api<Self>, ordinal: u32) -> Result<RawContext> {
        let Self { own, primary_contexts } = &api.vendor;
        let retain = || {
            let device = api.devices[ordinal as usize];
            // SAFETY: the call writes one handle.
            api.get(NO_CONTEXT, |to| unsafe { own.cuDevicePrimaryCtxRetain(to, device) })
        };
        primary_contexts[ordinal as usize].get_or_try_init(retain).copied()
    }

    unsafe fn home(api: &Api<Self>, context: RawContext) -> Result<Home> {
        let own = &api.vendor.own;
        // SAFETY: the context is alive, and each query writes one value of the type given.
        unsafe {
            let entered = Self::enter_context(api, context)?;
            let device = api.get(0, |to| own.cuCtxGetDevice(to));
            api.vendor.leave(entered);
            let device = device?;
            let Some(ordinal) = api.devices.iter().position(|&known| known == device) else {
                refuse!(
                    NotFound,
                    "the context is on device {device}, which the driver never listed"
                );
            };
            let ordinal = ordinal as u32;
            // To retain a primary context that nobody has would be to create it.
            let active = api.get(0, |to| own.cuDevicePrimaryCtxGetState(device, &mut 0, to))?;
            if active != 0 && Self::primary_context(api, ordinal)? == context {
                return Ok(Home { ordinal, secondary_id: None });
            }
            let id = api.get(0, |to| own.cuCtxGetId(context, to))?;
            Ok(Home { ordinal, secondary_id: Some(id) })
        }
    }

    unsafe fn context_of_stream(api: &Api<Self>, stream: RawStream) -> Result<RawContext> {
        // SAFETY: the stream is alive, and the call writes one handle.
        api.get(NO_CONTEXT, |to| unsafe { api.vendor.own.cuStreamGetCtx(stream, to) })
    }

    #[inline]
    unsafe fn enter_context(api: &Api<Self>, context: RawContext) -> Result<Entered> {
        let own = &api.vendor.own;
        // SAFETY: the query writes one handle, and the context is alive.
        unsafe {
            if api.get(NO_CONTEXT, |current| own.cuCtxGetCurrent(current))? == context {
                return Ok(WAS_CURRENT);
            }
            api.check(own.cuCtxPushCurrent_v2(context)).map(|()| PUSHED)
        }
    }

    unsafe fn destroy_context(api: &Api<Self>, context: RawContext) -> Result<()> {
        // SAFETY: the context is ours, and nothing uses it again.
        api.check(unsafe { api.vendor.own.cuCtxDestroy_v2(context) })
    }

    fn context_of_memory(api: &Api<Self>, address: usize) -> Option<RawContext> {
        let which = CU_POINTER_ATTRIBUTE_CONTEXT as _;
        // SAFETY: the call writes one handle, and does not follow the address.
        let context = api.get(0, |to| unsafe { api.calls.pointer_attribute(to, which, address) });
        // Memory from a driver's pool has none.
        Some(RawContext(context.ok()? as usize)).filter(|&context| context != NO_CONTEXT)
    }

    unsafe fn parameter_sizes(
        api: &Api<Self>,
        function: RawFunction,
    ) -> Result<Option<Vec<usize>>> {
        let (own, mut sizes, mut bytes) = (&api.vendor.own, Vec::new(), 0);
        loop {
            // SAFETY: the function is loaded, and the call writes two sizes.
            let status =
                unsafe { own.cuFuncGetParamInfo(function, sizes.len(), &mut 0, &mut bytes) };
            match status.code {
                Status::MISSING => return Ok(None),
                // Only an index past the last parameter shows how many there are.
                code if code == CUDA_ERROR_INVALID_VALUE as i32 => return Ok(Some(sizes)),
                _ => api.check(status).map(|()| sizes.push(bytes))?,
            }
        }
    }
}
