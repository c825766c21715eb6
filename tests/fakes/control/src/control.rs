//! Watching and steering a fake from inside the process that runs on it.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::{env, fs};

use libloading::Library;
use offhand_fake_protocol::{Live, MACHINE_VARIABLE, Request, Vendor, Waste};
use serde::de::DeserializeOwned;

use crate::libraries;
use crate::setup::FOLDER_VARIABLE;

/// How often each symbol was called.
pub type Calls = BTreeMap<String, u64>;

/// The controls of one vendor's fake driver. Using them loads it, but does not initialise it.
/// They do not cover the compiler, which is another library.
///
/// ```
/// use offhand_fake::{Control, Vendor};
///
/// assert_eq!(Control::of(Vendor::Cuda).device(2), "cuda:2");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Control {
    /// Whose driver it is.
    pub vendor: Vendor,
}

impl Control {
    /// The controls of a fake that the process's [`Setup`](crate::Setup) has.
    pub fn of(vendor: Vendor) -> Self {
        Self { vendor }
    }

    /// Offhand's name for one of its devices.
    pub fn device(self, ordinal: usize) -> String {
        self.vendor.device(ordinal)
    }

    /// Whether the driver and whether the compiler is loaded. Asking loads neither.
    pub fn loaded(self) -> (bool, bool) {
        let maps = fs::read_to_string("/proc/self/maps").expect("Linux lists the mappings");
        self.paths().map(|path| maps.contains(&path)).into()
    }

    /// The calls made since this was last asked.
    pub fn take_calls(self) -> Calls {
        self.ask(Request::TakeCalls)
    }

    /// The calls that any thread makes while `work` runs.
    pub fn calls_during(self, work: impl FnOnce()) -> Calls {
        self.take_calls();
        work();
        self.take_calls()
    }

    /// What has been created and not yet destroyed.
    pub fn live(self) -> Live {
        self.ask(Request::Live)
    }

    /// The violations so far, which then no longer fail the process.
    pub fn take_violations(self) -> Vec<String> {
        self.ask(Request::TakeViolations)
    }

    /// Each kind of waste since this was last asked.
    pub fn take_waste(self) -> Vec<Waste> {
        self.ask(Request::TakeWaste)
    }

    /// Whether a kernel's `printf` would still be in a real driver's buffer, which only a
    /// synchronisation empties.
    pub fn holds_output(self) -> bool {
        self.ask(Request::HoldsOutput)
    }

    /// Makes the next call of `symbol` do nothing and return `code`.
    pub fn fail(self, symbol: &str, code: i32) {
        self.ask(Request::Fail { symbol: Some(symbol.into()), skip: 0, code })
    }

    /// Lets `skip` calls pass, of `symbol` or else of any, and makes the next return `code`.
    pub fn fail_after(self, skip: u64, symbol: Option<&str>, code: i32) {
        self.ask(Request::Fail { symbol: symbol.map(String::from), skip, code })
    }

    /// Makes every later call of `symbol` do nothing and succeed, as if its caller had left it out.
    pub fn ignore(self, symbol: &str) {
        self.ask(Request::Ignore(symbol.into()))
    }

    /// Withdraws the failures that have not happened yet, and says how many there were.
    pub fn cancel_failures(self) -> usize {
        self.ask(Request::CancelFailures)
    }

    /// Sets the size of a device's memory, to at most the usual 16 GiB.
    pub fn set_memory(self, device: usize, bytes: usize) {
        self.ask(Request::SetMemory { device, bytes })
    }

    /// Sets whether frees, loads and unloads wait for all of the context's work, as at first they do.
    pub fn set_frees_block(self, block: bool) {
        self.ask(Request::SetFreesBlock(block))
    }

    /// Fails a device for good. Its calls return `code`, and its queued work never runs.
    pub fn lose(self, device: usize, code: i32) {
        self.ask(Request::Lose { device, code })
    }

    /// Makes every later call answer that the driver has shut down, as CUDA's do at exit.
    pub fn shut_down(self) {
        self.ask(Request::ShutDown)
    }

    /// The driver's file and the compiler's.
    fn paths(self) -> [String; 2] {
        let read = |name| env::var(name).expect("the process runs on the fakes");
        let machine = serde_json::from_str(&read(MACHINE_VARIABLE)).expect("a machine");
        libraries::of(self.vendor, &machine)
            .map(|l| format!("{}/{}", read(FOLDER_VARIABLE), l.name))
    }

    /// Finds a function of the driver, which stays loaded.
    ///
    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn function<F: Copy>(self, symbol: &str) -> F {
        let [driver, _] = self.paths();
        // SAFETY: the fake has no initialisers, is never unloaded, and the caller's promise.
        unsafe {
            let library = Library::new(driver).expect("the setup has this vendor");
            *std::mem::ManuallyDrop::new(library).get(symbol.as_bytes()).expect(symbol)
        }
    }

    fn ask<T: DeserializeOwned>(self, request: Request) -> T {
        type Reply = unsafe extern "C" fn(&mut Vec<u8>, *const u8, usize);
        type Entry = unsafe extern "C" fn(*const c_char, Reply, &mut Vec<u8>);
        unsafe extern "C" fn reply(answer: &mut Vec<u8>, text: *const u8, bytes: usize) {
            // SAFETY: the fake lends this many bytes.
            answer.extend(unsafe { std::slice::from_raw_parts(text, bytes) });
        }
        let request = serde_json::to_vec(&(self.vendor, request)).expect("plain data");
        let (request, mut answer) = (CString::new(request).expect("JSON has no NUL"), Vec::new());
        // SAFETY: the fake defines the function with this type.
        unsafe {
            self.function::<Entry>("offhand_fake_control")(request.as_ptr(), reply, &mut answer)
        };
        serde_json::from_slice(&answer).expect("an answer of this build")
    }
}
