//! The part of a device's contract that is about where blocks run, and about its copy engine for
//! tensors. It is under the terms of [`driver`](crate::driver).
#![allow(unsafe_code)]
#![expect(clippy::missing_safety_doc, reason = "the driver's contract covers every method")]

use crate::Result;
use crate::driver::{LaunchRequest, RawFunction, RawStream};

/// Which blocks of a launch must run at the same time.
#[derive(Clone, Copy, Debug)]
pub struct Grouping {
    /// All of them, and they are known to fit.
    pub is_cooperative: bool,
    /// Those of each cluster of this shape, which divides the grid.
    pub cluster: Option<[u32; 3]>,
}

/// What a launch asks for, whatever its sizes.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    /// All its blocks at once.
    pub is_cooperative: bool,
    /// Clusters.
    pub has_clusters: bool,
    /// It goes into a graph.
    pub is_captured: bool,
}

/// How a tile's rows are shuffled in shared memory, to spread them over its banks.
///
/// ```
/// assert_eq!(offhand_core::Swizzle::Bytes64.span_bytes(), Some(64));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Swizzle {
    /// They are not.
    #[default]
    None,
    /// In pieces of 16 bytes, within 32.
    Bytes32,
    /// Within 64.
    Bytes64,
    /// Within 128.
    Bytes128,
}

impl Swizzle {
    /// The longest row that a tile may have with it.
    pub const fn span_bytes(self) -> Option<usize> {
        match self {
            Self::None => None,
            Self::Bytes32 => Some(32),
            Self::Bytes64 => Some(64),
            Self::Bytes128 => Some(128),
        }
    }
}

/// What a tensor's elements are, which decides how a reduction adds them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the Rust type of the same name")]
pub enum Element {
    U8,
    U16,
    U32,
    I32,
    U64,
    I64,
    F16,
    Bf16,
    F32,
    F64,
}

/// A tensor and its tile, within the limits of the hardware. Axes go from the innermost outwards.
#[derive(Clone, Copy, Debug)]
pub struct TensorRequest<'a> {
    /// Its first element, as kernels see it.
    pub device_address: usize,
    /// Its elements.
    pub element: Element,
    /// Elements along each axis.
    pub shape: &'a [u64],
    /// The step along each axis but the innermost.
    pub pitches_bytes: &'a [u64],
    /// Elements of a tile along each axis.
    pub tile: &'a [u32],
    /// How a tile lies in shared memory.
    pub swizzle: Swizzle,
}

/// The size of a `CUtensorMap`.
pub const TENSOR_MAP_BYTES: usize = 128;

/// What a device can tell and do besides a plain launch. What it lacks is `Unsupported`.
///
/// # Safety
/// As for [`Driver`](crate::driver::Driver).
pub unsafe trait Scheduler {
    /// The registers that each of a kernel's threads uses.
    unsafe fn registers(&self, function: RawFunction) -> Result<u32>;
    /// How many of a kernel's blocks the whole device holds at once.
    unsafe fn resident_blocks(
        &self,
        function: RawFunction,
        threads: u32,
        shared_bytes: u32,
    ) -> Result<u32>;
    /// The only cluster that a kernel can run with, if it names one.
    unsafe fn required_cluster(&self, function: RawFunction) -> Result<Option<[u32; 3]>>;
    /// Refuses the kinds of grouping that the device cannot give a kernel, at once or in a graph.
    unsafe fn check_grouping(&self, function: RawFunction, wanted: Wanted) -> Result<()>;
    /// Queues a kernel whose blocks must run together, in a way that has been checked.
    unsafe fn launch_grouped(
        &self,
        stream: RawStream,
        request: &LaunchRequest<'_>,
        grouping: Grouping,
    ) -> Result<()>;
    /// Describes a tensor to the hardware.
    unsafe fn encode_tensor(&self, request: &TensorRequest<'_>) -> Result<[u8; TENSOR_MAP_BYTES]>;
}
