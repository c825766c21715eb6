//! Views as the tensor memory accelerator of NVIDIA's GPUs takes them.
#![allow(unsafe_code)]

use std::fmt;

use bytemuck::{NoUninit, Pod};
use offhand_core::scheduler::{Element, TENSOR_MAP_BYTES, TensorRequest};
use offhand_core::{Swizzle, refuse};

use super::argument::{ArgumentKind, Passed, Pointee};
use super::{Argument, Scalar};
use crate::sealed::Sealed;
use crate::{Device, Result, View, ViewMut};

/// The limits that `cuda.h` gives for `cuTensorMapEncodeTiled`.
const MOST_AXES: usize = 5;
const MOST_TILE: usize = 256;
const MOST_ELEMENTS: u64 = 1 << 32;
const PITCH_BOUND: u64 = 1 << 40;
const ALIGNMENT: usize = 16;

/// A view and the shape of its tiles, for a kernel's `const __grid_constant__ CUtensorMap`.
///
/// It borrows the view. A launch that is given it is ordered as if it were given the view. The
/// kernel's first coordinate is along the view's last axis, and what lies outside reads as zero.
///
/// ```
/// # use offhand_host::{ErrorKind, Swizzle};
/// # let device = offhand_host::devices().remove(0);
/// let image = device.stream()?.zeros::<f32, 2>([64, 64])?;
/// match device.tensor_map(&image, [8, 32], Swizzle::None) {
///     Ok(map) => println!("{map:?} is an argument, by reference"),
///     Err(error) => assert_eq!(error.kind(), ErrorKind::Unsupported),
/// }
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[doc(alias = "CUtensorMap", alias = "TMA")]
pub struct TensorMap<'a> {
    encoded: [u8; TENSOR_MAP_BYTES],
    memory: Pointee<'a>,
}

impl Device {
    /// A map through which kernels read a view in tiles. It needs an NVIDIA GPU from Hopper on.
    ///
    /// The view has at most 5 axes, and elements of 1, 2, 4 or 8 bytes. Its address, its pitches
    /// and a row of a tile are multiples of 16 bytes. A tile has at most 256 elements along an axis.
    #[doc(alias = "cuTensorMapEncodeTiled")]
    pub fn tensor_map<'a, T: Pod, const N: usize>(
        &self,
        view: impl Into<View<'a, T, N>>,
        tile: [usize; N],
        swizzle: Swizzle,
    ) -> Result<TensorMap<'a>> {
        self.encode(view.into(), tile, swizzle, false)
    }

    /// As [`tensor_map`](Self::tensor_map), for kernels that also write the view.
    pub fn tensor_map_mut<'a, T: Pod, const N: usize>(
        &self,
        view: impl Into<ViewMut<'a, T, N>>,
        tile: [usize; N],
        swizzle: Swizzle,
    ) -> Result<TensorMap<'a>> {
        self.encode(view.into().into(), tile, swizzle, true)
    }

    fn encode<'a, T: Pod, const N: usize>(
        &self,
        view: View<'a, T, N>,
        tile: [usize; N],
        swizzle: Swizzle,
        mutable: bool,
    ) -> Result<TensorMap<'a>> {
        self.0.operation("tensor_map", || {
            let (element, shape) = (element::<T>()?, view.shape());
            let pitches = pitches(&shape, &view.pitches(), size_of::<T>())?;
            check_tile(&tile, size_of::<T>(), swizzle)?;
            let memory = Pointee::of(&view.operand(), view.storage().map(|it| it.get()), mutable);
            let device_address = memory.declare(self.0, mutable, &mut Default::default())?;
            if !device_address.is_multiple_of(ALIGNMENT) {
                refuse!(
                    Misaligned,
                    Figures::Multiple { value: device_address, of: ALIGNMENT },
                    "the view is at {device_address:#x}, which is not a multiple of {ALIGNMENT}"
                );
            }
            let request = TensorRequest {
                device_address,
                element,
                shape: &Vec::from_iter(shape.iter().rev().map(|&count| count as u64)),
                pitches_bytes: &pitches,
                tile: &Vec::from_iter(tile.iter().rev().map(|&count| count as u32)),
                swizzle,
            };
            // SAFETY: the request is within the limits.
            let encoded =
                self.0.with_scheduler("tensor maps", |it| unsafe { it.encode_tensor(&request) })?;
            Ok(TensorMap { encoded, memory })
        })
    }
}

