//! A loaded driver, and what a vendor crate supplies to make it one.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_uint};
use std::fmt;
use std::path::Path;

use offhand_core::driver::{Entered, Quirks, RawFunction, RawStream};
use offhand_core::{BackendKind, DeviceInfo, Error, ErrorKind, Result};

use crate::{BoxCopy, CallNames, Calls, Library, NativeVendor, RuntimeCompiler, Status};

/// A driver's error code, its C name, and what it means to a caller.
pub type Code = (c_int, &'static str, ErrorKind);

/// A release of a driver or a compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    /// The first number.
    pub major: i32,
    /// The second.
    pub minor: i32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// A vendor's numbers for the device attributes that we read.
#[allow(missing_docs, reason = "named as the fields of `DeviceInfo` and `Limits`")]
pub struct Attributes {
    pub compute_units: c_int,
    pub threads_per_block: c_int,
    pub block: [c_int; 3],
    pub grid: [c_int; 3],
    pub shared_bytes: c_int,
    /// `None` if kernels get all of it without asking.
    pub shared_bytes_opt_in: Option<c_int>,
    pub warp_size: c_int,
    /// `None` if the host may always touch managed memory while a kernel runs.
    pub concurrent_managed_access: Option<c_int>,
}

/// What differs between GPU drivers. One value serves all of a driver's devices.
///
/// # Safety
/// The symbols have the signatures of [`Calls`], and the methods keep the contract of the
/// [`Driver`](offhand_core::driver::Driver) methods that they serve. Their callers keep it too.
#[allow(clippy::missing_safety_doc, reason = "the trait's contract covers every method")]
pub unsafe trait Vendor:
    NativeVendor + crate::GroupingVendor + Send + Sync + 'static
{
    /// The backend.
    const KIND: BackendKind;
    /// Who makes the devices.
    const MAKER: &'static str;
    /// The driver's name, to go before a version.
    const DRIVER: &'static str;
    /// What to do about a missing or old driver.
    const REMEDY: &'static str;
    /// The oldest driver that works.
    const OLDEST: Version;
    /// What one major and one minor release add to the driver's version number.
    const VERSION_STEPS: (c_int, c_int);
    /// The symbols of the shared calls.
    const CALLS: CallNames;
    /// The codes that have a name.
    const CODES: &'static [Code];
    /// The codes with which a driver says that it sees no GPU.
    const NO_GPU_CODES: &'static [c_int];
    /// The variables with which a user hides GPUs.
    const VISIBILITY_VARIABLES: &'static [&'static str];
    /// The numbers of device attributes.
    const ATTRIBUTES: Attributes;
    /// The limit on grid times block along one axis.
    const THREADS_PER_AXIS: u64;
    /// The flag that makes pinned memory fine-grained.
    const COHERENT_FLAG: c_uint;
    /// Where the driver falls short of the backend contract.
    const QUIRKS: Quirks;
    /// Whether a capturing stream records the fill calls and the 3-D copy.
    const RECORDS_ALL_TRANSFERS: bool;
    /// Whether the streams of a capture may wait for each other in any pattern.
    const HAS_BRANCHES: bool;
    /// The runtime's built-in kernels, if one image suits every device.
    const BUILTIN_IMAGE: Option<&'static [u8]>;

    /// Loads the driver's library, or says what was tried.
    fn open() -> Result<Library, String>;
    /// Names a GPU that the backend could serve, going by `/dev` and `/sys` under `root`.
    fn hardware(root: &Path) -> Option<String>;
    /// Looks up the vendor's own calls, or lists the symbols that are missing.
    fn new(library: Library, device_count: usize) -> Result<Self, Vec<&'static str>>;
    /// Clears the record of a failure, if the driver keeps one that other libraries would see.
    fn forget_failure(&self) {}

    /// What a device's kernels are compiled for.
    fn architecture(api: &Api<Self>, ordinal: u32) -> Result<String>;
    /// A UUID as the vendor's tools print it.
    fn uuid(bytes: [u8; 16]) -> Option<String>;
    /// Finds a compiler for a device.
    fn compiler(api: &Api<Self>, device: &DeviceInfo) -> Result<RuntimeCompiler>;

    /// Makes a device current.
    fn enter(api: &Api<Self>, ordinal: u32) -> Result<Entered>;
    /// Undoes [`enter`](Self::enter).
    unsafe fn leave(&self, entered: Entered);
    /// Gives the current device a peer's memory.
    unsafe fn enable_access(api: &Api<Self>, peer: u32) -> Result<Status>;
    /// Queues a contiguous copy in any direction.
    unsafe fn copy_row(&self, stream: RawStream, from: usize, to: usize, bytes: usize) -> Status;
    /// Queues a 2-D or 3-D copy.
    unsafe fn copy_box(&self, stream: RawStream, copy: &BoxCopy) -> Status;
    /// Allocates, for good, words that the host can write and a stream can wait on.
    unsafe fn allocate_latches(api: &Api<Self>) -> Result<Vec<usize>>;
    /// Stops a stream until such a word is at least `value`.
    unsafe fn wait_for_latch(&self, stream: RawStream, latch: usize, value: u32) -> Status;
    /// Opts a kernel in to more dynamic shared memory.
    unsafe fn allow_shared_bytes(api: &Api<Self>, function: RawFunction, bytes: u32) -> Result<()>;
}

