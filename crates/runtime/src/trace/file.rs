//! The file that `OFFHAND_TRACE` names, in the JSON form of the Trace Event Format.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;

use miniserde::{Serialize, json};
use offhand_core::{DeviceId, Error, ErrorKind};
use parking_lot::Mutex;

use super::Label;
use crate::Result;
use crate::process::fork;

/// The process of the tracks that show calls. Each device is a further one.
const CALLERS: usize = 1;
/// Viewers take processes and tracks to be numbered from one range.
const FIRST_STREAM: u64 = 1000;
const FIRST_THREAD: u64 = 1 << 30;

/// A process and a thread, in the format's terms.
type Track = (usize, u64);

/// True until the variable has been found to be unset.
static MAY_BE_ON: AtomicBool = AtomicBool::new(true);
/// When the timeline starts, if there is one.
static ORIGIN: LazyLock<Result<Option<Instant>>> = LazyLock::new(create);
static FILE: Mutex<Option<TraceFile>> = Mutex::new(None);

/// A record that names a process or a track.
#[derive(Serialize)]
struct Naming<'a> {
    ph: &'a str,
    pid: usize,
    tid: u64,
    name: &'a str,
    args: Name<'a>,
}

#[derive(Serialize)]
struct Name<'a> {
    name: &'a str,
}

impl<'a> Naming<'a> {
    fn new((pid, tid): Track, what: &'a str, name: &'a str) -> Self {
        Self { ph: "M", pid, tid, name: what, args: Name { name } }
    }
}

/// A record of a stretch of time on a track, in microseconds.
#[derive(Serialize)]
struct Stretch<'a> {
    ph: &'a str,
    pid: usize,
    tid: u64,
    name: &'a str,
    ts: f64,
    dur: f64,
    args: Details<'a>,
}

type Details<'a> = BTreeMap<&'a str, &'a dyn Serialize>;

/// One submission of a stream.
#[derive(Clone, Copy)]
pub(crate) struct StreamStep {
    pub device: DeviceId,
    pub stream: u64,
    pub ticket: u64,
}

pub(crate) struct TraceFile {
    writer: BufWriter<File>,
    origin: Instant,
    devices: Vec<DeviceId>,
    named_tracks: HashSet<Track>,
}

#[inline]
pub(crate) fn may_be_on() -> bool {
    MAY_BE_ON.load(Ordering::Relaxed)
}

/// Creates the file the first time, and returns when the timeline starts.
pub(crate) fn open() -> Result<Option<Instant>> {
    ORIGIN.clone()
}

fn create() -> Result<Option<Instant>> {
    let Some(path) = std::env::var_os("OFFHAND_TRACE").filter(|path| !path.is_empty()) else {
        MAY_BE_ON.store(false, Ordering::Relaxed);
        return Ok(None);
    };
    let with_id = |text: &str| text.replace("%p", &std::process::id().to_string()).into();
    let path = path.to_str().map(with_id).unwrap_or(path);
    let first = json::to_string(&Naming::new((CALLERS, 0), "process_name", "calls"));
    let file = File::create(&path).and_then(|mut file| write!(file, "[{first}").map(|()| file));
    let file = file.map_err(|error| {
        let message = format!("cannot write OFFHAND_TRACE to {}: {error}", path.display());
        Error::new(ErrorKind::InvalidArgument, message)
    })?;
    let (writer, origin) = (BufWriter::new(file), Instant::now());
    *FILE.lock() =
        Some(TraceFile { writer, origin, devices: Vec::new(), named_tracks: HashSet::new() });

    extern "C" fn close() {
        if let Some(mut file) = (!fork::in_child()).then(|| FILE.lock().take()).flatten() {
            _ = file.writer.write_all(b"]\n");
        }
    }
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(close) };
    Ok(Some(origin))
}

pub(crate) fn with(write: impl FnOnce(&mut TraceFile)) {
    if may_be_on() && !fork::in_child() {
        FILE.lock().as_mut().map(write);
    }
}

impl TraceFile {
    /// A full disk cuts the timeline short, which Perfetto accepts, and does not fail the program.
    fn add(&mut self, record: &dyn Serialize) {
        _ = write!(self.writer, ",\n{}", json::to_string(record));
    }

    fn slice(&mut self, (pid, tid): Track, name: &str, seconds: Range<f64>, args: Details<'_>) {
        // Whole nanoseconds, so that a slice never ends after the next one starts.
        let [start, end] = [seconds.start, seconds.end].map(|at| (at.max(0.0) * 1e9).round());
        let (ts, dur) = (start / 1e3, (end - start).max(0.0) / 1e3);
        self.add(&Stretch { ph: "X", pid, tid, name, ts, dur, args });
    }

    fn labelled(
        &mut self,
        track: Track,
        label: &Label,
        seconds: Range<f64>,
        more: (&str, &dyn Serialize),
    ) {
        let Label { operation, bytes, kernel } = label;
        let mut args = Details::from([("operation", operation as _), more]);
        args.extend(bytes.as_ref().map(|bytes| ("bytes", bytes as _)));
        self.slice(track, kernel.as_deref().unwrap_or(operation), seconds, args);
    }

    fn track(&mut self, track: Track, name: impl FnOnce() -> String) -> Track {
        if self.named_tracks.insert(track) {
            self.add(&Naming::new(track, "thread_name", &name()));
        }
        track
    }

    fn stream_track(&mut self, at: StreamStep) -> Track {
        let (device, id) = (at.device, at.stream);
        let index = self.devices.iter().position(|known| *known == device);
        let track = (CALLERS + 1 + index.unwrap_or(self.devices.len()), FIRST_STREAM + id);
        if index.is_none() {
            self.devices.push(device);
            self.add(&Naming::new(track, "process_name", &device.to_string()));
        }
        self.track(track, || format!("stream {id}"))
    }

    /// Adds a call of this thread that ends now.
    pub fn call(&mut self, label: &Label, device: DeviceId, start: Instant) {
        static NEXT: AtomicU64 = AtomicU64::new(FIRST_THREAD);
        thread_local!(static THREAD: u64 = NEXT.fetch_add(1, Ordering::Relaxed));
        let name = || std::thread::current().name().unwrap_or("thread").to_owned();
        let track = self.track((CALLERS, THREAD.with(|id| *id)), name);
        let [start, end] = [start, Instant::now()].map(|at| (at - self.origin).as_secs_f64());
        self.labelled(track, label, start..end, ("device", &device.to_string()));
    }

    /// Adds work that a stream ran.
    pub fn work(&mut self, at: StreamStep, label: &Label, seconds: Range<f64>) {
        let (track, step) = (self.stream_track(at), step((at.stream, at.ticket)));
        self.labelled(track, label, seconds, ("step", &step));
    }

    /// Adds the time that a stream spent waiting for steps of others.
    pub fn wait(&mut self, at: StreamStep, awaited: &[(u64, u64)], seconds: Range<f64>) {
        let track = self.stream_track(at);
        let awaited = awaited.iter().copied().map(step).collect::<Vec<_>>();
        self.slice(track, "waiting", seconds, Details::from([("for", &awaited as _)]));
    }
}

fn step((stream, ticket): (u64, u64)) -> String {
    format!("stream {stream}, step {ticket}")
}
