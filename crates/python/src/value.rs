//! Python's objects as a kernel's arguments.

use offhand::untyped::{Number, ValueBytes, complex_part};
use offhand::{ErrorKind, Parameter, Passing, Type};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyComplex, PyFloat, PyInt, PyList, PyMemoryView, PyTuple};

use crate::array::{Array, is_array};
use crate::error::{Failure, Result, describe};

pub enum Value {
    Bytes(ValueBytes),
    Null,
    Array(Array),
}

fn mismatch<T>(message: String) -> Result<T> {
    Err(Failure::new(ErrorKind::ArgumentMismatch, message))
}

impl Value {
    pub fn new(
        object: &Bound<'_, PyAny>,
        parameter: &Parameter,
        stream: &offhand::Stream,
    ) -> Result<Self> {
        // An image may not mark its pointers.
        let is_pointer = parameter.passing != Passing::Value
            || parameter.may_take_pointer() && (object.is_none() || is_array(object));
        if !is_pointer {
            return bytes(object, parameter).map(Self::Bytes);
        }
        if object.is_none() {
            return Ok(Self::Null);
        }
        let array = Array::take(object, stream)?;
        let layout = array.tensor().array();
        if !layout.is_packed() {
            let (shape, strides) = (layout.shape, layout.pitches);
            return mismatch(format!(
                "the array is not contiguous in C order: its shape is {shape:?}, and its strides \
                 {strides:?} bytes"
            ));
        }
        Ok(Self::Array(array))
    }

    pub fn array(&self) -> Option<&Array> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }
}

fn bytes(object: &Bound<'_, PyAny>, parameter: &Parameter) -> Result<ValueBytes> {
    match (parameter.element, complex_part(parameter)) {
        (one @ (Type::Scalar(_) | Type::Integer(_)), _) => number(object, one),
        (Type::Vector(part, count), _) => numbers(object, Type::Scalar(part), count),
        (_, Some(part)) => complex(object, Type::Scalar(part)),
        _ => {
            let Ok(view) = PyMemoryView::from(object) else {
                return mismatch(format!(
                    "{} does not say what its bytes are; give bytes, a ctypes value, or a NumPy \
                     scalar or record",
                    describe(object)
                ));
            };
            let copy = view.call_method0(intern!(object.py(), "tobytes"))?;
            Ok(copy.cast::<PyBytes>().map_err(PyErr::from)?.as_bytes().into())
        }
    }
}

/// Python's own number for another library's scalar. Anything else stays as it is.
pub fn plain<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = object.py();
    match object.getattr_opt(intern!(py, "ndim"))? {
        Some(rank) if rank.eq(0)? => object.call_method0(intern!(py, "item")),
        _ => Ok(object.clone()),
    }
}

fn as_number(object: &Bound<'_, PyAny>) -> Option<Number> {
    if let Ok(float) = object.cast::<PyFloat>() {
        return Some(Number::Float(float.value()));
    }
    let whole = object.cast::<PyInt>().ok()?;
    let exact = whole.extract::<i64>().map(i128::from).or_else(|_| whole.extract());
    // No integer type holds a larger one.
    exact.map(Number::Integer).or_else(|_| whole.extract().map(Number::Float)).ok()
}

/// The bytes of a number as a value of this type.
pub fn number(object: &Bound<'_, PyAny>, wanted: Type) -> Result<ValueBytes> {
    let number = match as_number(object) {
        None => as_number(&plain(object)?),
        found => found,
    };
    match number {
        Some(number) => (number.to_bytes(wanted))
            .map_err(|error| Failure::from(error).about(&format!("it cannot be {object}: "))),
        None => mismatch(format!("{} is not a real number that it can hold", describe(object))),
    }
}

/// The bytes of a complex number, which may be given as a real one.
pub fn complex(object: &Bound<'_, PyAny>, part: Type) -> Result<ValueBytes> {
    if as_number(&plain(object)?).is_none() {
        return numbers(object, part, 2);
    }
    let mut bytes = number(object, part)?;
    bytes.resize(2 * bytes.len(), 0);
    Ok(bytes)
}

/// The bytes of a vector or a complex number.
pub fn numbers(object: &Bound<'_, PyAny>, part: Type, count: usize) -> Result<ValueBytes> {
    let object = plain(object)?;
    let parts: Vec<_> = match object.cast::<PyComplex>() {
        Ok(complex) => [complex.real(), complex.imag()]
            .map(|it| PyFloat::new(object.py(), it).into_any())
            .into(),
        _ if object.is_instance_of::<PyTuple>() || object.is_instance_of::<PyList>() => {
            object.extract()?
        }
        _ => Vec::new(),
    };
    if parts.len() != count {
        return mismatch(format!("{} is not a tuple of {count} numbers", describe(&object)));
    }
    parts.iter().try_fold(ValueBytes::new(), |mut all, one| {
        all.extend(number(one, part)?);
        Ok(all)
    })
}

/// An integer, or a sequence of them.
pub fn extents(object: &Bound<'_, PyAny>, what: &str) -> Result<Vec<usize>> {
    let extents = match object.is_instance_of::<PyTuple>() {
        true => object.extract(),
        false => object.extract().map(|one| vec![one]).or_else(|_| object.extract()),
    };
    extents.map_err(|_| {
        let message = format!("the {what} is {object:?}; give a count, or a tuple of counts");
        Failure::new(ErrorKind::InvalidArgument, message)
    })
}
