//! What belongs to the process and not to a device: our threads, fork and exit, and the rules that
//! keep waits from deadlocking.

pub(crate) mod exit;
pub(crate) mod fork;
pub(crate) mod helper;
pub(crate) mod reaper;
pub(crate) mod rules;
pub(crate) mod stalls;
pub(crate) mod standstill;
mod task;

pub(crate) use task::{admit_thread, in_host_task, run_as_task};
