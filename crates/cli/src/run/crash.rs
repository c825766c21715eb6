//! Explaining a kernel that leaves its arrays or crashes the process, as one on the CPU can.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use anyhow::{Result, bail};

use crate::guard::Fence;

const STRAYED: &str = "the kernel touched memory that is not its own. Is each array large enough? \
                       --check finds the place";
const CAUSES: [(c_int, &str); 5] = [
    (libc::SIGSEGV, STRAYED),
    (libc::SIGBUS, "the kernel touched memory that is gone. Did an input file change?"),
    (libc::SIGFPE, "the kernel divided an integer by zero, or the least integer by -1"),
    (libc::SIGILL, "the kernel reached code that its compiler took for unreachable"),
    (libc::SIGTRAP, "the kernel reached code that its compiler took for unreachable"),
];

/// An array, and what to say of an access before it and after it.
pub struct Watched {
    fence: Fence,
    messages: [String; 2],
}

impl Watched {
    pub fn new(fence: Fence, name: &str) -> Self {
        let bytes = fence.elements.len();
        let message = |side| {
            format!(
                "the kernel went {side} of {name}, which has {bytes} bytes. --check finds the place"
            )
        };
        Self { fence, messages: ["before the start", "past the end"].map(message) }
    }

    fn message(&self, address: usize) -> &str {
        &self.messages[usize::from(address >= self.fence.elements.start)]
    }
}

/// Set before the handler is, which may not allocate.
static ARRAYS: OnceLock<Vec<Watched>> = OnceLock::new();

extern "C" fn explain(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a record, and a signal handler may make these calls.
    unsafe {
        let address = (*info).si_addr() as usize;
        let is_beside =
            |array: &&Watched| signal == libc::SIGSEGV && array.fence.reserved.contains(&address);
        let array = ARRAYS.get().into_iter().flatten().find(is_beside);
        let cause = CAUSES.iter().find(|cause| cause.0 == signal).map_or(STRAYED, |cause| cause.1);
        let parts = ["error: ", array.map_or(cause, |array| array.message(address)), "\n"];
        let parts = parts.map(|it| libc::iovec { iov_base: it.as_ptr() as _, iov_len: it.len() });
        libc::writev(libc::STDERR_FILENO, parts.as_ptr(), parts.len() as c_int);
        libc::_exit(1);
    }
}

/// Runs the process's one kernel. A fault ends the process with a message, and a write beside an
/// array is an error.
///
/// # Safety
/// The arrays are alive, and `run` waits for the kernel.
pub unsafe fn explained<R>(arrays: Vec<Watched>, run: impl FnOnce() -> Result<R>) -> Result<R> {
    let arrays = ARRAYS.get_or_init(|| arrays);
    // SAFETY: zeros are an action with no flags and an empty mask, and the handler has its type.
    let result = unsafe {
        let mut ours: libc::sigaction = std::mem::zeroed();
        ours.sa_sigaction = explain as *const () as usize;
        ours.sa_flags = libc::SA_ONSTACK | libc::SA_SIGINFO;
        let before = CAUSES.map(|(signal, _)| {
            let mut before = std::mem::zeroed();
            libc::sigaction(signal, &ours, &mut before);
            (signal, before)
        });
        let result = run();
        before
            .iter()
            .for_each(|(signal, it)| _ = libc::sigaction(*signal, it, std::ptr::null_mut()));
        result?
    };
    for array in arrays {
        // SAFETY: the caller's promise.
        if let Some(address) = unsafe { array.fence.breach() } {
            bail!("{}", array.message(address));
        }
    }
    Ok(result)
}
