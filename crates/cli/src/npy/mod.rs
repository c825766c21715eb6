//! NumPy's .npy files. The elements move in bulk.

mod dtype;
mod header;
mod input;
mod output;
mod reorder;
mod temporary;

pub use dtype::Dtype;
pub use header::ALIGNMENT_BYTES;
pub use input::Input;
pub use output::Output;

use anyhow::{Context, Result};

/// What an array is, in C order and this machine's byte order.
#[derive(Clone)]
pub struct Layout {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: usize,
}

impl Layout {
    pub fn new(dtype: Dtype, shape: Vec<usize>) -> Result<Self> {
        let mut extents = shape.iter().map(|&extent| extent.max(1));
        let bytes = (extents.try_fold(dtype.bytes, usize::checked_mul))
            .filter(|&bytes| isize::try_from(bytes).is_ok())
            .with_context(|| format!("the shape {shape:?} is too large"))?;
        Ok(Self { dtype, bytes: if shape.contains(&0) { 0 } else { bytes }, shape })
    }
}
