//! Says in the IR what each PTX instruction means.

mod reach;

use offhand_core::{Result, refuse};
pub use reach::SharedMemory;

use crate::ir;
use crate::ptx::Module;

/// A kernel, and then the functions that it can call.
pub fn lower(module: &Module, kernel: &str) -> Result<Vec<ir::Function>> {
    reach::Reach::of(module, kernel)?;
    refuse!(Unsupported, "no instruction is lowered yet")
}
