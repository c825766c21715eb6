//! Which arrays a kernel's pointer takes.

use offhand_compile::parameter::{Parameter, Scalar, Type};

use super::DataType;

/// The type of each part, if the parameter is some library's `complex<T>`, or points to one.
pub fn complex_part(parameter: &Parameter) -> Option<Scalar> {
    let Type::Struct(bytes) = parameter.element else { return None };
    let (before, after) = parameter.type_name.split_once('<')?;
    let part = match after.split_once('>')?.0 {
        "float" => Scalar::F32,
        "double" => Scalar::F64,
        _ => return None,
    };
    let is_complex = before.rsplit([':', ' ']).next() == Some("complex");
    (is_complex && bytes == 2 * part.bytes()).then_some(part)
}

impl DataType {
    /// Whether a kernel reads an array of this type and shape rightly through this parameter.
    ///
    /// ```
    /// # use offhand_runtime::untyped::{DataType, Element};
    /// # let device = offhand_host::devices().remove(0);
    /// let kernel = device.compile("__global__ void k(float2* z) {}")?.kernel("k")?;
    /// assert!(DataType::COMPLEX64.fits(&[10], &kernel.parameters()[0]));
    /// assert!(!f64::DATA_TYPE.fits(&[10], &kernel.parameters()[0]));
    /// # Ok::<(), offhand_host::Error>(())
    /// ```
    #[inline(always)]
    pub fn fits(self, shape: &[usize], parameter: &Parameter) -> bool {
        matches!(parameter.element, Type::Scalar(wanted) if self == wanted.into())
            || self.fits_otherwise(shape, parameter)
    }

    fn fits_otherwise(self, shape: &[usize], parameter: &Parameter) -> bool {
        let Ok(bytes) = self.bytes() else { return false };
        let same_size = parameter.element.bytes() == Some(bytes);
        let is_unsigned = self.code == Self::UNSIGNED && self.lanes == 1;
        let is_integer = is_unsigned || self.code == Self::SIGNED && self.lanes == 1;
        let is_record = same_size && self.is_record();
        let is_made_of = |wanted: Scalar| match wanted {
            // NumPy has no such type, so its users hold the bits.
            Scalar::Bf16 if is_integer => bytes == 2,
            _ => self.part() == Some(wanted),
        };
        if let Some(part) = complex_part(parameter) {
            return is_record || is_made_of(part) && (same_size || shape.last() == Some(&2));
        }
        match parameter.element {
            Type::Opaque => true,
            Type::Scalar(Scalar::Bool) => same_size && is_unsigned,
            Type::Scalar(Scalar::U8) => self == Self::BOOL,
            Type::Scalar(Scalar::F16 | Scalar::Bf16) if is_record => true,
            Type::Scalar(wanted) => same_size && is_made_of(wanted),
            Type::Integer(_) => is_record || same_size && (is_integer || self == Self::BOOL),
            Type::Vector(wanted, count) => {
                is_record || is_made_of(wanted) && (count * wanted.bytes()).is_multiple_of(bytes)
            }
            Type::Pointer => is_record || same_size && is_unsigned,
            // The fields are unknown, so only sizes can be compared.
            Type::Struct(size) => {
                same_size && (is_unsigned || self.scalar().is_none())
                    || size.is_multiple_of(bytes) && shape.last() == Some(&(size / bytes))
            }
        }
    }
}
