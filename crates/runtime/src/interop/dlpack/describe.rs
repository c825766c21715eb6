//! Between DLPack's terms and ours: devices, and strides in elements. Nothing here has an effect.

use dlpark::ffi::{DLDevice, DLDeviceType as Type};
use offhand_core::{BackendKind, DeviceId, MemoryKind, refuse};

use super::MAX_RANK;
use crate::Result;
use crate::untyped::Array;

/// What DLPack may call this memory. The first is the best.
pub(super) fn devices(owner: DeviceId, kind: MemoryKind) -> Vec<DLDevice> {
    let any = |device_type| DLDevice { device_type, device_id: 0 };
    let own = |device_type| DLDevice { device_type, device_id: owner.ordinal as i32 };
    let (gpu, pinned) = match owner.backend {
        BackendKind::Cuda => (own(Type::CUDA), any(Type::CUDAHOST)),
        BackendKind::Rocm => (own(Type::ROCM), any(Type::ROCMHOST)),
        _ => return vec![any(Type::CPU)],
    };
    match kind {
        MemoryKind::Pinned | MemoryKind::Coherent => vec![pinned, any(Type::CPU)],
        MemoryKind::Managed if owner.backend == BackendKind::Cuda => {
            vec![any(Type::CUDAMANAGED), gpu, any(Type::CPU)]
        }
        MemoryKind::Managed => vec![gpu, any(Type::CPU)],
        _ => vec![gpu],
    }
}

/// The device and the kind of memory that DLPack names.
pub(super) fn memory(device: DLDevice) -> Result<(DeviceId, MemoryKind)> {
    let (backend, kind) = match device.device_type {
        Type::CPU => (BackendKind::Host, MemoryKind::Pinned),
        Type::CUDA => (BackendKind::Cuda, MemoryKind::Device),
        Type::CUDAHOST => (BackendKind::Cuda, MemoryKind::Pinned),
        Type::CUDAMANAGED => (BackendKind::Cuda, MemoryKind::Managed),
        Type::ROCM => (BackendKind::Rocm, MemoryKind::Device),
        Type::ROCMHOST => (BackendKind::Rocm, MemoryKind::Pinned),
        other => refuse!(Unsupported, "Offhand has no backend for {} memory", name(other)),
    };
    let ordinal = if kind == MemoryKind::Device { device.device_id } else { 0 };
    let Ok(ordinal) = ordinal.try_into() else {
        refuse!(InvalidArgument, "the device id {ordinal} is negative");
    };
    Ok((DeviceId { backend, ordinal }, kind))
}

/// A device type's name in `dlpack.h`.
pub(super) fn name(device_type: Type) -> String {
    let names = "- CPU CUDA CUDAHost OpenCL - - Vulkan Metal VPI ROCM ROCMHost ExtDev CUDAManaged \
                 OneAPI WebGPU Hexagon MAIA Trn";
    match names.split(' ').nth(device_type.0 as usize) {
        None | Some("-") => format!("device type {}", device_type.0),
        Some(name) => format!("kDL{name}"),
    }
}

/// The strides of a valid array.
pub(super) fn strides(array: &Array<'_>) -> Result<[i64; MAX_RANK]> {
    let (element_bytes, mut strides) = (array.data_type.bytes()?, [0; MAX_RANK]);
    for (axis, (&extent, &pitch)) in array.shape.iter().zip(array.pitches).enumerate() {
        if extent > i64::MAX as usize {
            refuse!(Overflow, "the extent {extent} along axis {axis} is too large for DLPack");
        }
        if extent > 1 && !array.shape.contains(&0) && !pitch.is_multiple_of(element_bytes) {
            refuse!(
                Unsupported,
                "the pitch of {pitch} bytes along axis {axis} is not a whole number of \
                 {element_bytes}-byte elements, which DLPack cannot describe"
            );
        }
        strides[axis] = (pitch / element_bytes).try_into().unwrap_or(0);
    }
    Ok(strides)
}

/// The extents and the pitches of a tensor. With no strides, it is packed.
pub(super) fn layout(
    element_bytes: usize,
    extents: &[i64],
    strides: Option<&[i64]>,
) -> Result<[[usize; MAX_RANK]; 2]> {
    let [mut shape, mut pitches] = [[0; MAX_RANK]; 2];
    let mut packed = element_bytes;
    for (axis, &extent) in extents.iter().enumerate().rev() {
        let Ok(count) = usize::try_from(extent) else {
            refuse!(InvalidArgument, "the extent {extent} along axis {axis} is negative");
        };
        // A stride that is never stepped along can be anything.
        pitches[axis] = match strides.filter(|_| count > 1 && !extents.contains(&0)) {
            None => packed,
            Some(strides) => match usize::try_from(strides[axis]) {
                Ok(stride) => stride.saturating_mul(element_bytes),
                Err(_) => refuse!(
                    Unsupported,
                    "the stride {} along axis {axis} is negative; make a contiguous copy first",
                    strides[axis]
                ),
            },
        };
        (shape[axis], packed) = (count, packed.saturating_mul(count));
    }
    Ok([shape, pitches])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_for_memory_leads_back_to_its_backend_or_to_the_cpu() {
        for (backend, kind) in
            BackendKind::ALL.iter().flat_map(|&b| MemoryKind::ALL.map(|k| (b, k)))
        {
            let owner = DeviceId { backend, ordinal: 2 };
            for device in devices(owner, kind) {
                match memory(device).unwrap() {
                    (id, MemoryKind::Device) => assert_eq!(id, owner),
                    (id, _) if id.backend == BackendKind::Host => {
                        assert!(backend == BackendKind::Host || kind.is_host_accessible());
                    }
                    (id, _) => assert!(id.backend == backend && kind.is_host_accessible()),
                }
            }
        }
    }

    #[test]
    fn device_types_have_the_names_of_the_header() {
        let types = [Type::CPU, Type::VULKAN, Type::ROCMHOST, Type::ONEAPI, Type::TRN, Type(5)];
        let names = ["kDLCPU", "kDLVulkan", "kDLROCMHost", "kDLOneAPI", "kDLTrn", "device type 5"];
        assert_eq!(types.map(name), names);
    }
}
