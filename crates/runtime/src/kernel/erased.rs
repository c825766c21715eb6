//! Arguments whose types are values, for bindings to other languages.

use dlpark::ffi::DLDataTypeCode as Code;
use half::{bf16, f16};

use super::argument::{Form, Memory};
use super::arguments::Packer;
use super::{Args, Arguments, Passing};
use crate::Result;
use crate::dlpack::DataType;
use crate::dlpack::erased::AnyView;
use crate::sealed::Sealed;
use offhand_compile::parameter::RustType;

/// How many arguments a kernel is passed, and a function that gives them in order.
pub struct AnyArguments<F>(pub usize, pub F);

impl<'a, F: FnOnce(AnyPacker<'_, 'a>) -> Result<()>> Arguments<'a, AnyPacker<'static, 'static>>
    for AnyArguments<F>
{
    #[inline]
    fn pack(self, packer: &mut Packer<'a>, _: Sealed) -> Result<()> {
        packer.expect(self.0)?;
        self.1(AnyPacker(packer))
    }
}

/// Takes the arguments of an [`AnyArguments`], and checks each against its parameter.
pub struct AnyPacker<'p, 'a>(&'p mut Packer<'a>);

impl<'a> AnyPacker<'_, 'a> {
    /// Passes a value, which has as many bytes as its type.
    #[inline(always)]
    pub fn value(&mut self, data_type: DataType, value: &[u8]) -> Result<()> {
        self.0.push(&Form::Value, Some(rust_type(data_type, value.len())), value)
    }

    /// Passes a null pointer.
    #[inline]
    pub fn null(&mut self) -> Result<()> {
        self.0.push(&Form::Null, None, &[])
    }

    /// Passes a pointer to the first element of a view.
    #[inline(always)]
    pub fn view(&mut self, view: &AnyView<'a>) -> Result<()> {
        if view.writable && self.0.parameter().passing == Passing::MutPointer {
            view.check_writable()?;
        }
        let rust = match view.data_type {
            DataType::BOOL => RustType::of::<u8>(),
            other => rust_type(other, view.operand.element_bytes),
        };
        self.0.push(&Form::Memory(memory(view)), Some(rust), &[])
    }

    /// [`Args::reads`] or [`Args::writes`].
    pub fn declare(&mut self, view: &AnyView<'a>, writes: bool) -> Result<()> {
        self.0.declare(&declared(view, writes)?, writes).map(drop)
    }
}

impl<'a> Args<'a> {
    /// [`reads`](Self::reads) or [`writes`](Self::writes).
    pub fn declare_any(&mut self, view: &AnyView<'a>, writes: bool) -> Result<()> {
        self.declared.push(Form::Memory(declared(view, writes)?));
        Ok(())
    }
}

fn declared<'a>(view: &AnyView<'a>, writes: bool) -> Result<Memory<'a>> {
    if writes {
        view.check_writable()?;
    }
    Ok(Memory { mutable: writes, ..memory(view) })
}

#[inline(always)]
fn memory<'a>(view: &AnyView<'a>) -> Memory<'a> {
    Memory::of(&view.operand, view.operand.storage.map(|it| it.get()), view.writable)
}

/// The Rust type that is checked in the same way.
#[inline(always)]
fn rust_type(data_type: DataType, bytes: usize) -> RustType {
    match (Code(data_type.code), data_type.bits, data_type.lanes) {
        (Code::BOOL, 8, 1) => RustType::of::<bool>(),
        (Code::INT, 8, 1) => RustType::of::<i8>(),
        (Code::INT, 16, 1) => RustType::of::<i16>(),
        (Code::INT, 32, 1) => RustType::of::<i32>(),
        (Code::INT, 64, 1) => RustType::of::<i64>(),
        (Code::UINT, 8, 1) => RustType::of::<u8>(),
        (Code::UINT, 16, 1) => RustType::of::<u16>(),
        (Code::UINT, 32, 1) => RustType::of::<u32>(),
        (Code::UINT, 64, 1) => RustType::of::<u64>(),
        (Code::FLOAT, 16, 1) => RustType::of::<f16>(),
        (Code::FLOAT, 32, 1) => RustType::of::<f32>(),
        (Code::FLOAT, 64, 1) => RustType::of::<f64>(),
        (Code::BFLOAT, 16, 1) => RustType::of::<bf16>(),
        _ => RustType { scalar: None, bytes, name: || "a struct or vector" },
    }
}
