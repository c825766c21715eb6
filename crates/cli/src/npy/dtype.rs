//! The types of elements, and which of them fit a kernel's parameter.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use npyz::{DType, Endianness, TypeChar};
use offhand::untyped::{DataType, complex_part};
use offhand::{Parameter, Scalar, Type};

use super::Layout;

/// NumPy's name and code for each number. It has no bfloat16, and saves `ml_dtypes`' as raw bytes.
const NUMBERS: [(&str, &str, Scalar); 15] = [
    ("bool", "b1", Scalar::Bool),
    ("int8", "i1", Scalar::I8),
    ("int16", "i2", Scalar::I16),
    ("int32", "i4", Scalar::I32),
    ("int64", "i8", Scalar::I64),
    ("uint8", "u1", Scalar::U8),
    ("uint16", "u2", Scalar::U16),
    ("uint32", "u4", Scalar::U32),
    ("uint64", "u8", Scalar::U64),
    ("float16", "f2", Scalar::F16),
    ("bfloat16", "V2", Scalar::Bf16),
    ("float32", "f4", Scalar::F32),
    ("float64", "f8", Scalar::F64),
    ("complex64", "c8", Scalar::F32),
    ("complex128", "c16", Scalar::F64),
];

/// The type of an array's elements, in this machine's byte order.
#[derive(Clone, Debug, PartialEq)]
pub struct Dtype {
    native: DType,
    /// As a header has it.
    pub(super) descr: String,
    pub bytes: usize,
}

impl Dtype {
    /// From a code with no byte order, such as `f4`.
    fn coded(code: &str) -> Result<Self> {
        let unordered = code.starts_with(['V', 'S']) || code[1..] == *"1";
        let order = if unordered { Endianness::Irrelevant } else { Endianness::of_machine() };
        let native = DType::Plain(format!("{order}{code}").parse()?);
        let bytes = native.num_bytes().context("its elements are too large")?;
        Ok(Self { bytes, descr: native.descr(), native })
    }

    /// A file's type, and the size of the numbers whose bytes must be reversed, if any.
    pub(super) fn of_file(dtype: DType, descr: String) -> Result<(Self, Option<usize>)> {
        ensure!(!dtype.uses_pickled_array(), "it holds Python objects");
        let bytes = dtype.num_bytes().context("its elements are too large")?;
        ensure!(bytes > 0, "its elements are empty");
        let DType::Plain(plain) = &dtype else {
            ensure!(!is_swapped(&dtype), "its records are not in this machine's byte order");
            return Ok((Self { native: dtype, descr, bytes }, None));
        };
        let number_bytes = match plain.type_char() {
            TypeChar::Complex => bytes / 2,
            TypeChar::UnicodeStr => 4,
            TypeChar::RawData | TypeChar::ByteStr => 1,
            _ => bytes,
        };
        let swapped = is_swapped(&dtype) && number_bytes > 1;
        Ok((Self::coded(&plain.to_string()[1..])?, swapped.then_some(number_bytes)))
    }

    fn of_scalar(scalar: Scalar) -> Self {
        let (_, code, _) = NUMBERS.iter().find(|row| row.2 == scalar).expect("all are listed");
        Self::coded(code).expect("the codes are valid")
    }

    /// The type of a new array for this parameter.
    pub fn of_parameter(parameter: &Parameter) -> Result<Self> {
        match (complex_part(parameter), parameter.element) {
            (Some(part), _) => Self::coded(&format!("c{}", 2 * part.bytes())),
            (_, Type::Struct(bytes)) => Self::coded(&format!("V{bytes}")),
            (_, element) => (element.scalar().map(Self::of_scalar))
                .context("that does not give the elements' type; add it, as in :4x5:float32"),
        }
    }

    fn code(&self) -> Option<String> {
        let DType::Plain(plain) = &self.native else { return None };
        Some(plain.to_string()[1..].into())
    }

    /// Its name, and the type of each of its parts.
    pub fn number(&self) -> Option<(&'static str, Scalar)> {
        let code = self.code()?;
        NUMBERS.iter().find(|row| row.1 == code).map(|row| (row.0, row.2))
    }

    /// What the runtime calls it. `None` for a record that is too large to have a name there.
    fn data_type(&self, parameter: &Parameter) -> Option<DataType> {
        match self.number() {
            Some(("complex64", _)) => Some(DataType::COMPLEX64),
            Some(("complex128", _)) => Some(DataType::COMPLEX128),
            Some(("bfloat16", _)) if parameter.element == Type::Struct(2) => {
                Some(DataType::record(2))
            }
            Some((_, scalar)) => Some(scalar.into()),
            None => self.bytes.try_into().ok().map(DataType::record),
        }
    }
}

fn is_swapped(dtype: &DType) -> bool {
    match dtype {
        DType::Plain(plain) => {
            ![Endianness::Irrelevant, Endianness::of_machine()].contains(&plain.endianness())
        }
        DType::Array(_, element) => is_swapped(element),
        DType::Record(fields) => fields.iter().any(|field| is_swapped(&field.dtype)),
    }
}

impl Layout {
    /// Refuses an array that is not exactly one value of the parameter's type.
    pub fn check_is(&self, parameter: &Parameter) -> Result<()> {
        let (wanted, given) = (parameter.bytes(), self.bytes);
        ensure!(wanted == given, "it takes {wanted} bytes, not {given}");
        let is_one_struct = matches!(parameter.element, Type::Struct(_));
        if is_one_struct && complex_part(parameter).is_none() {
            return Ok(());
        }
        self.check_fits(parameter)
    }

    /// Refuses an array whose bytes the kernel would misread.
    pub fn check_fits(&self, parameter: &Parameter) -> Result<()> {
        let Self { dtype, shape, bytes } = self;
        ensure!(parameter.element != Type::Pointer, "a file cannot hold pointers");
        let fits = match dtype.data_type(parameter) {
            Some(data_type) => data_type.fits(shape, parameter),
            None => parameter.element.bytes().is_none_or(|bytes| bytes == dtype.bytes),
        };
        match parameter.element {
            Type::Struct(size) if !fits && complex_part(parameter).is_none() => bail!(
                "it holds {dtype} in the shape {shape:?}; the struct needs records or rows \
                 of {size} bytes"
            ),
            _ if !fits => bail!("it holds {dtype}, not {}", Dtype::of_parameter(parameter)?),
            Type::Vector(part, count) if bytes % (part.bytes() * count) != 0 => {
                bail!("{} numbers do not divide into vectors of {count}", bytes / part.bytes())
            }
            _ => Ok(()),
        }
    }
}

impl FromStr for Dtype {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match NUMBERS.iter().find(|row| row.0 == name) {
            Some((_, code, _)) => Self::coded(code),
            None => bail!("{name:?} is none of {}", NUMBERS.map(|row| row.0).join(", ")),
        }
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number() {
            Some((name, _)) => f.write_str(name),
            None => f.write_str(&self.descr),
        }
    }
}
