//! Runs compiled code on a stack of its own, so that it can wait or fail at any depth.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::ptr;

use corosensei::stack::Stack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use offhand_core::{Error, ErrorKind, Result};

use super::context::{Context, Event, Failure, Reply, Wait};
use super::run::dynamic_shared;
use super::stack::FiberStack;
use crate::kernel::launch::Grid;

/// A thread lets others run after this many fences, and atomics that changed nothing.
const POLLS_IN_A_TURN: u32 = 64;

/// Why a fiber stopped before its end.
#[derive(Clone, Copy)]
pub enum Stop {
    Waits { wait: Wait, key: u64, value: u64 },
    Failed(Report),
}

#[derive(Clone, Copy)]
pub struct Report {
    failure: Failure,
    what: *const c_char,
    file: *const c_char,
    line: u32,
}

/// One core's state in a launch. Compiled code sees its first field.
#[repr(C)]
pub struct Core {
    pub context: Context,
    running: Running,
}

/// What belongs to the fiber that is running, and that it puts back after each wait.
#[derive(Clone, Copy)]
struct Running {
    yielder: *const Yielder<Reply, Stop>,
    stack_top: usize,
    polls: u32,
}

thread_local! {
    /// The core of the running fiber, in a launch whose lanes keep in step.
    pub static STEPPING: Cell<*mut Core> = const { Cell::new(ptr::null_mut()) };
}

impl Core {
    pub fn new(grid: &Grid) -> Result<Self> {
        let context = Context {
            thread: [0; 3],
            block: [0; 3],
            block_dim: grid.block,
            grid_dim: grid.size,
            arguments: grid.arguments.as_ptr(),
            offsets: grid.offsets.as_ptr(),
            dynamic_shared: dynamic_shared().or_else(|error| match grid.shared_bytes {
                0 => Ok(ptr::null_mut()),
                _ => Err(error),
            })?,
            thread_index: ptr::null_mut(),
            lanes: ptr::null(),
            wait,
            fail,
        };
        Ok(Self { context, running: Running { yielder: ptr::null(), stack_top: 0, polls: 0 } })
    }

    /// The error of a [`Stop::Failed`].
    ///
    /// # Safety
    /// The failed fiber's stack is untouched since, and its module is loaded.
    #[cold]
    pub unsafe fn failure(&self, Report { failure, what, file, line }: Report) -> Error {
        // SAFETY: the caller's promise.
        let text = |text| unsafe { CStr::from_ptr(text) }.to_string_lossy();
        let (cause, advice) = match failure {
            Failure::Trap => ("the kernel trapped".to_owned(), ""),
            Failure::Assertion => (format!("assertion `{}` failed", text(what)), ""),
            Failure::Undefined => (
                format!("the kernel {}", text(what)),
                "; only the warp form, which needs clang, does that as a GPU does",
            ),
        };
        let (Context { thread, block, .. }, file) = (&self.context, text(file));
        let message =
            format!("{file}:{line}: {cause} in block {block:?}, thread {thread:?}{advice}");
        Error::new(ErrorKind::KernelFailed, message)
    }
}

/// One call of compiled code.
pub struct Fiber(Coroutine<Reply, Stop, (), FiberStack>);

impl Fiber {
    /// Prepares a call with whatever indices `core` holds when it is first resumed.
    ///
    /// # Safety
    /// `core` outlives the fiber, and is not borrowed while the fiber runs. The fiber ends in
    /// [`into_stack`](Self::into_stack), and `body` owns nothing.
    #[inline]
    pub unsafe fn new(
        core: *mut Core,
        stack: FiberStack,
        body: impl FnOnce(*mut Context) + 'static,
    ) -> Self {
        let stack_top = stack.base().get();
        Self(Coroutine::with_stack(stack, move |yielder: &Yielder<Reply, Stop>, _| {
            // SAFETY: the caller's promise.
            unsafe { (*core).running = Running { yielder, stack_top, polls: 0 } };
            body(core.cast());
        }))
    }

    /// Runs until the call stops, or to its end.
    #[inline]
    pub fn resume(&mut self, reply: Reply) -> Option<Stop> {
        match self.0.resume(reply) {
            CoroutineResult::Yield(stop) => Some(stop),
            CoroutineResult::Return(()) => None,
        }
    }

    /// Abandons the call, wherever it is.
    #[inline]
    pub fn into_stack(mut self) -> FiberStack {
        // SAFETY: no Rust frame on the stack owns anything, and a GPU runs no destructors either.
        unsafe { self.0.force_reset() };
        self.0.into_stack()
    }
}

unsafe extern "C" fn wait(context: *mut Context, wait: Wait, key: u64, value: u64) -> Reply {
    let core = context.cast::<Core>();
    // SAFETY: compiled code hands back the pointer that it was called with, from its own fiber.
    unsafe {
        if wait == Wait::Poll {
            (*core).running.polls = ((*core).running.polls + 1) % POLLS_IN_A_TURN;
            if (*core).running.polls != 0 {
                return Reply::default();
            }
        }
        let running = (*core).running;
        let reply = (*running.yielder).suspend(Stop::Waits { wait, key, value });
        (*core).running = running;
        reply
    }
}

/// Stops a lane at the start of each basic block. The code is not optimised, so its addresses rise
/// with the source, and a lane in a call is behind those that have come back from it.
///
/// # Safety
/// The arguments are those of a hook.
pub unsafe extern "C" fn step(address: usize, stack_pointer: usize, event: Event) {
    let core = STEPPING.get();
    if event == Event::Step && !core.is_null() {
        // SAFETY: while it is set, hooks run only on the fibers of that core.
        unsafe {
            let depth = ((*core).running.stack_top - stack_pointer) as u64 / 16;
            wait(core.cast(), Wait::Step, !depth << 48 | address as u64 & u64::MAX >> 16, 0);
        }
    }
}

unsafe extern "C" fn fail(
    context: *mut Context,
    failure: Failure,
    what: *const c_char,
    file: *const c_char,
    line: u32,
) {
    let stop = Stop::Failed(Report { failure, what, file, line });
    // SAFETY: as in `wait`. A failed fiber is never resumed.
    unsafe { (*(*context.cast::<Core>()).running.yielder).suspend(stop) };
}
