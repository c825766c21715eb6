//! What every call goes through: counting, injected failures, the process's life, and violations.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::Duration;

use offhand_fake_protocol::{VIOLATION_STATUS, Vendor, Waste};

use super::Engine;
use super::code::{Code, DEINITIALIZED, NO_DEVICE, NOT_INITIALIZED, NOT_READY, Result};

const NOT_PERMITTED: Code = 800;
/// How long a process lasts after HIP is gone, as it would for the handlers of other libraries.
const AFTERLIFE: Duration = Duration::from_millis(2);

thread_local! {
    /// The function that the thread is in, if any.
    pub(super) static SYMBOL: Cell<&str> = const { Cell::new("") };
    pub(super) static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
    static HIP_LAST_ERROR: Cell<Code> = const { Cell::new(0) };
}

/// One call of an exported function.
#[derive(Clone, Copy)]
pub struct Call {
    engine: &'static Engine,
    symbol: &'static str,
}

/// What must hold before a function does anything.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    /// CUDA must have been initialised. HIP initialises itself.
    Driver,
}

#[derive(Default)]
pub(super) struct Life {
    /// The process that initialised the driver, or 0.
    pid: AtomicU32,
    pub(super) ended: AtomicBool,
    /// Exit has freed what HIP's calls use.
    torn_down: AtomicBool,
    calls_under_way: AtomicUsize,
    pub(super) frees_return_at_once: AtomicBool,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) calls: BTreeMap<&'static str, u64>,
    pub(super) failures: Vec<Failure>,
    pub(super) ignored: Vec<String>,
    pub(super) violations: Vec<String>,
    pub(super) waste: BTreeSet<Waste>,
}

/// A failure that waits for its call.
pub(super) struct Failure {
    pub(super) symbol: Option<String>,
    pub(super) skip: u64,
    pub(super) code: Code,
}

impl Deref for Call {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        self.engine
    }
}

impl Call {
    /// Runs the body of the exported function `symbol`, and gives its status.
    pub fn run(symbol: &'static str, needs: Needs, body: impl FnOnce(Self) -> Result) -> Code {
        let nvidia = symbol.starts_with("cu") || symbol.starts_with("nv");
        let engine = Engine::of(if nvidia { Vendor::Cuda } else { Vendor::Rocm });
        let call = Self { engine, symbol };
        let (outer, inside) = (SYMBOL.replace(symbol), usize::from(needs == Needs::Driver));
        engine.life.calls_under_way.fetch_add(inside, SeqCst);
        if needs == Needs::Driver && engine.life.torn_down.load(SeqCst) {
            fault(&format!("{symbol} was called after HIP's teardown"));
        }
        let code = call.admit(needs).and_then(|()| body(call)).err().unwrap_or(0);
        engine.life.calls_under_way.fetch_sub(inside, SeqCst);
        SYMBOL.set(outer);
        // From HIP 7, a good call leaves an earlier failure in place.
        let is_kept =
            ![0, NOT_READY].contains(&code) || call.machine.major_version(call.vendor) < 7;
        if symbol == "hipGetLastError" {
            HIP_LAST_ERROR.set(0);
        } else if is_kept && symbol.starts_with("hip") && !symbol.starts_with("hiprtc") {
            HIP_LAST_ERROR.set(code);
        }
        code
    }

    pub(super) fn symbol(self) -> &'static str {
        self.symbol
    }

    /// The failure that HIP remembers for this thread.
    pub fn last_error(self) -> Result {
        Some(HIP_LAST_ERROR.get()).filter(|&code| code != 0).map_or(Ok(()), Err)
    }

    fn admit(self, needs: Needs) -> Result {
        // Before any lock, which a thread that the fork left behind may hold.
        if self.life.is_forked() {
            return if needs == Needs::Driver { Err(NOT_INITIALIZED) } else { Ok(()) };
        }
        self.ledger.lock().count(self.symbol)?;
        if IN_HOST_FUNCTION.get() {
            return Err(self.violation(NOT_PERMITTED, "called from a host function"));
        }
        match needs {
            Needs::Nothing => Ok(()),
            Needs::Driver if self.life.ended.load(SeqCst) => Err(DEINITIALIZED),
            Needs::Driver if self.has_started() => Ok(()),
            Needs::Driver if self.vendor == Vendor::Rocm => self.initialise(),
            Needs::Driver => Err(NOT_INITIALIZED),
        }
    }

    pub fn has_started(self) -> bool {
        self.life.pid.load(SeqCst) != 0
    }

    pub fn initialise(self) -> Result {
        match self.machine.init_error {
            Some(code) => Err(code),
            None if self.life.is_forked() => Err(NOT_INITIALIZED),
            None if self.visible.is_empty() => Err(NO_DEVICE),
            None => {
                self.life.pid.store(std::process::id(), SeqCst);
                Ok(())
            }
        }
    }

    pub(super) fn waste(self, waste: Waste) {
        self.ledger.lock().waste.insert(waste);
    }

    /// Records that the caller broke the driver's contract, and passes on the code to fail with.
    pub fn violation(self, code: Code, what: impl std::fmt::Display) -> Code {
        let violation = format!("{}: {what}", self.symbol);
        eprintln!("fake driver: violation in {violation}");
        self.ledger.lock().violations.push(violation);
        code
    }
}

impl Life {
    fn is_forked(&self) -> bool {
        ![0, std::process::id()].contains(&self.pid.load(SeqCst))
    }
}

impl Ledger {
    fn count(&mut self, symbol: &'static str) -> Result {
        *self.calls.entry(symbol).or_default() += 1;
        // Failing with the code of success skips the function's body.
        let mut outcome = if self.ignored.iter().any(|it| it == symbol) { Err(0) } else { Ok(()) };
        self.failures.retain_mut(|failure| {
            if failure.symbol.as_ref().is_some_and(|wanted| wanted != symbol) {
                return true;
            }
            let Some(skip) = failure.skip.checked_sub(1) else {
                outcome = Err(failure.code);
                return false;
            };
            failure.skip = skip;
            true
        });
        outcome
    }
}

fn fault(why: &str) {
    eprintln!("fake driver: {why}");
    // SAFETY: the signal ends the process, once Rust's handler for it is out of the way.
    unsafe {
        libc::signal(libc::SIGSEGV, libc::SIG_DFL);
        libc::raise(libc::SIGSEGV);
    }
}

/// At exit, tears the driver down, and fails the process if a violation is on record.
pub(super) fn watch_for_exit(vendor: Vendor) {
    extern "C" fn at_exit<const CUDA: bool>() {
        let engine = Engine::of(if CUDA { Vendor::Cuda } else { Vendor::Rocm });
        engine.life.ended.store(true, SeqCst);
        if engine.life.is_forked() {
            return;
        }
        if !CUDA {
            engine.life.torn_down.store(true, SeqCst);
            if engine.life.calls_under_way.load(SeqCst) > 0 {
                fault("a thread was in HIP at its teardown");
            }
            std::thread::sleep(AFTERLIFE);
        }
        let violations = &engine.ledger.lock().violations;
        if !violations.is_empty() {
            eprintln!("fake driver: the process fails for these violations: {violations:#?}");
            // SAFETY: ending the process has no precondition.
            unsafe { libc::_exit(VIOLATION_STATUS) };
        }
    }
    let handler = vendor.pick::<extern "C" fn()>(at_exit::<true>, at_exit::<false>);
    // SAFETY: the handler lives as long as this library, whose unloading runs it.
    unsafe { libc::atexit(handler) };
}
