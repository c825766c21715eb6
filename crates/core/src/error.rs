//! The one error type.

use std::fmt;
use std::sync::Arc;

use crate::{DeviceId, Report};

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for callers to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A backend, device or compiler is missing or unusable.
    Unavailable,
    /// The device cannot do this.
    Unsupported,
    /// A value makes no sense here.
    InvalidArgument,
    /// A handle from C is null, has been destroyed, or is of another kind.
    InvalidHandle,
    /// Two lengths or shapes that must be equal are not.
    ShapeMismatch,
    /// A range, index or count reaches outside its view.
    OutOfBounds,
    /// A size does not fit in the address space.
    Overflow,
    /// An address or a pitch is not aligned for its element type.
    Misaligned,
    /// Two ranges that must be disjoint are not.
    Overlap,
    /// The processor that would touch this memory cannot reach it.
    Inaccessible,
    /// No memory is left. [`Error::shortage`] has the figures.
    OutOfMemory,
    /// The compiler rejected a kernel. The message holds its log.
    Compile,
    /// A kernel image is damaged, or is not for this device.
    InvalidImage,
    /// No kernel, variable or range goes by that name or address.
    NotFound,
    /// The arguments of a launch do not fit the kernel's parameters.
    ArgumentMismatch,
    /// A grid, block or shared-memory size is past the limits of the device or the kernel.
    InvalidLaunch,
    /// A kernel failed while it ran.
    KernelFailed,
    /// A host task or a native task panicked.
    TaskPanicked,
    /// A native task returned an error that is not one of ours.
    TaskFailed,
    /// A host task made a call that could wait or reach a driver.
    InHostTask,
    /// A call that cannot be recorded in a graph was made in a capture.
    NotCapturable,
    /// The device failed for good, and takes no more work in this process.
    DeviceLost,
    /// Any other failure of a driver or the operating system.
    Driver,
}

/// The state of a device's memory when an allocation failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortage {
    /// The size that was asked for.
    pub requested_bytes: usize,
    /// Held by live buffers.
    pub live_bytes: usize,
    /// Held by the pool between live buffers, so not returnable to the driver.
    pub cached_bytes: usize,
}

/// The numbers that a call was refused for. They are in the units of the message.
///
/// ```
/// use offhand_core::{Error, Figures, refuse};
///
/// fn take(needed: usize) -> Result<(), Error> {
///     refuse!(OutOfBounds, Figures::bound(needed, 5), "{needed} elements do not fit in 5")
/// }
/// assert_eq!(take(7).unwrap_err().figures(), Some(&Figures::Bound { needed: 7, limit: 5 }));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Figures {
    /// Two lists of extents or sizes that do not agree.
    Shapes {
        /// The source's, or the caller's.
        given: Vec<usize>,
        /// The destination's, or the kernel's.
        expected: Vec<usize>,
    },
    /// Two counts that must be equal.
    Counts {
        /// The caller's.
        given: usize,
        /// The right one.
        expected: usize,
    },
    /// A size, a count or the end of a range that is past its limit.
    Bound {
        /// What the call would take.
        needed: u64,
        /// The most that it may.
        limit: u64,
    },
    /// An address, a pitch or a size that is no multiple of what it must be.
    Multiple {
        /// The number.
        value: usize,
        /// What must divide it.
        of: usize,
    },
    /// Two views or ranges that overlap.
    Addresses {
        /// Where one starts.
        first: usize,
        /// Where the other does.
        second: usize,
    },
}

impl Figures {
    /// [`Self::Bound`] of any integers that are not negative. It saturates.
    pub fn bound(needed: impl TryInto<u64>, limit: impl TryInto<u64>) -> Self {
        let (needed, limit) = (needed.try_into().ok(), limit.try_into().ok());
        Self::Bound { needed: needed.unwrap_or(u64::MAX), limit: limit.unwrap_or(u64::MAX) }
    }

    /// [`Self::Shapes`] of two lists.
    pub fn shapes(given: &[usize], expected: &[usize]) -> Self {
        Self::Shapes { given: given.into(), expected: expected.into() }
    }
}

