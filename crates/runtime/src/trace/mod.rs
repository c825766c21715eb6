//! What the runtime tells of its work: a `tracing` span for each call, and a timeline in a file.

pub(crate) mod file;

use std::cell::RefCell;
use std::time::Instant;

use offhand_core::DeviceId;
use tracing::field::Empty;
use tracing::level_filters::{LevelFilter, STATIC_MAX_LEVEL};
use tracing::span::EnteredSpan;
use tracing::{Level, Span, debug_span};

pub(crate) use file::may_be_on as has_timeline;

use crate::Result;

/// What a call or a piece of queued work is.
#[derive(Clone, Default)]
pub(crate) struct Label {
    operation: &'static str,
    bytes: Option<usize>,
    kernel: Option<String>,
}

struct Call {
    label: Label,
    span: EnteredSpan,
    device: DeviceId,
    start: Instant,
}

thread_local! {
    /// The calls that this thread is in, outermost first.
    static CALLS: RefCell<Vec<Call>> = const { RefCell::new(Vec::new()) };
}

#[inline]
fn is_on() -> bool {
    has_timeline() || Level::DEBUG <= STATIC_MAX_LEVEL && Level::DEBUG <= LevelFilter::current()
}

/// Ends a call when dropped.
pub(crate) struct Entered(bool);

/// Starts a public call. Fails if a timeline was asked for and cannot be written.
#[inline]
pub(crate) fn enter(operation: &'static str, device: DeviceId) -> Result<Entered> {
    if is_on() { push(operation, device) } else { Ok(Entered(false)) }
}

#[cold]
fn push(operation: &'static str, device: DeviceId) -> Result<Entered> {
    file::open()?;
    let label = Label { operation, ..Label::default() };
    let call =
        Call { label, span: span(operation, device).entered(), device, start: Instant::now() };
    Ok(Entered(CALLS.try_with(|calls| calls.borrow_mut().push(call)).is_ok()))
}

/// A span's name has to be a literal, so the rarer calls share one.
fn span(operation: &'static str, device: DeviceId) -> Span {
    macro_rules! spans {
        ($($name:literal)*) => {
            match operation {
                $($name => spans!(@one $name),)*
                _ => spans!(@one "call"),
            }
        };
        (@one $name:literal) => {
            debug_span!(target: "offhand", $name, operation, %device, bytes = Empty, kernel = Empty)
        };
    }
    spans!(
        "zeros" "uninit" "upload" "download" "copy" "copy_many" "fill" "compile" "launch" "capture"
        "replay" "host_task" "native_task" "record" "wait" "synchronize" "read" "write"
    )
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        fn pop() {
            if let Ok(Some(call)) = CALLS.try_with(|calls| calls.borrow_mut().pop()) {
                file::with(|file| file.call(&call.label, call.device, call.start));
            }
        }
        if self.0 {
            pop();
        }
    }
}

/// Changes the innermost call's label, and returns its span.
#[cold]
fn amend(change: impl FnOnce(&mut Label)) -> Option<Span> {
    let amend = |call: &mut Call| {
        change(&mut call.label);
        Span::clone(&call.span)
    };
    CALLS.try_with(|calls| calls.borrow_mut().last_mut().map(amend)).ok()?
}

/// Says how much data the current call is about. The first size given stays.
#[inline(always)]
pub(crate) fn note_bytes(bytes: impl FnOnce() -> usize) {
    #[cold]
    fn note(bytes: usize) {
        let mut is_first = false;
        let span = amend(|label| {
            is_first = label.bytes.is_none();
            label.bytes.get_or_insert(bytes);
        });
        span.filter(|_| is_first).inspect(|span| _ = span.record("bytes", bytes));
    }
    if is_on() {
        note(bytes());
    }
}

/// Says which kernel the current call is about.
#[inline]
pub(crate) fn note_kernel(name: &str) {
    if is_on() {
        amend(|label| label.kernel = Some(name.into()))
            .inspect(|span| _ = span.record("kernel", name));
    }
}

pub(crate) fn current_label() -> Label {
    let label = CALLS.try_with(|calls| calls.borrow().last().map(|call| call.label.clone()));
    label.ok().flatten().unwrap_or_default()
}