fn element<T: 'static>() -> Result<Element> {
    Ok(match (Scalar::of::<T>(), size_of::<T>()) {
        (Some(Scalar::I32), _) => Element::I32,
        (Some(Scalar::I64), _) => Element::I64,
        (Some(Scalar::F16), _) => Element::F16,
        (Some(Scalar::Bf16), _) => Element::Bf16,
        (Some(Scalar::F32), _) => Element::F32,
        (Some(Scalar::F64), _) => Element::F64,
        (_, 1) => Element::U8,
        (_, 2) => Element::U16,
        (_, 4) => Element::U32,
        (_, 8) => Element::U64,
        (_, bytes) => {
            refuse!(InvalidArgument, "an element has {bytes} bytes; it must have 1, 2, 4 or 8")
        }
    })
}

/// Checks a layout, and gives the pitches of its outer axes from the innermost outwards.
fn pitches(shape: &[usize], pitches_bytes: &[usize], element_bytes: usize) -> Result<Vec<u64>> {
    if !(1..=MOST_AXES).contains(&shape.len()) {
        refuse!(
            InvalidArgument,
            "the view has {} axes; it must have from 1 to {MOST_AXES}",
            shape.len()
        );
    }
    if shape.iter().any(|&count| !(1..=MOST_ELEMENTS).contains(&(count as u64))) {
        refuse!(
            InvalidArgument,
            "the shape is {shape:?}; each axis must have from 1 to 2^32 elements"
        );
    }
    let last = shape.len() - 1;
    if shape[last] > 1 && pitches_bytes[last] != element_bytes {
        refuse!(
            InvalidArgument,
            "the elements of a row are {} bytes apart; they must be adjacent",
            pitches_bytes[last]
        );
    }
    let outer = (0..last).rev().map(|axis| match pitches_bytes[axis] {
        bytes if !bytes.is_multiple_of(ALIGNMENT) || bytes as u64 >= PITCH_BOUND => refuse!(
            Misaligned,
            "the pitch of axis {axis} is {bytes} bytes; it must be a multiple of {ALIGNMENT} below 2^40"
        ),
        bytes => Ok(bytes as u64),
    });
    outer.collect()
}

fn check_tile(tile: &[usize], element_bytes: usize, swizzle: Swizzle) -> Result<()> {
    if tile.iter().any(|count| !(1..=MOST_TILE).contains(count)) {
        refuse!(
            InvalidArgument,
            "the tile is {tile:?}; each axis must have from 1 to {MOST_TILE} elements"
        );
    }
    let row_bytes = tile.last().map_or(0, |count| count * element_bytes);
    if !row_bytes.is_multiple_of(ALIGNMENT) {
        refuse!(
            InvalidArgument,
            "a row of the tile has {row_bytes} bytes, which is not a multiple of {ALIGNMENT}"
        );
    }
    if let Some(most) = swizzle.span_bytes().filter(|&most| row_bytes > most) {
        refuse!(
            InvalidArgument,
            "a row of the tile has {row_bytes} bytes; its swizzle allows {most}"
        );
    }
    Ok(())
}

impl<'a, 'b: 'a> Argument<'a, TensorMap<'static>> for &'b TensorMap<'_> {
    fn lower(self, _: Sealed) -> Passed<'a, impl NoUninit> {
        Passed {
            value: self.encoded,
            form: ArgumentKind::TensorMap(self.memory.clone()),
            rust: None,
        }
    }
}

impl fmt::Debug for TensorMap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TensorMap(of {:#x})", self.memory.address)
    }
}