/// A failure, with the operation and the device that it happened on.
///
/// ```
/// use offhand_core::{Error, ErrorKind};
///
/// let error = Error::new(ErrorKind::ShapeMismatch, "7 elements do not fit in 5")
///     .during("copy")
///     .on("cuda:0".parse()?);
/// assert_eq!(error.to_string(), "copy on cuda:0: 7 elements do not fit in 5");
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    operation: Option<&'static str>,
    device: Option<DeviceId>,
    native_code: Option<i32>,
    shortage: Option<Shortage>,
    figures: Option<Figures>,
    index: Option<usize>,
    reports: Vec<Report>,
}

impl Error {
    /// An error whose `message` names the cause, with the offending numbers.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Details {
            kind,
            message: message.into(),
            operation: None,
            device: None,
            native_code: None,
            shortage: None,
            figures: None,
            index: None,
            reports: Vec::new(),
        }))
    }

    /// Names the operation. The first name given stays, so a deferred error keeps its origin.
    #[cold]
    pub fn during(mut self, operation: &'static str) -> Self {
        Arc::make_mut(&mut self.0).operation.get_or_insert(operation);
        self
    }

    /// Names the device. The first one given stays.
    #[cold]
    pub fn on(mut self, device: DeviceId) -> Self {
        Arc::make_mut(&mut self.0).device.get_or_insert(device);
        self
    }

    /// Attaches the driver's or the operating system's own code.
    #[cold]
    pub fn with_native_code(mut self, code: i32) -> Self {
        Arc::make_mut(&mut self.0).native_code = Some(code);
        self
    }

    /// Attaches the figures of a failed allocation.
    #[cold]
    pub fn with_shortage(mut self, shortage: Shortage) -> Self {
        Arc::make_mut(&mut self.0).shortage = Some(shortage);
        self
    }

    /// Attaches the numbers that the call was refused for.
    #[cold]
    pub fn with_figures(mut self, figures: Figures) -> Self {
        Arc::make_mut(&mut self.0).figures = Some(figures);
        self
    }

    /// Says which of a call's arguments or pairs it is about.
    #[cold]
    pub fn with_index(mut self, index: usize) -> Self {
        Arc::make_mut(&mut self.0).index = Some(index);
        self
    }

    /// Replaces the message with one made from it, and keeps everything else.
    #[cold]
    pub fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        Arc::make_mut(&mut self.0).message = reword(self.message());
        self
    }

    /// [`with_index`](Self::with_index), which also starts the message with `pair 3: ` or the like.
    #[cold]
    pub fn about(self, noun: &str, index: usize) -> Self {
        self.reworded(|cause| format!("{noun} {index}: {cause}")).with_index(index)
    }

    /// Attaches what checking mode found.
    #[cold]
    pub fn with_reports(mut self, reports: Vec<Report>) -> Self {
        Arc::make_mut(&mut self.0).reports = reports;
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the operation and the device.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The call that failed, or that queued the work that failed.
    pub fn operation(&self) -> Option<&'static str> {
        self.0.operation
    }

    /// The device that it failed on.
    pub fn device(&self) -> Option<DeviceId> {
        self.0.device
    }

    /// The `CUresult`, `hipError_t` or `errno` behind it.
    pub fn native_code(&self) -> Option<i32> {
        self.0.native_code
    }

    /// The figures of an [`ErrorKind::OutOfMemory`] from the pool.
    pub fn shortage(&self) -> Option<Shortage> {
        self.0.shortage
    }

    /// The numbers that a call was refused for: a shape, a range, an alignment or a limit.
    pub fn figures(&self) -> Option<&Figures> {
        self.0.figures.as_ref()
    }

    /// Which argument of a launch, or which pair of `copy_many`, was refused.
    pub fn index(&self) -> Option<usize> {
        self.0.index
    }

    /// The bugs behind an [`ErrorKind::KernelFailed`] in checking mode. The message has them too.
    pub fn reports(&self) -> &[Report] {
        &self.0.reports
    }
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.operation, self.device) {
            (Some(operation), Some(device)) => write!(f, "{operation} on {device}: ")?,
            (Some(operation), None) => write!(f, "{operation}: ")?,
            (None, Some(device)) => write!(f, "{device}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

/// Returns from the function with an [`Error`] of the named kind, its [`Figures`] if it has any, and
/// a formatted message.
#[macro_export]
macro_rules! refuse {
    ($kind:ident, Figures::$figures:ident $numbers:tt, $($message:tt)+) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
            .with_figures($crate::Figures::$figures $numbers))
    };
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format!($($message)+)))
    };
}
