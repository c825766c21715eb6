//! The conformance suite: every case, on every device present.
//!
//! It takes the usual test options. A case is named `DEVICE::MODULE::NAME`, so `cuda:0` or
//! `stream::` selects some.
#![allow(unsafe_code)]

#[macro_use]
mod harness;

mod device;
mod dialect;
mod dlpack;
mod interop;
mod kernel;
mod memory;
mod ptx;
mod stream;
mod transfer;

fn main() -> std::process::ExitCode {
    #[cfg(feature = "real")]
    dialect::real::restart_for_hiprtc_7();
    harness::run()
}
