//! Runs programs and tests on fake CUDA and ROCm drivers. See `docs/testing.md`.
//!
//! A [`Setup`] describes a machine. It prepares a `Command` to run there, or reruns the current
//! test there. Inside such a process, a [`Control`] watches and steers a fake.
//!
//! ```no_run
//! use offhand_fake::on_each_vendor;
//!
//! // The body of a #[test]:
//! on_each_vendor(|fake| {
//!     fake.allocate(0, 100);
//!     assert_eq!(fake.live().device_bytes, [100, 0, 0]);
//! });
//! ```

mod control;
mod foreign;
mod libraries;
mod rerun;
mod setup;

pub use control::{Calls, Control};
pub use offhand_fake_protocol::{DEVICES, Live, VIOLATION_STATUS, Vendor, Waste};
pub use rerun::on_each_vendor;
pub use setup::Setup;
