//! Sharing handles with another library, which these tests play through the fake's own functions.
#![expect(clippy::undocumented_unsafe_blocks, reason = "the fake checks each handle and address")]

mod busy;
mod contexts;
mod events;
mod examples;
mod memory;
mod modules;
mod objects;
mod openmp;
mod streams;
mod tasks;

use std::fmt::Debug;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;

use offhand::interop::BorrowedHandle;
use offhand::{BackendKind, ErrorKind};
use offhand_fake::Control;

const CREATE_STREAM: [&str; 2] = ["cuStreamCreate", "hipStreamCreateWithFlags"];
const DESTROY_STREAM: [&str; 2] = ["cuStreamDestroy_v2", "hipStreamDestroy"];
const BLOCKING: usize = 0;
const NON_BLOCKING: usize = 1;

fn backend(fake: Control) -> BackendKind {
    fake.vendor.pick(BackendKind::Cuda, BackendKind::Rocm)
}

fn handle<K>(fake: Control, raw: usize) -> BorrowedHandle<'static, K> {
    BorrowedHandle::new(backend(fake), raw as *mut ())
}

fn raw<K>(handle: offhand::Result<BorrowedHandle<'_, K>>) -> usize {
    handle.unwrap().as_ptr::<()>() as usize
}

#[track_caller]
fn call(fake: Control, symbols: [&str; 2], arguments: &[usize]) {
    assert_eq!(unsafe { fake.call(symbols, arguments) }, 0, "{symbols:?}");
}

/// Makes a device current, and creates a stream on it.
fn create_stream(fake: Control, device: usize, flags: usize) -> usize {
    fake.set_device(device);
    unsafe { fake.get(CREATE_STREAM, &[flags]) }
}

fn set_words(fake: Control, stream: usize, address: usize, value: u32, count: usize) {
    call(fake, ["cuMemsetD32Async", "hipMemsetD32Async"], &[address, value as _, count, stream]);
}

/// Holds a stream shut, without Offhand knowing, until it is dropped.
struct Gate(&'static AtomicU32);

impl Drop for Gate {
    fn drop(&mut self) {
        self.0.store(1, Ordering::SeqCst);
    }
}

/// It waits on memory, as a kernel might. A host function would stop more than its own stream.
fn shut(fake: Control, stream: usize) -> Gate {
    let allocate = ["cuMemHostAlloc", "hipExtMallocWithFlags"];
    let word = unsafe { fake.get(allocate, &[8, fake.vendor.pick(0, 2)]) };
    let gate = Gate(unsafe { AtomicU32::from_ptr(word as *mut u32) });
    gate.0.store(0, Ordering::SeqCst);
    call(fake, ["cuStreamWaitValue32_v2", "hipStreamWaitValue32"], &[stream, word, 1, 0, !0]);
    gate
}

/// Waits for what another thread is about to do. The harness ends a process that hangs.
fn eventually(holds: impl Fn() -> bool) {
    while !holds() {
        std::thread::yield_now();
    }
}

/// Waits until the runtime has given back whatever was dropped earlier and is not in use.
fn settle(fake: Control) {
    let (owner, dropped) = mpsc::channel::<()>();
    let default_stream = handle(fake, 0).owned_by(owner);
    drop(unsafe { crate::open(fake.vendor, 0).adopt_stream(default_stream) }.unwrap());
    _ = dropped.recv();
}

#[track_caller]
fn refused<T: Debug>(result: offhand::Result<T>, kind: ErrorKind, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
}
