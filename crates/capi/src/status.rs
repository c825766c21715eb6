//! Error codes, and each thread's last message.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};

use offhand::{Error, ErrorKind};

/// What a call returns.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum offhand_status {
    /// Success.
    OFFHAND_OK = 0,
    /// A handle is null, has been destroyed, or is of another kind.
    OFFHAND_INVALID_HANDLE = 1,
    /// A value makes no sense here, or a pointer is null.
    OFFHAND_INVALID_ARGUMENT = 2,
    /// A backend, device or compiler is missing or unusable.
    OFFHAND_UNAVAILABLE = 3,
    /// Offhand or the device cannot do this.
    OFFHAND_UNSUPPORTED = 4,
    /// Two sizes or shapes that must be equal are not.
    OFFHAND_SHAPE_MISMATCH = 5,
    /// A view or a range reaches outside its memory.
    OFFHAND_OUT_OF_BOUNDS = 6,
    /// A size does not fit in the address space.
    OFFHAND_OVERFLOW = 7,
    /// An address or a pitch is not aligned for its element type.
    OFFHAND_MISALIGNED = 8,
    /// Elements that must be disjoint are not.
    OFFHAND_OVERLAP = 9,
    /// The processor that would touch this memory cannot reach it.
    OFFHAND_INACCESSIBLE = 10,
    /// No memory is left.
    OFFHAND_OUT_OF_MEMORY = 11,
    /// The compiler rejected a kernel. The message holds its log.
    OFFHAND_COMPILE_FAILED = 12,
    /// A kernel image is damaged, or is not for this device.
    OFFHAND_INVALID_IMAGE = 13,
    /// No kernel, file or allocation goes by that name or address.
    OFFHAND_NOT_FOUND = 14,
    /// The arguments of a launch do not fit the kernel's parameters.
    OFFHAND_ARGUMENT_MISMATCH = 15,
    /// A grid, block or shared-memory size is past a limit.
    OFFHAND_INVALID_LAUNCH = 16,
    /// A kernel failed while it ran.
    OFFHAND_KERNEL_FAILED = 17,
    /// A host task made a call that could wait or reach a driver.
    OFFHAND_IN_HOST_TASK = 18,
    /// The device failed for good, and takes no more work in this process.
    OFFHAND_DEVICE_LOST = 19,
    /// Any other failure of a driver or the operating system.
    OFFHAND_DRIVER_FAILED = 20,
    /// A bug in Offhand.
    OFFHAND_INTERNAL_ERROR = 21,
    /// A native task, or the function that a capture runs, returned an error.
    OFFHAND_TASK_FAILED = 22,
    /// A call that cannot be recorded in a graph was made in a capture.
    OFFHAND_NOT_CAPTURABLE = 23,
}

impl From<ErrorKind> for offhand_status {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::InvalidHandle => Self::OFFHAND_INVALID_HANDLE,
            ErrorKind::InvalidArgument => Self::OFFHAND_INVALID_ARGUMENT,
            ErrorKind::Unavailable => Self::OFFHAND_UNAVAILABLE,
            ErrorKind::Unsupported => Self::OFFHAND_UNSUPPORTED,
            ErrorKind::ShapeMismatch => Self::OFFHAND_SHAPE_MISMATCH,
            ErrorKind::OutOfBounds => Self::OFFHAND_OUT_OF_BOUNDS,
            ErrorKind::Overflow => Self::OFFHAND_OVERFLOW,
            ErrorKind::Misaligned => Self::OFFHAND_MISALIGNED,
            ErrorKind::Overlap => Self::OFFHAND_OVERLAP,
            ErrorKind::Inaccessible => Self::OFFHAND_INACCESSIBLE,
            ErrorKind::OutOfMemory => Self::OFFHAND_OUT_OF_MEMORY,
            ErrorKind::Compile => Self::OFFHAND_COMPILE_FAILED,
            ErrorKind::InvalidImage => Self::OFFHAND_INVALID_IMAGE,
            ErrorKind::NotFound => Self::OFFHAND_NOT_FOUND,
            ErrorKind::ArgumentMismatch => Self::OFFHAND_ARGUMENT_MISMATCH,
            ErrorKind::InvalidLaunch => Self::OFFHAND_INVALID_LAUNCH,
            ErrorKind::KernelFailed => Self::OFFHAND_KERNEL_FAILED,
            ErrorKind::InHostTask => Self::OFFHAND_IN_HOST_TASK,
            ErrorKind::DeviceLost => Self::OFFHAND_DEVICE_LOST,
            ErrorKind::TaskPanicked => Self::OFFHAND_INTERNAL_ERROR,
            ErrorKind::TaskFailed => Self::OFFHAND_TASK_FAILED,
            ErrorKind::NotCapturable => Self::OFFHAND_NOT_CAPTURABLE,
            _ => Self::OFFHAND_DRIVER_FAILED,
        }
    }
}

thread_local! {
    /// The message, and the native code.
    static LAST: RefCell<(CString, c_int)> = RefCell::default();
}

/// Makes this the thread's last error, and gives its code.
#[cold]
pub(crate) fn report(error: Error, function: &'static str) -> c_int {
    let (status, error) = (offhand_status::from(error.kind()), error.during(function));
    let message = CString::new(error.to_string().replace('\0', "\\0")).unwrap_or_default();
    _ = LAST.try_with(|last| last.replace((message, error.native_code().unwrap_or(0))));
    status as c_int
}

/// The message of this thread's last failed call; empty if none has failed. It is valid until the
/// thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn offhand_last_error() -> *const c_char {
    let gone = c"the message is not kept once a thread has begun to exit";
    LAST.try_with(|last| last.borrow().0.as_ptr()).unwrap_or(gone.as_ptr())
}

/// The `CUresult`, `hipError_t` or `errno` behind this thread's last failed call, or 0.
#[unsafe(no_mangle)]
pub extern "C" fn offhand_last_native_code() -> c_int {
    LAST.try_with(|last| last.borrow().1).unwrap_or(0)
}

/// The library's version, as "MAJOR.MINOR.PATCH".
#[unsafe(no_mangle)]
pub extern "C" fn offhand_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
