//! What a kernel's parameters are, and which Rust types fit them.

use std::any::{TypeId, type_name};
use std::ffi::c_void;
use std::fmt;

use crate::image::{Holds, Slot};

/// A kind of number.
///
/// ```
/// use offhand_host::Scalar;
///
/// assert_eq!(Scalar::of::<u32>(), Some(Scalar::U32));
/// assert_eq!(Scalar::of::<[u32; 2]>(), None);
/// assert_eq!(Scalar::Bf16.bytes(), 2);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is the Rust type of the same name")]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
}

impl Scalar {
    /// The kind of a Rust type, if it is a number. `usize` and `isize` are 64 bits wide.
    #[inline]
    pub fn of<T: 'static>() -> Option<Self> {
        macro_rules! first_of {
            ($($rust:ty => $scalar:ident),*) => {
                $(if TypeId::of::<T>() == TypeId::of::<$rust>() { Some(Self::$scalar) } else)* { None }
            };
        }
        first_of!(f32 => F32, i32 => I32, u32 => U32, f64 => F64, usize => U64, u64 => U64,
            isize => I64, i64 => I64, u8 => U8, i8 => I8, u16 => U16, i16 => I16, bool => Bool,
            half::f16 => F16, half::bf16 => Bf16)
    }

    /// Its size.
    #[inline]
    pub const fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub(crate) const SIGNED: [Self; 4] = [Self::I8, Self::I16, Self::I32, Self::I64];
    pub(crate) const UNSIGNED: [Self; 4] = [Self::U8, Self::U16, Self::U32, Self::U64];
}

/// The type of a value that a kernel takes, or that one of its pointers points to.
///
/// ```
/// # use offhand_host::{Scalar, Type};
/// assert_eq!(Type::Vector(Scalar::F32, 4).bytes(), Some(16));
/// assert_eq!(Type::Vector(Scalar::F32, 4).scalar(), Some(Scalar::F32));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// `void`, or a type that is only declared.
    Opaque,
    /// A number.
    Scalar(Scalar),
    /// An `enum` or a character, such as `char` or `wchar_t`: an integer of this size, with either sign.
    Integer(Scalar),
    /// A built-in vector such as `float4` or `__half2`, with its number of elements.
    Vector(Scalar, usize),
    /// A pointer, in a table of them.
    Pointer,
    /// Any other type, with its size in bytes.
    Struct(usize),
}

impl Type {
    /// Its size, if it has one.
    #[inline]
    pub const fn bytes(self) -> Option<usize> {
        match self {
            Self::Opaque => None,
            Self::Scalar(scalar) | Self::Integer(scalar) => Some(scalar.bytes()),
            Self::Vector(scalar, count) => Some(scalar.bytes() * count),
            Self::Pointer => Some(size_of::<usize>()),
            Self::Struct(bytes) => Some(bytes),
        }
    }

    /// The numbers that it is made of, if that is known.
    pub const fn scalar(self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) | Self::Integer(scalar) | Self::Vector(scalar, _) => Some(scalar),
            Self::Opaque | Self::Pointer | Self::Struct(_) => None,
        }
    }
}

/// How a parameter is passed.
///
/// ```
/// # use offhand_host::Passing;
/// # let device = offhand_host::devices().remove(0);
/// let kernel = device.compile("__global__ void k(const void*) {}")?.kernel("k")?;
/// assert_eq!(kernel.parameters()[0].passing, Passing::ConstPointer);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// `T`.
    Value,
    /// `const T*`, which takes any view.
    ConstPointer,
    /// `T*`, which takes a mutable view.
    MutPointer,
}

/// One parameter of a kernel, as its compiler saw it. It displays as its C++ type.
///
/// A binary image says less. What it does not mark as a pointer shows as a value, though 8 bytes
/// may still take a view, and a pointer shows as mutable, though it takes any view.
///
/// ```
/// # use offhand_host::{Passing, Scalar, Type};
/// # let device = offhand_host::devices().remove(0);
/// let kernel = device.compile("__global__ void k(float* y, long n) {}")?.kernel("k")?;
/// let [y, n] = kernel.parameters() else { panic!() };
/// assert_eq!((y.passing, y.element), (Passing::MutPointer, Type::Scalar(Scalar::F32)));
/// assert_eq!((n.to_string(), n.bytes()), ("long".into(), 8));
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its type in C++.
    pub type_name: String,
    /// Whether it is a pointer.
    pub passing: Passing,
    /// The type of the value, or of what the pointer points to.
    pub element: Type,
    /// The alignment of `element`, in bytes.
    pub alignment: usize,
    /// All that is known, if it comes from an image.
    pub(crate) slot: Option<Slot>,
}

