//! Cooperative launches, clusters and tensor maps.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_uint};
use std::ptr;

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::CUlaunchAttributeID::*;
use cudarc::driver::sys::CUtensorMapDataType::*;
use cudarc::driver::sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
use cudarc::driver::sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE;
use cudarc::driver::sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE;
use cudarc::driver::sys::CUtensorMapSwizzle::*;
use cudarc::driver::sys::{CUlaunchAttribute, CUlaunchAttributeValue, CUlaunchConfig};
use offhand_core::driver::{LaunchRequest, RawFunction, RawStream};
use offhand_core::scheduler::{Element, Grouping, TENSOR_MAP_BYTES, TensorRequest, Wanted};
use offhand_core::{Result, refuse};
use offhand_gpu::{Api, GroupingVendor, argument_list};

use crate::driver::Cuda;

/// A `CUtensorMap`, at the alignment of CUDA 13, which is twice that of CUDA 12.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
pub struct TensorMap([u8; TENSOR_MAP_BYTES]);

/// Clusters and tensor maps both came with compute capability 9.0.
fn has_clusters(api: &Api<Cuda>, ordinal: u32) -> Result<bool> {
    Ok(api.attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as _)? >= 9)
}

/// An attribute whose value starts with these words.
fn attribute(id: cudarc::driver::sys::CUlaunchAttributeID, words: &[c_uint]) -> CUlaunchAttribute {
    let mut pad = [0; 64];
    let bytes = words.iter().flat_map(|word| word.to_ne_bytes());
    pad.iter_mut().zip(bytes).for_each(|(to, byte)| *to = byte as _);
    CUlaunchAttribute { id, pad: [0; 4], value: CUlaunchAttributeValue { pad } }
}

impl GroupingVendor for Cuda {
    unsafe fn required_cluster(
        api: &Api<Self>,
        ordinal: u32,
        function: RawFunction,
    ) -> Result<Option<[u32; 3]>> {
        let get = |which| {
            // SAFETY: the function is alive, and the call writes one int.
            api.get(0, |to| unsafe { api.calls.function_attribute(to, which as c_int, function) })
        };
        if !has_clusters(api, ordinal)? {
            return Ok(None);
        }
        let width = get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)?;
        if width == 0 {
            return Ok(None);
        }
        let (height, depth) = (
            get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT)?,
            get(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)?,
        );
        Ok(Some([width, height, depth].map(|blocks| blocks.max(1) as u32)))
    }

    fn check_grouping(api: &Api<Self>, ordinal: u32, wanted: Wanted) -> Result<()> {
        if wanted.is_cooperative
            && api.attribute(ordinal, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH as _)? == 0
        {
            refuse!(Unsupported, "the device has no cooperative launches");
        }
        if wanted.has_clusters && !has_clusters(api, ordinal)? {
            refuse!(Unsupported, "clusters need compute capability 9.0");
        }
        Ok(())
    }

    unsafe fn launch_grouped(
        api: &Api<Self>,
        stream: RawStream,
        request: &LaunchRequest<'_>,
        grouping: Grouping,
    ) -> Result<()> {
        let mut attributes = Vec::new();
        if grouping.is_cooperative {
            attributes.push(attribute(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &[1]));
        }
        if let Some(cluster) = grouping.cluster {
            attributes.push(attribute(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &cluster));
        }
        let LaunchRequest { function, grid, block, shared_bytes, .. } = *request;
        let config = CUlaunchConfig {
            gridDimX: grid[0],
            gridDimY: grid[1],
            gridDimZ: grid[2],
            blockDimX: block[0],
            blockDimY: block[1],
            blockDimZ: block[2],
            sharedMemBytes: shared_bytes,
            hStream: stream.0 as _,
            attrs: attributes.as_mut_ptr(),
            numAttrs: attributes.len() as c_uint,
        };
        let mut arguments = Default::default();
        argument_list(request, &mut arguments);
        // SAFETY: the request is checked, and all that the call points to outlives it.
        api.check(unsafe {
            api.vendor.own.cuLaunchKernelEx(&config, function, arguments.as_ptr(), ptr::null())
        })
    }

    unsafe fn encode_tensor(
        api: &Api<Self>,
        ordinal: u32,
        request: &TensorRequest<'_>,
    ) -> Result<[u8; TENSOR_MAP_BYTES]> {
        if !has_clusters(api, ordinal)? {
            refuse!(Unsupported, "tensor maps need compute capability 9.0");
        }
        let element = match request.element {
            Element::U8 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
            Element::U16 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
            Element::U32 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
            Element::I32 => CU_TENSOR_MAP_DATA_TYPE_INT32,
            Element::U64 => CU_TENSOR_MAP_DATA_TYPE_UINT64,
            Element::I64 => CU_TENSOR_MAP_DATA_TYPE_INT64,
            Element::F16 => CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
            Element::Bf16 => CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
            Element::F32 => CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
            Element::F64 => CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        };
        let swizzle = match request.swizzle.span_bytes() {
            None => CU_TENSOR_MAP_SWIZZLE_NONE,
            Some(32) => CU_TENSOR_MAP_SWIZZLE_32B,
            Some(64) => CU_TENSOR_MAP_SWIZZLE_64B,
            Some(_) => CU_TENSOR_MAP_SWIZZLE_128B,
        };
        let steps = vec![1; request.shape.len()];
        // SAFETY: each list has an entry for each axis that the call reads.
        let encode = |map| unsafe {
            api.vendor.own.cuTensorMapEncodeTiled(
                map,
                element,
                request.shape.len() as c_uint,
                request.device_address,
                request.shape.as_ptr(),
                request.pitches_bytes.as_ptr(),
                request.tile.as_ptr(),
                steps.as_ptr(),
                CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle,
                CU_TENSOR_MAP_L2_PROMOTION_NONE,
                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        };
        Ok(api.get(TensorMap([0; TENSOR_MAP_BYTES]), encode)?.0)
    }
}
