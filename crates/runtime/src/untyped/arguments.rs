//! Arguments whose types are values, for bindings to other languages.

use half::{bf16, f16};
use offhand_compile::image::Slot;
use offhand_compile::parameter::RustType;
use offhand_core::{Error, ErrorKind};

use super::{AnyView, DataType};
use crate::kernel::{ArgumentKind, Packer, Pointee};
use crate::sealed::Sealed;
use crate::{Args, Arguments, Passing, Result, Scalar};

/// How many arguments a kernel is passed, and a function that gives them in order.
pub struct AnyArguments<F>(pub usize, pub F);

impl<'a, F: FnOnce(AnyPacker<'_, 'a>) -> Result<()>> Arguments<'a, AnyPacker<'static, 'static>>
    for AnyArguments<F>
{
    #[inline]
    fn pack(self, packer: &mut Packer<'a>, _: Sealed) -> Result<()> {
        packer.expect(self.0)?;
        self.1(AnyPacker(packer))?;
        packer.check_complete()
    }
}

/// Takes the arguments of an [`AnyArguments`], and checks each against its parameter.
pub struct AnyPacker<'p, 'a>(&'p mut Packer<'a>);

impl<'a> AnyPacker<'_, 'a> {
    /// Passes a value, which has as many bytes as its type.
    #[inline(always)]
    pub fn value(&mut self, data_type: DataType, value: &[u8]) -> Result<()> {
        if data_type.bytes()? != value.len() {
            return Err(self.missized(data_type, value));
        }
        self.0.push(&ArgumentKind::Value, Some(rust_type(data_type, value.len())), value)
    }

    /// Passes a null pointer.
    #[inline]
    pub fn null(&mut self) -> Result<()> {
        self.0.push(&ArgumentKind::Null, None, &[])
    }

    /// Passes a pointer to the first element of a view.
    #[inline(always)]
    pub fn view(&mut self, view: &AnyView<'a>) -> Result<()> {
        let parameter = self.0.parameter()?;
        // An image does not say which of its pointers are `const`, nor mark them all as pointers.
        let is_described = Slot::of(parameter).is_none();
        let fits = match parameter.passing {
            Passing::Value => false,
            Passing::MutPointer if !view.writable => false,
            _ => view.data_type.fits(view.operand.shape, parameter),
        };
        if is_described && !fits {
            return Err(self.mismatch(view));
        }
        if view.writable && parameter.passing == Passing::MutPointer {
            view.check_writable()?;
        }
        self.0.push(&ArgumentKind::Pointee(memory(view)), None, &[])
    }

    /// Passes the bytes of a value. Only their number is checked.
    #[inline]
    pub fn bytes(&mut self, value: &[u8]) -> Result<()> {
        self.0.push(&ArgumentKind::Value, None, value)
    }

    #[cold]
    fn missized(&self, data_type: DataType, value: &[u8]) -> Error {
        let cause = format!("was given {} bytes as one {data_type}", value.len());
        self.0.refusal(ErrorKind::ArgumentMismatch, &cause)
    }

    #[cold]
    fn mismatch(&self, view: &AnyView<'_>) -> Error {
        let (data_type, shape) = (view.data_type, view.operand.shape);
        let array = if view.writable { "an array" } else { "a read-only array" };
        let cause = format!("was given {array} of {data_type} in the shape {shape:?}");
        self.0.refusal(ErrorKind::ArgumentMismatch, &cause)
    }

    /// [`Args::reads`] or [`Args::writes`].
    pub fn declare(&mut self, view: &AnyView<'a>, writes: bool) -> Result<()> {
        self.0.declare(&declared(view, writes)?, writes).map(drop)
    }
}

impl<'a> Args<'a> {
    /// [`reads`](Self::reads) or [`writes`](Self::writes).
    pub fn declare_any(&mut self, view: &AnyView<'a>, writes: bool) -> Result<()> {
        self.declared.push(ArgumentKind::Pointee(declared(view, writes)?));
        Ok(())
    }
}

fn declared<'a>(view: &AnyView<'a>, writes: bool) -> Result<Pointee<'a>> {
    if writes {
        view.check_writable()?;
    }
    Ok(Pointee { mutable: writes, ..memory(view) })
}

#[inline(always)]
fn memory<'a>(view: &AnyView<'a>) -> Pointee<'a> {
    Pointee::of(&view.operand, view.operand.storage.map(|it| it.get()), view.writable)
}

/// The Rust type that is checked in the same way.
#[inline(always)]
fn rust_type(data_type: DataType, bytes: usize) -> RustType {
    match data_type.scalar() {
        Some(Scalar::Bool) => RustType::of::<bool>(),
        Some(Scalar::I8) => RustType::of::<i8>(),
        Some(Scalar::I16) => RustType::of::<i16>(),
        Some(Scalar::I32) => RustType::of::<i32>(),
        Some(Scalar::I64) => RustType::of::<i64>(),
        Some(Scalar::U8) => RustType::of::<u8>(),
        Some(Scalar::U16) => RustType::of::<u16>(),
        Some(Scalar::U32) => RustType::of::<u32>(),
        Some(Scalar::U64) => RustType::of::<u64>(),
        Some(Scalar::F16) => RustType::of::<f16>(),
        Some(Scalar::F32) => RustType::of::<f32>(),
        Some(Scalar::F64) => RustType::of::<f64>(),
        Some(Scalar::Bf16) => RustType::of::<bf16>(),
        None => RustType { scalar: None, bytes, name: || "a struct or vector" },
    }
}
