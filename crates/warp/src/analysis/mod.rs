//! Facts about a function. Nothing here changes one.

mod components;
mod deferred;
mod divergence;
mod flow;
mod homes;
mod liveness;
mod waits;

pub use components::components;
pub use deferred::Deferred;
pub use divergence::{Divergence, FINISHED, varies};
pub use flow::{Flow, Loop, leading_to, predecessors};
pub use homes::{Homes, ValueHome};
pub use liveness::live_in;
use offhand_core::{Result, refuse};
pub use waits::Waits;

/// Counts the steps of an analysis that is near linear on real kernels, but not on every input.
#[derive(Default)]
pub struct Effort(usize);

impl Effort {
    /// About a second's worth.
    const LIMIT: usize = 1 << 27;

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.0 += steps;
        if self.0 > Self::LIMIT {
            refuse!(
                Unsupported,
                "the kernel's control flow is too large or too tangled to compile"
            );
        }
        Ok(())
    }
}
