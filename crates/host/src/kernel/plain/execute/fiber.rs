//! Runs compiled code on a stack of its own, so that it can wait or fail at any depth.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};

use corosensei::{Coroutine, CoroutineResult, Yielder};
use offhand_core::{Error, ErrorKind};

use super::Kernel;
use super::context::{Call, Context, Reply, Wait};
use super::stack::FiberStack;
use crate::kernel::launch::Grid;

/// Why a fiber stopped before its end.
#[derive(Clone, Copy)]
pub enum Stop {
    Waits { wait: Wait, key: u64, value: u64 },
    Failed { what: *const c_char, file: *const c_char, line: u32 },
}

/// One core's state in a launch. Compiled code sees its first field.
#[repr(C)]
pub struct Core {
    pub context: Context,
    yielder: *const Yielder<Reply, Stop>,
    pub call: Call,
    address: usize,
}

impl Core {
    pub fn new(kernel: &Kernel, grid: &Grid) -> Self {
        let context = Context {
            thread: [0; 3],
            block: [0; 3],
            block_dim: grid.block,
            grid_dim: grid.size,
            blocks: 0,
            arguments: grid.arguments.as_ptr(),
            offsets: grid.offsets.as_ptr(),
            lanes: std::ptr::null(),
            wait,
            fail,
        };
        let (call, address) = (kernel.call, kernel.address);
        Self { context, yielder: std::ptr::null(), call, address }
    }

    /// The error of a [`Stop::Failed`].
    ///
    /// # Safety
    /// The strings are those that the failed fiber gave, and its stack is untouched since.
    #[cold]
    pub unsafe fn failure(&self, what: *const c_char, file: *const c_char, line: u32) -> Error {
        // SAFETY: the caller's promise.
        let text = |text| unsafe { CStr::from_ptr(text) }.to_string_lossy();
        let Context { thread, block, .. } = self.context;
        if file.is_null() {
            let message = format!("threads are stuck in block {block:?}: {}", text(what));
            return Error::new(ErrorKind::KernelFailed, message);
        }
        let cause = match what.is_null() {
            true => "the kernel trapped".to_owned(),
            false => format!("assertion `{}` failed", text(what)),
        };
        let message =
            format!("{}:{line}: {cause} in block {block:?}, thread {thread:?}", text(file));
        Error::new(ErrorKind::KernelFailed, message)
    }
}

/// One call of a kernel.
pub struct Fiber(Coroutine<Reply, Stop, (), FiberStack>);

impl Fiber {
    /// Prepares a call with whatever indices `core` holds when it is first resumed.
    ///
    /// # Safety
    /// `core` outlives the fiber, and is not borrowed while the fiber runs. The fiber ends in
    /// [`into_stack`](Self::into_stack).
    #[inline]
    pub unsafe fn new(core: *mut Core, stack: FiberStack) -> Self {
        // SAFETY: the caller's promise, and that of whoever launched the kernel.
        Self(Coroutine::with_stack(stack, move |yielder: &Yielder<Reply, Stop>, _| unsafe {
            (*core).yielder = yielder;
            ((*core).call)((*core).address, core.cast());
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
        let yielder = (*core).yielder;
        let reply = (*yielder).suspend(Stop::Waits { wait, key, value });
        (*core).yielder = yielder;
        reply
    }
}

unsafe extern "C" fn fail(
    context: *mut Context,
    what: *const c_char,
    file: *const c_char,
    line: u32,
) {
    // SAFETY: as in `wait`. A failed fiber is never resumed.
    unsafe { (*(*context.cast::<Core>()).yielder).suspend(Stop::Failed { what, file, line }) };
}
