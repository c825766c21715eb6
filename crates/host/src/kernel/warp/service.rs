//! What a kernel's threads ask of the host.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::time::Instant;

use offhand_core::{Error, ErrorKind};
use offhand_warp::abi::{Context, Service};
use once_cell::sync::Lazy;

use super::print;
use super::watch::{Watcher, probe};
use crate::check;
use crate::kernel::launch::{Grid, Halt, position};
use crate::kernel::library;

/// One core's state in a call of a kernel. Compiled code sees its first field.
#[repr(C)]
pub struct Core {
    pub context: Context,
    /// What [`Service::GridWorkspace`] gives.
    pub grid_workspace: usize,
    /// Null unless the kernel is checked.
    pub watcher: *mut Watcher,
    has_printed: bool,
    failure: Option<String>,
}

impl Core {
    #[inline]
    pub fn new(
        grid: &Grid,
        blocks: &Range<u64>,
        variables: *mut u8,
        shared: *mut u8,
        state: *mut u8,
    ) -> Self {
        let context = Context {
            grid: grid.size,
            block: grid.block,
            dynamic_shared_bytes: grid.shared_bytes,
            is_resuming: 0,
            next_block: blocks.start,
            end_block: blocks.end,
            arguments: grid.arguments.as_ptr(),
            offsets: grid.offsets.as_ptr(),
            variables,
            shared,
            state,
            service,
            written: 0,
            probe,
        };
        Self {
            context,
            grid_workspace: 0,
            watcher: std::ptr::null_mut(),
            has_printed: false,
            failure: None,
        }
    }

    /// Why a call has failed.
    #[cold]
    pub(super) fn failure(&mut self) -> Halt {
        // SAFETY: a watcher outlives the calls that it watches.
        let excuse = || Some(unsafe { self.watcher.as_ref() }?.excuse()?.into());
        match self.failure.take().or_else(excuse) {
            Some(cause) => Error::new(ErrorKind::KernelFailed, cause).into(),
            None if self.watcher.is_null() => unreachable!("a service notes each failure"),
            None => Halt::Stopped,
        }
    }
}

impl Drop for Core {
    #[inline]
    fn drop(&mut self) {
        if self.has_printed {
            library::flush_output();
        }
    }
}

unsafe extern "C" fn service(
    context: *mut Context,
    service: Service,
    rank: u32,
    &[first, second, third, _]: &[u64; 4],
) -> u64 {
    static EPOCH: Lazy<Instant> = Lazy::new(Instant::now);
    // SAFETY: compiled code hands back the pointer that it was called with, and whoever launched
    // the kernel vouches for the addresses that it passes.
    unsafe {
        let core = context.cast::<Core>();
        let text = |address: u64| match address {
            0 => "".into(),
            _ => CStr::from_ptr(address as *const c_char).to_string_lossy(),
        };
        let cause = match service {
            Service::Print => {
                (*core).has_printed = true;
                return print::print(first as *const c_char, second as *const u8) as u64;
            }
            Service::Allocate => {
                let block = libc::malloc(first as usize);
                if !block.is_null() && !(*core).watcher.is_null() {
                    check::add_to_heap(block.addr(), first as usize);
                }
                return block as u64;
            }
            Service::Free => {
                if (*core).watcher.as_ref().is_none_or(|watcher| watcher.free(first)) {
                    libc::free(first as *mut _);
                }
                return 0;
            }
            Service::Clock => return EPOCH.elapsed().as_nanos() as u64,
            Service::GridWorkspace => return (*core).grid_workspace as u64,
            // The prelude's `__trap` is an assertion with no text.
            Service::Assert => match (text(first), text(second), third as u32) {
                (what, file, line) if what.is_empty() => {
                    format!("{file}:{line}: the kernel trapped")
                }
                (what, file, line) => format!("{file}:{line}: assertion `{what}` failed"),
            },
            Service::Trap if first == 0 => "the kernel trapped".into(),
            Service::Trap => format!("line {first} of the PTX: the kernel trapped"),
            Service::StackOverflow => "calls went deeper than the stack".into(),
            Service::BadCall => format!("the kernel called {first:#x}, which is no such function,"),
        };
        let Context { grid, block, next_block, .. } = *context;
        let (block, thread) = (position(next_block, grid), position(rank.into(), block));
        (*core).failure.get_or_insert(format!("{cause} in block {block:?}, thread {thread:?}"));
        0
    }
}
