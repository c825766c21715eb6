//! The type of an element, as a value.

use std::fmt;
use std::str::FromStr;

use bytemuck::Pod;
use half::{bf16, f16};
use offhand_core::refuse;

use crate::{Error, Result, Scalar, memory};

/// DLPack's `DLDataType`. It displays as NumPy would name it.
///
/// ```
/// use offhand_runtime::untyped::{DataType, Element};
///
/// assert_eq!(<[f32; 4]>::DATA_TYPE, DataType { code: 2, bits: 32, lanes: 4 });
/// assert_eq!(<[f32; 4]>::DATA_TYPE.to_string(), "float32x4");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct DataType {
    /// A `DLDataTypeCode`.
    pub code: u8,
    /// The size of one lane.
    pub bits: u8,
    /// 1, unless it is a vector.
    pub lanes: u16,
}

impl DataType {
    // The values of `DLDataTypeCode`.
    pub(super) const SIGNED: u8 = 0;
    pub(super) const UNSIGNED: u8 = 1;
    const FLOAT: u8 = 2;
    const OPAQUE: u8 = 3;
    const BFLOAT: u8 = 4;
    const COMPLEX: u8 = 5;
    const BOOLEAN: u8 = 6;

    /// One byte that is 0 or 1.
    pub const BOOL: Self = Self::one(Self::BOOLEAN, 8);
    /// A pair of `f32`.
    pub const COMPLEX64: Self = Self::one(Self::COMPLEX, 64);
    /// A pair of `f64`.
    pub const COMPLEX128: Self = Self::one(Self::COMPLEX, 128);

    const fn one(code: u8, bits: u8) -> Self {
        Self { code, bits, lanes: 1 }
    }

    /// A struct of this size, whose fields are unknown.
    pub const fn record(bytes: u16) -> Self {
        Self { code: Self::OPAQUE, bits: 8, lanes: bytes }
    }

    /// Whether only its size is known. So it is with DLPack's floats of 8 bits or fewer.
    pub(super) fn is_record(self) -> bool {
        self.code == Self::OPAQUE || self.code > Self::BOOLEAN
    }

    /// The number that it is, if it is one.
    #[inline]
    pub fn scalar(self) -> Option<Scalar> {
        use Scalar::*;
        Some(match (self.code, self.bits, self.lanes) {
            (Self::BOOLEAN, 8, 1) => Bool,
            (Self::SIGNED, 8, 1) => I8,
            (Self::SIGNED, 16, 1) => I16,
            (Self::SIGNED, 32, 1) => I32,
            (Self::SIGNED, 64, 1) => I64,
            (Self::UNSIGNED, 8, 1) => U8,
            (Self::UNSIGNED, 16, 1) => U16,
            (Self::UNSIGNED, 32, 1) => U32,
            (Self::UNSIGNED, 64, 1) => U64,
            (Self::FLOAT, 16, 1) => F16,
            (Self::FLOAT, 32, 1) => F32,
            (Self::FLOAT, 64, 1) => F64,
            (Self::BFLOAT, 16, 1) => Bf16,
            _ => return None,
        })
    }

    /// The number that it is, or that a vector or a complex number is made of.
    pub fn part(self) -> Option<Scalar> {
        match self.code {
            Self::COMPLEX => Self::one(Self::FLOAT, self.bits / 2).scalar(),
            code => Self::one(code, self.bits).scalar(),
        }
    }

    /// Its size, or an error if that is not a whole number of bytes.
    #[inline]
    pub fn bytes(self) -> Result<usize> {
        self.element().map(|element| element.size())
    }

    #[inline]
    pub(crate) fn element(self) -> Result<memory::Element> {
        let bits = usize::from(self.bits) * usize::from(self.lanes);
        if bits == 0 || !bits.is_multiple_of(8) {
            refuse!(Unsupported, "an element of {self} has {bits} bits, which is not whole bytes");
        }
        let part_bits = self.bits >> u8::from(self.code == Self::COMPLEX);
        let alignment = 1 << (part_bits | 128).trailing_zeros().saturating_sub(3);
        Ok(memory::Element::from_size_align(bits / 8, alignment).expect("both are small"))
    }

    /// Refuses to stand for elements of another size.
    pub(crate) fn check_replaces(self, other: Self) -> Result<()> {
        if self.bytes()? != other.bytes()? {
            refuse!(ShapeMismatch, "{other} cannot become {self}: their sizes differ");
        }
        Ok(())
    }
}

impl From<Scalar> for DataType {
    #[inline]
    fn from(scalar: Scalar) -> Self {
        use Scalar::*;
        let code = match scalar {
            Bool => Self::BOOLEAN,
            I8 | I16 | I32 | I64 => Self::SIGNED,
            U8 | U16 | U32 | U64 => Self::UNSIGNED,
            F16 | F32 | F64 => Self::FLOAT,
            Bf16 => Self::BFLOAT,
        };
        Self::one(code, 8 * scalar.bytes() as u8)
    }
}

impl FromStr for DataType {
    type Err = Error;

    /// A number's type, by the name that it displays as.
    fn from_str(name: &str) -> Result<Self> {
        use Scalar::*;
        let real = [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F32, F64];
        let all = || real.map(Self::from).into_iter().chain([Self::COMPLEX64, Self::COMPLEX128]);
        match all().find(|known| known.to_string() == name) {
            Some(found) => Ok(found),
            None => {
                let names: Vec<_> = all().map(|known| known.to_string()).collect();
                refuse!(InvalidArgument, "{name:?} is none of {}", names.join(", "))
            }
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = ["int", "uint", "float", "opaque", "bfloat", "complex", "bool"];
        match names.get(usize::from(self.code)) {
            Some(_) if *self == Self::BOOL => f.write_str("bool")?,
            Some(name) => write!(f, "{name}{}", self.bits)?,
            None => write!(f, "type {} of {} bits", self.code, self.bits)?,
        }
        if self.lanes == 1 { Ok(()) } else { write!(f, "x{}", self.lanes) }
    }
}

/// A Rust type that DLPack has a name for. Implement it for your own complex or 8-bit floats.
pub trait Element: Pod {
    /// That name. It must have the type's size.
    const DATA_TYPE: DataType;
}

macro_rules! elements {
    ($($code:ident: $($type:ty),*;)*) => {$($(
        impl Element for $type {
            const DATA_TYPE: DataType = DataType::one(DataType::$code, 8 * size_of::<Self>() as u8);
        }
    )*)*};
}

elements! {
    SIGNED: i8, i16, i32, i64, isize;
    UNSIGNED: u8, u16, u32, u64, usize;
    FLOAT: f16, f32, f64;
    BFLOAT: bf16;
}

impl<T: Element, const LANES: usize> Element for [T; LANES] {
    const DATA_TYPE: DataType = {
        let lanes = T::DATA_TYPE.lanes as usize * LANES;
        assert!(lanes <= u16::MAX as usize, "DLPack has at most 65535 lanes");
        DataType { lanes: lanes as u16, ..T::DATA_TYPE }
    };
}

/// The data type of `T`, once it is known to have `T`'s size.
pub(crate) fn of<T: Element>() -> Result<DataType> {
    let (data_type, bytes) = (T::DATA_TYPE, size_of::<T>());
    if data_type.bytes()? != bytes {
        let name = std::any::type_name::<T>();
        refuse!(InvalidArgument, "{name} has {bytes} bytes, so it cannot be {data_type}");
    }
    Ok(data_type)
}
