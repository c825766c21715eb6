//! Runs the cases, and holds what many of them need.

use std::fmt::{self, Debug};
use std::process::{Command, ExitCode};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use libtest_mimic::{Arguments, Completion, Trial};
use offhand::{Device, Error, ErrorKind, Stream};

/// A case that takes this long has hung.
const PATIENCE: Duration = Duration::from_secs(300);
/// Set in a process that a case has started to play the other side.
const CHILD_VARIABLE: &str = "OFFHAND_CONFORMANCE_CHILD";

pub type Outcome<T = ()> = anyhow::Result<T>;

pub struct Case {
    pub module: &'static str,
    pub name: &'static str,
    pub run: fn(&Device) -> Outcome,
}

inventory::collect!(Case);

/// Declares cases: `fn name(device) { ... }`, with `?` allowed in the body.
macro_rules! cases {
    ($($(#[$attribute:meta])* fn $name:ident($device:ident) $body:block)*) => {$(
        $(#[$attribute])*
        fn $name($device: &offhand::Device) -> $crate::harness::Outcome {
            $body;
            Ok(())
        }
        inventory::submit!($crate::harness::Case {
            module: module_path!(),
            name: stringify!($name),
            run: $name,
        });
    )*};
}

/// Ends a case that this machine cannot run. Skips are counted, and printed with their reason.
#[derive(Debug)]
pub struct Skip(pub &'static str);

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Skip {}

impl Case {
    fn full_name(&self, device: &Device) -> String {
        let module = self.module.split_once("::").map_or("", |(_, module)| module);
        format!("{}::{module}::{}", device.id(), self.name)
    }

    fn trial(&'static self, device: Device) -> Trial {
        let name = self.full_name(&device);
        Trial::ignorable_test(name.clone(), move || {
            let (_running, ended) = mpsc::channel::<()>();
            std::thread::spawn(move || {
                if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                    eprintln!("{name} has hung");
                    std::process::abort();
                }
            });
            match (self.run)(&device).map_err(anyhow::Error::downcast::<Skip>) {
                Ok(()) => Ok(Completion::Completed),
                Err(Ok(skip)) => Ok(Completion::ignored_with(skip)),
                Err(Err(error)) => Err(format!("{error:?}").into()),
            }
        })
    }
}

pub fn run() -> ExitCode {
    let mut arguments = Arguments::from_args();
    // Cases read a device's totals, so they cannot share it.
    arguments.test_threads = Some(1);
    let mut cases: Vec<_> = inventory::iter::<Case>().collect();
    cases.sort_by_key(|case| (case.module, case.name));
    let on = |device: Device| cases.iter().map(move |case| case.trial(device.clone()));
    let trials = offhand::devices().into_iter().flat_map(on).collect();
    let conclusion = libtest_mimic::run(&arguments, trials);
    if !arguments.list
        && conclusion.num_passed + conclusion.num_ignored + conclusion.num_failed == 0
    {
        eprintln!("no case ran; the backends are {:#?}", offhand::backends());
        return ExitCode::FAILURE;
    }
    conclusion.exit_code()
}

/// A process that runs this same case, in which [`parent_message`] gives `message`.
pub fn child(device: &Device, name: &str, message: &str) -> Outcome<Command> {
    let case = inventory::iter::<Case>().find(|case| case.name == name).expect("it is a case");
    // Under an explicit loader, `current_exe` is that loader.
    let mut command = Command::new(std::env::args_os().next().expect("it has a name"));
    command.args(["--exact", &case.full_name(device)]).env(CHILD_VARIABLE, message);
    Ok(command)
}

/// In a process from [`child`], what its parent sent.
pub fn parent_message() -> Option<String> {
    std::env::var(CHILD_VARIABLE).ok()
}

/// Whether a device is one of NVIDIA's, or is the CPU in the warp form, as a fake one may be.
pub fn runs_ptx(device: &Device) -> Outcome<bool> {
    let is_warp = || Ok(matches!(offhand::source_form()?, offhand::Form::Warp(_)));
    let is_set =
        |name| std::env::var_os(name).is_some_and(|value| value != "0" && !value.is_empty());
    match device.id().backend {
        offhand::BackendKind::Cuda if !is_set("OFFHAND_FAKE_LIBRARIES") => Ok(true),
        offhand::BackendKind::Cuda => is_warp(),
        offhand::BackendKind::Host => is_warp(),
        _ => Ok(false),
    }
}

/// Holds a stream shut until it is dropped.
pub struct Gate(#[expect(dead_code, reason = "dropping it opens the gate")] mpsc::Sender<()>);

impl Gate {
    pub fn shut(stream: &Stream) -> Outcome<Self> {
        let (sender, receiver) = mpsc::channel();
        stream.host_task(move || _ = receiver.recv())?;
        Ok(Self(sender))
    }
}

/// Asserts that a call was refused with this kind of error, and returns its text.
#[track_caller]
pub fn refused<T: Debug>(result: Result<T, impl Into<Error>>, kind: ErrorKind) -> String {
    match result.map_err(Into::into) {
        Ok(value) => panic!("expected {kind:?}, got {value:?}"),
        Err(error) => {
            assert_eq!(error.kind(), kind, "{error}");
            error.to_string()
        }
    }
}

/// Every other device, of any backend. Skips the case if there is none.
pub fn others(device: &Device) -> Outcome<Vec<Device>> {
    let others: Vec<_> = offhand::devices().into_iter().filter(|other| other != device).collect();
    if others.is_empty() { Err(Skip("there is only one device").into()) } else { Ok(others) }
}

/// Queues a panic, without the usual report on standard error.
pub fn queue_panic(stream: &Stream) -> Outcome {
    Ok(stream.host_task(|| std::panic::resume_unwind(Box::new("on purpose")))?)
}