/// A driver that has started.
pub struct Api<V> {
    /// The calls that both vendors have.
    pub calls: Calls,
    /// The rest.
    pub vendor: V,
    /// The driver's release.
    pub version: Version,
    /// The driver's handle for each ordinal.
    pub devices: Vec<c_int>,
}

/// Codes that both drivers share, and that are an answer to some calls.
pub(crate) mod code {
    pub const INVALID_VALUE: i32 = 1;
    pub const DEINITIALIZED: i32 = 4;
    pub const NOT_READY: i32 = 600;
    pub const PEER_ALREADY_ENABLED: i32 = 704;
    pub const NOT_SUPPORTED: i32 = 801;
}

impl<V: Vendor> Api<V> {
    /// Turns a failure into an error.
    #[inline]
    pub fn check(&self, status: Status) -> Result<()> {
        self.tolerate(status, &[])
    }

    /// Turns a failure into an error, unless its code is harmless.
    #[inline]
    pub fn tolerate(&self, status: Status, harmless: &[c_int]) -> Result<()> {
        if status.code == 0 {
            return Ok(());
        }
        self.vendor.forget_failure();
        if harmless.contains(&status.code) { Ok(()) } else { Err(error::<V>(status)) }
    }

    /// The value that a call writes through its first argument.
    #[inline]
    pub fn get<T>(&self, mut value: T, call: impl FnOnce(*mut T) -> Status) -> Result<T> {
        self.check(call(&mut value))?;
        Ok(value)
    }

    /// One attribute of a device.
    pub fn attribute(&self, ordinal: u32, attribute: c_int) -> Result<u32> {
        let device = self.devices[ordinal as usize];
        // SAFETY: the call writes one int.
        let value = self.get(0, |v| unsafe { self.calls.device_attribute(v, attribute, device) });
        Ok(value?.max(0) as u32)
    }
}

/// The error for a failed call. A stub or a dying driver cannot name its codes, so we do.
#[cold]
pub(crate) fn error<V: Vendor>(Status { symbol, code }: Status) -> Error {
    if code == Status::MISSING {
        return Error::new(ErrorKind::Unsupported, format!("this driver has no {symbol}"));
    }
    match V::CODES.iter().find(|known| known.0 == code) {
        Some(&(_, name, kind @ ErrorKind::DeviceLost)) => Error::new(
            kind,
            format!("{symbol} reported {name} ({code}); the device is lost until the process ends"),
        ),
        Some(&(_, name, kind)) => Error::new(kind, format!("{symbol} failed with {name} ({code})")),
        None => Error::new(ErrorKind::Driver, format!("{symbol} failed with code {code}")),
    }
    .with_native_code(code)
}

/// The text in a C buffer, up to its first NUL.
pub fn text(buffer: &[u8]) -> String {
    let end = buffer.iter().position(|&byte| byte == 0).unwrap_or(buffer.len());
    String::from_utf8_lossy(&buffer[..end]).into_owned()
}

/// Makes a call that puts the thread's device back, and once more if it fails. There is nobody to
/// tell, and the thread's later calls would go to the wrong device.
#[inline]
pub fn insist(call: impl Fn() -> Status) {
    if call().code != 0 {
        _ = call();
    }
}
