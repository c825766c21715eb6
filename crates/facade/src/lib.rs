//! A safe runtime for the GPU kernels and memory that you already have. One binary, built with no
//! SDK, runs on NVIDIA, AMD or the CPU.
//!
//! ```
//! let device = offhand::default_device()?;
//! let stream = device.stream()?;
//! let mut numbers = stream.upload(&[1, 2, 3, 4])?;
//! stream.fill(numbers.slice_mut(2..)?, 0)?;
//! assert_eq!(stream.download(&numbers)?, [1, 2, 0, 0]);
//! # Ok::<(), offhand::Error>(())
//! ```
//!
//! The features `host`, `cuda` and `rocm`, all on by default, choose the backends. A driver is
//! loaded only when it is asked about.

#[cfg(any(feature = "cuda", feature = "rocm"))]
mod ahead;
#[cfg(feature = "mpi")]
pub mod mpi;

#[cfg(any(feature = "cuda", feature = "rocm"))]
pub use ahead::compile_for;
use offhand_core::refuse;
#[cfg(feature = "host")]
pub use offhand_host::{Fault, Simulation, source_form};
pub use offhand_runtime::api::*;
use offhand_runtime::backend::Backend;

const DEVICE_VARIABLE: &str = "OFFHAND_DEVICE";

/// The backends of this build, GPUs first.
static BACKENDS: &[&Backend] = &[
    #[cfg(feature = "cuda")]
    &offhand_cuda::BACKEND,
    #[cfg(feature = "rocm")]
    &offhand_rocm::BACKEND,
    #[cfg(feature = "host")]
    &offhand_host::BACKEND,
];

/// Every device that works, GPUs first. [`backends`] says why any other is missing.
pub fn devices() -> Vec<Device> {
    BACKENDS.iter().flat_map(|backend| backend.devices()).cloned().collect()
}

/// The state of each backend, with the reason if it has no devices.
pub fn backends() -> Vec<BackendStatus> {
    let status = |kind| match backend(kind) {
        Ok(backend) => backend.status(),
        Err(why) => {
            BackendStatus { kind, state: BackendState::Absent, reason: Some(why.to_string()) }
        }
    };
    BackendKind::ALL.map(status).into()
}

/// Whether this build has a backend. It loads nothing, and is known at compile time.
///
/// ```
/// const HAS_CUDA: bool = offhand::is_built_with(offhand::BackendKind::Cuda);
/// assert_eq!(HAS_CUDA, cfg!(feature = "cuda"));
/// ```
pub const fn is_built_with(kind: BackendKind) -> bool {
    matches!(
        (kind, cfg!(feature = "cuda"), cfg!(feature = "rocm"), cfg!(feature = "host")),
        (BackendKind::Cuda, true, _, _)
            | (BackendKind::Rocm, _, true, _)
            | (BackendKind::Host, _, _, true)
    )
}

fn backend(kind: BackendKind) -> Result<&'static Backend> {
    match BACKENDS.iter().find(|backend| backend.kind() == kind) {
        Some(backend) => Ok(backend),
        None => refuse!(Unavailable, "this program was built without Offhand's `{kind}` feature"),
    }
}

/// The device with this id: `cuda:1`, `rocm:0`, or `host` for `host:0`. Only its own backend is loaded.
pub fn device(id: &str) -> Result<Device> {
    let found = id.parse().and_then(|id: DeviceId| backend(id.backend)?.device(id.ordinal));
    found.map_err(|error| error.during("device"))
}

/// The device that `OFFHAND_DEVICE` names, else the first GPU, else the host.
///
/// If no GPU works but one seems to be present, that is an error and not a slow run on the CPU.
/// `OFFHAND_DEVICE=host` is the way past it. `OFFHAND_CHECK=1` passes over the GPUs too, since
/// only the host checks.
pub fn default_device() -> Result<Device> {
    if let Some(id) = std::env::var_os(DEVICE_VARIABLE).filter(|id| !id.is_empty()) {
        return device(&id.to_string_lossy()).map_err(|error| {
            Error::new(
                error.kind(),
                format!("{DEVICE_VARIABLE} is {id:?}, but {}", error.message()),
            )
        });
    }
    let check = std::env::var_os("OFFHAND_CHECK").unwrap_or_default();
    if !matches!(check.to_string_lossy().trim(), "" | "0") {
        return device("host");
    }
    let gpus = || BACKENDS.iter().filter(|backend| backend.kind() != BackendKind::Host);
    if let Some(gpu) = gpus().find_map(|backend| backend.devices().first()) {
        return Ok(gpu.clone());
    }
    let explain =
        |status: BackendStatus| format!("{}: {}", status.kind, status.reason.unwrap_or_default());
    if let Some(status) = gpus().map(|gpu| gpu.status()).find(|s| s.state == BackendState::Unusable)
    {
        let why = explain(status);
        refuse!(
            Unavailable,
            "a GPU is present but unusable ({why}); set {DEVICE_VARIABLE}=host to use the CPU"
        );
    }
    device("host").map_err(|_| {
        let reasons: Vec<_> = backends().into_iter().map(explain).collect();
        Error::new(ErrorKind::Unavailable, format!("there is no device ({})", reasons.join("; ")))
    })
}
