//! What checking mode finds, as data.

use std::fmt;

/// One bug that checking mode found in a kernel. [`Error::reports`](crate::Error::reports) has them.
/// It prints with its lines of source.
///
/// ```
/// use offhand_core::{Report, ReportKind};
///
/// let report = Report::new(ReportKind::Failure, "scale", "the kernel trapped");
/// assert_eq!(report.to_string(), "scale: the kernel trapped");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The kind of bug.
    pub kind: ReportKind,
    /// The kernel's name in its source.
    pub kernel: String,
    /// What went wrong, in one sentence.
    pub message: String,
    /// The memory that is involved, if any is.
    pub memory: Option<ReportedMemory>,
    /// What each thread that is involved did, in the order that they ran.
    pub events: Vec<ReportedEvent>,
}

/// The kind of a [`Report`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReportKind {
    /// Nothing orders two threads' accesses to the same bytes, and one of them writes.
    Race,
    /// A value that nothing wrote decides a branch or an address, or is part of a result.
    Unwritten,
    /// An access is outside what its pointer may touch, or writes what may only be read.
    OutOfBounds,
    /// An address is not a multiple of its access's size.
    Misaligned,
    /// The lanes that come to a warp operation are not those of its mask.
    Mask,
    /// The threads of a block do not come to the same barrier.
    Barrier,
    /// Anything else that ends a kernel, such as a failed `assert`.
    Failure,
}

/// The element that a [`Report`] is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReportedMemory {
    /// The name of the variable or the parameter, if the image has it.
    pub name: Option<String>,
    /// Which argument points to it, counted from 0.
    pub argument: Option<usize>,
    /// `global`, `shared` or `local`.
    pub space: &'static str,
    /// The element's index. Elements have the size that the access takes them to have.
    pub index: i64,
    /// The offset from the start of the variable or the view.
    pub offset_bytes: i64,
    /// The size of the variable or the view.
    pub size_bytes: u64,
}

/// One thread's part in a [`Report`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReportedEvent {
    /// What it does, such as `reads 4 bytes`.
    pub action: String,
    /// Its `blockIdx`.
    pub block: [u32; 3],
    /// Its `threadIdx`.
    pub thread: [u32; 3],
    /// The line that does it, and then each line that an inlined function was called from.
    pub lines: Vec<SourceLine>,
}

/// A place in a kernel's source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The file. It is `<PTX>` for the text of an image that names no source.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// In bytes, counted from 1. It is 0 if it is not known.
    pub column: u32,
    /// The line's text, if that is at hand.
    pub text: Option<String>,
}

impl ReportKind {
    /// Its name in JSON, such as `out-of-bounds`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Race => "race",
            Self::Unwritten => "unwritten",
            Self::OutOfBounds => "out-of-bounds",
            Self::Misaligned => "misaligned",
            Self::Mask => "mask",
            Self::Barrier => "barrier",
            Self::Failure => "failure",
        }
    }
}

impl Report {
    /// A report that names no memory and no thread.
    pub fn new(kind: ReportKind, kernel: impl Into<String>, message: impl Into<String>) -> Self {
        let (kernel, message) = (kernel.into(), message.into());
        Self { kind, kernel, message, memory: None, events: Vec::new() }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kernel, self.message)?;
        let lines = self.events.iter().flat_map(|event| &event.lines);
        let width = lines.map(|it| it.line.to_string().len()).max().unwrap_or(0);
        for ReportedEvent { action, block, thread, lines } in &self.events {
            let own = format!("block {block:?}, thread {thread:?} {action}");
            for (depth, SourceLine { file, line, column, text }) in lines.iter().enumerate() {
                let (arrow, label) =
                    if depth == 0 { ("-->", &*own) } else { (":::", "called here") };
                write!(f, "\n{:width$}{arrow} {file}:{line}", "")?;
                let Some(text) = text else {
                    write!(f, ": {label}")?;
                    continue;
                };
                let before = text.get(..(*column as usize).saturating_sub(1)).unwrap_or_default();
                let indent = before.replace(|it| it != '\t', " ");
                write!(f, "\n{line:width$} | {text}\n{:width$} | {indent}^ {label}", "")?;
            }
        }
        Ok(())
    }
}
