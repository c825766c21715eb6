//! The program's own code, where it runs for a stream.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use offhand_core::{Error, ErrorKind, Result, refuse};

use super::fork;

thread_local! {
    static IN_HOST_TASK: Cell<bool> = const { Cell::new(false) };
}

#[inline]
pub(crate) fn in_host_task() -> bool {
    IN_HOST_TASK.get()
}

/// Runs a user's code where it may neither unwind nor reach a driver. A panic is an error of `kind`.
pub(crate) fn run_as_task<R>(kind: ErrorKind, task: impl FnOnce() -> R) -> Result<R> {
    let outer = IN_HOST_TASK.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(task)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        let error = Error::new(kind, format!("it panicked: {text}"));
        // Dropping the payload can panic too, and nothing may unwind into a driver.
        catch_unwind(AssertUnwindSafe(|| drop(panic))).unwrap_or_else(std::mem::forget);
        error
    });
    IN_HOST_TASK.set(outer);
    outcome
}

/// Refuses a thread that may not call any driver.
#[inline]
pub(crate) fn admit_thread() -> Result<()> {
    if in_host_task() {
        refuse!(InHostTask, "a host task may not make a call that could wait or reach a driver");
    }
    if fork::in_child() {
        refuse!(Unavailable, "devices do not survive fork; start the child with exec");
    }
    Ok(())
}