impl From<Slot> for Parameter {
    fn from(slot @ Slot { bytes, holds }: Slot) -> Self {
        let sized = |kinds: &[Scalar]| kinds.iter().copied().find(|kind| kind.bytes() == bytes);
        let (what, element) = match holds {
            Holds::Pointer => ("a pointer".into(), Some(Type::Opaque)),
            Holds::Integer => {
                let or = if slot.takes_pointer() { "a pointer or " } else { "" };
                let element = sized(&Scalar::SIGNED).map(Type::Integer);
                (format!("{or}an integer of {bytes} bytes"), element)
            }
            Holds::Float => {
                let element = sized(&[Scalar::F16, Scalar::F32, Scalar::F64]).map(Type::Scalar);
                (format!("a float of {bytes} bytes"), element)
            }
            Holds::Value => (format!("a value of {bytes} bytes"), None),
            Holds::Anything => (format!("{bytes} bytes"), None),
        };
        let passing = if holds == Holds::Pointer { Passing::MutPointer } else { Passing::Value };
        let element = element.unwrap_or(Type::Struct(bytes));
        Self { type_name: what, passing, element, alignment: 1, slot: Some(slot) }
    }
}

impl Slot {
    /// All that is known of a parameter, if it comes from an image.
    #[inline]
    pub fn of(parameter: &Parameter) -> Option<Self> {
        parameter.slot
    }

    /// Whether an address fits.
    pub fn takes_pointer(self) -> bool {
        self.bytes == size_of::<usize>() && !matches!(self.holds, Holds::Float | Holds::Value)
    }

    /// Whether a value of these bytes fits. `rust` is `None` if its type is not to be checked.
    pub fn takes_value(self, rust: Option<RustType>, bytes: usize) -> bool {
        let is_float = |it| matches!(it, Scalar::F16 | Scalar::Bf16 | Scalar::F32 | Scalar::F64);
        let suits = |rust: RustType| match self.holds {
            Holds::Pointer => false,
            // Half types are passed as their bits.
            Holds::Integer => bytes == 2 || !rust.scalar.is_some_and(is_float),
            Holds::Float => rust.scalar.is_none_or(is_float),
            Holds::Value | Holds::Anything => true,
        };
        bytes == self.bytes && rust.is_none_or(suits)
    }
}

impl Parameter {
    /// Whether it takes a view: it is a pointer, or 8 bytes of an image that could be one.
    pub fn may_take_pointer(&self) -> bool {
        self.passing != Passing::Value || self.slot.is_some_and(Slot::takes_pointer)
    }

    /// The size of the argument.
    pub fn bytes(&self) -> usize {
        match self.passing {
            Passing::Value => self.element.bytes().unwrap_or_default(),
            _ => size_of::<usize>(),
        }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.type_name)
    }
}

/// The type of a Rust value or element.
#[derive(Clone, Copy, Debug)]
pub struct RustType {
    /// What kind of number it is, if it is one.
    pub scalar: Option<Scalar>,
    /// Its size.
    pub bytes: usize,
    /// Its name in Rust.
    pub name: fn() -> &'static str,
}

impl RustType {
    /// Describes `T`.
    #[inline]
    pub fn of<T: 'static>() -> Self {
        Self { scalar: Scalar::of::<T>(), bytes: size_of::<T>(), name: type_name::<T> }
    }

    /// Whether a Rust value, or if `in_memory` a buffer's element, of this type may stand for `wanted`.
    #[inline]
    pub fn fits(self, wanted: Type, in_memory: bool) -> bool {
        let same_size = wanted.bytes() == Some(self.bytes);
        let Some(given) = self.scalar else {
            return match wanted {
                Type::Opaque => true,
                Type::Scalar(wanted) => same_size && matches!(wanted, Scalar::F16 | Scalar::Bf16),
                _ => same_size,
            };
        };
        let is_unsigned = || Scalar::UNSIGNED.contains(&given);
        match wanted {
            Type::Opaque => true,
            // `bool` cannot be a buffer's element.
            Type::Scalar(Scalar::Bool) if in_memory => given == Scalar::U8,
            Type::Scalar(wanted) => given == wanted,
            Type::Integer(_) => same_size && (is_unsigned() || Scalar::SIGNED.contains(&given)),
            Type::Vector(wanted, _) => given == wanted && (in_memory || same_size),
            Type::Pointer => same_size && is_unsigned(),
            Type::Struct(_) => same_size && in_memory && is_unsigned(),
        }
    }

    /// A parameter that takes a `T`, or points to one. Messages call its type `type_name`.
    pub fn parameter<T: 'static>(type_name: &str, passing: Passing) -> Parameter {
        let element = match Scalar::of::<T>() {
            Some(scalar) => Type::Scalar(scalar),
            None if TypeId::of::<T>() == TypeId::of::<c_void>() => Type::Opaque,
            None => Type::Struct(size_of::<T>()),
        };
        let (type_name, alignment) = (type_name.into(), align_of::<T>());
        Parameter { type_name, passing, element, alignment, slot: None }
    }
}
