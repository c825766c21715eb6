//! Tests of the fakes themselves, through the vendors' own functions. A lax fake proves nothing.
#![allow(unsafe_code)]

mod hangs;
mod kernels;
mod memory;
mod process;
mod streams;

use std::sync::mpsc::{Receiver, Sender, channel};

use offhand_fake::Control;

type Symbols = [&'static str; 2];

const UPLOAD: Symbols = ["cuMemcpyHtoD_v2", "hipMemcpyHtoD"];
const COPY: Symbols = ["cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync"];
const FILL: Symbols = ["cuMemsetD8Async", "hipMemsetD8Async"];
const SYNCHRONIZE: Symbols = ["cuStreamSynchronize", "hipStreamSynchronize"];
const HOST_FUNCTION: Symbols = ["cuLaunchHostFunc", "hipLaunchHostFunc"];

/// A fake's functions, for tests that pass them only live pointers.
#[derive(Clone, Copy)]
struct Raw(Control);

impl Raw {
    fn on_first_device(fake: Control) -> Self {
        fake.set_device(0);
        Self(fake)
    }

    fn call(self, symbols: Symbols, arguments: &[usize]) -> i32 {
        // SAFETY: these tests pass what the vendors' headers ask for.
        unsafe { self.0.call(symbols, arguments) }
    }

    #[track_caller]
    fn must(self, symbols: Symbols, arguments: &[usize]) {
        assert_eq!(self.call(symbols, arguments), 0, "{symbols:?}");
    }

    fn get(self, symbols: Symbols, rest: &[usize]) -> usize {
        // SAFETY: as in `call`.
        unsafe { self.0.get(symbols, rest) }
    }

    fn stream(self) -> usize {
        self.get(["cuStreamCreate", "hipStreamCreateWithFlags"], &[1])
    }

    fn download(self, address: usize, bytes: usize) -> Vec<u8> {
        let mut data = vec![0; bytes];
        self.must(["cuMemcpyDtoH_v2", "hipMemcpyDtoH"], &[data.as_mut_ptr() as _, address, bytes]);
        data
    }

    /// Holds a stream until the result is dropped.
    fn gate(self, stream: usize) -> Sender<()> {
        extern "C" fn wait(gate: Box<Receiver<()>>) {
            _ = gate.recv();
        }
        let (sender, receiver) = channel();
        let receiver = Box::into_raw(Box::new(receiver));
        self.must(HOST_FUNCTION, &[stream, wait as *const () as _, receiver as _]);
        sender
    }
}

/// Runs `body` on each vendor, and checks how its process ends.
fn ends(body: impl Fn(Raw), check: impl Fn(std::process::Output)) {
    for vendor in offhand_fake::Vendor::ALL {
        let body = || body(Raw::on_first_device(Control::of(vendor)));
        offhand_fake::Setup::new([vendor]).run_and_check(body, &check);
    }
}

fn passes(body: impl Fn(Raw)) {
    offhand_fake::on_each_vendor(|fake| body(Raw::on_first_device(fake)));
}

/// Checks that `body` fails its process with a violation that mentions `what`.
fn violates(what: &str, body: impl Fn(Raw)) {
    ends(body, |output| {
        assert_eq!(output.status.code(), Some(offhand_fake::VIOLATION_STATUS), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(what), "{output:?}");
    });
}
