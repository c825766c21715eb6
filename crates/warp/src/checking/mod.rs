//! Checking mode: kernels that tell a monitor what their threads do.
//!
//! Lowering notes where each instruction came from. `instrument` then puts a *probe* before each
//! access and each wait, and computes beside each value which object it points into and which of its
//! bits nothing wrote. A probe calls [`Context::probe`](crate::abi::Context::probe), which passes it
//! on to a [`Block`] of the launch's [`Monitor`].

pub(crate) mod instrument;
mod monitor;
pub(crate) mod sites;
pub(crate) mod tags;

pub use monitor::{
    Actor, Block, Fault, Finding, Grant, Heap, Holder, Monitor, Outline, POISON, Spot, Unwritten,
    Usage,
};
use offhand_core::Result;
pub use sites::Sites;

use crate::{Target, emit, lower, passes, ptx};

/// As [`compile`](crate::compile), with probes. The kernel takes the arguments that
/// [`Monitor::arguments`] gives, and runs a warp at a time.
pub fn compile(
    module: &ptx::Module,
    kernel: &str,
    block: Option<[u32; 3]>,
    target: Target,
) -> Result<(String, Sites)> {
    let (functions, mut sites) = lower::with_notes(module, kernel)?;
    let kernel = passes::run_with(functions, block, target, |function, flow| {
        instrument::run(function, flow, &mut sites);
    })?;
    Ok((emit::module(&kernel, target)?, sites))
}
