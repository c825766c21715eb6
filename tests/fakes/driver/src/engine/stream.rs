//! Streams, with the legacy stream's implicit ordering, host functions and waits on memory.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use offhand_fake_protocol::Vendor;
use parking_lot::Mutex;

use super::Call;
use super::call::IN_HOST_FUNCTION;
use super::code::*;
use super::context::Context;
use super::graph::{Place, UNSUPPORTED};
use super::hang;
use super::memory::{Allocation, Kind, Use};
use super::queue::{Point, Queue};

/// HIP folds the streams of one priority onto this many queues.
const HIP_QUEUES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    NonBlocking,
    Blocking,
    Legacy,
    PerThread(libc::pid_t),
}

pub struct Stream {
    pub context: Arc<Context>,
    pub priority: i32,
    /// Where it is in the capture that it is part of.
    pub(super) capture: Mutex<Option<Place>>,
    role: Role,
    queue: Arc<Served>,
    tail: Mutex<Point>,
}

/// A queue that stays open for as long as any stream uses it.
struct Served(Arc<Queue>);

impl Stream {
    fn new(context: Arc<Context>, role: Role, priority: i32, beside: Option<&Self>) -> Arc<Self> {
        let own = || Arc::new(Served(Queue::start(context.clone())));
        let queue = beside.map_or_else(own, |other| other.queue.clone());
        Arc::new(Self {
            tail: Mutex::new(queue.0.origin()),
            queue,
            capture: Mutex::default(),
            context,
            priority,
            role,
        })
    }

    pub(super) fn tail(&self) -> Point {
        self.tail.lock().clone()
    }

    pub fn flags(&self) -> u32 {
        (self.role == Role::NonBlocking).into()
    }

    pub(super) fn is_implicit(&self) -> bool {
        matches!(self.role, Role::Legacy | Role::PerThread(_))
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Call {
    pub fn create_stream(self, flags: u32, priority: i32) -> Result<usize> {
        require(flags <= 1)?;
        let role = if flags == 1 { Role::NonBlocking } else { Role::Blocking };
        let (least, greatest) = self.model().priorities;
        let (context, priority) = (self.context()?, priority.clamp(greatest, least));
        let streams = &mut self.objects.lock().streams;
        let mut queues = BTreeMap::new();
        for (_, other) in streams.iter().filter(|_| self.vendor == Vendor::Rocm) {
            if Arc::ptr_eq(&other.context, &context)
                && other.priority == priority
                && !other.is_implicit()
            {
                queues.insert(Arc::as_ptr(&other.queue), &**other);
            }
        }
        let least_used = queues.values().min_by_key(|other| Arc::strong_count(&other.queue));
        let beside = least_used.copied().filter(|_| queues.len() >= HIP_QUEUES);
        let stream = Stream::new(context, role, priority, beside);
        Ok(streams.insert(stream))
    }

    /// Returns at once. The stream's work still runs, and its handle is the next one given out.
    pub fn destroy_stream(self, handle: usize) -> Result {
        self.running_stream(handle)?;
        self.objects.lock().streams.remove(self, handle).map(drop)
    }

    /// A stream of any context. The special handles name those of the current one.
    pub fn any_stream(self, handle: usize) -> Result<Arc<Stream>> {
        let role = match handle {
            0 | 1 => Role::Legacy,
            2 => Role::PerThread(hang::thread_id()),
            _ => return self.objects.lock().streams.get(self, handle),
        };
        let context = self.context()?;
        let streams = &mut self.objects.lock().streams;
        let found =
            streams.iter().find(|(_, s)| s.role == role && Arc::ptr_eq(&s.context, &context));
        let found = found.map(|(handle, _)| handle);
        let handle = found.unwrap_or_else(|| streams.insert(Stream::new(context, role, 0, None)));
        streams.get(self, handle)
    }

    pub fn stream(self, handle: usize) -> Result<Arc<Stream>> {
        let stream = self.any_stream(handle)?;
        self.check_owner("stream", &stream.context).map(|()| stream)
    }

    fn tails(self, context: &Arc<Context>, wanted: impl Fn(Role) -> bool) -> Vec<Point> {
        let objects = self.objects.lock();
        let streams = objects.streams.iter().map(|(_, stream)| stream);
        let chosen = streams.filter(|s| Arc::ptr_eq(&s.context, context) && wanted(s.role));
        chosen.map(|stream| stream.tail()).collect()
    }

    /// The work of other streams that new work on this one must follow.
    fn implicit_waits(self, stream: &Stream) -> Vec<Point> {
        match stream.role {
            Role::NonBlocking => Vec::new(),
            Role::Legacy => {
                self.tails(&stream.context, |r| !matches!(r, Role::NonBlocking | Role::Legacy))
            }
            _ => self.tails(&stream.context, |role| role == Role::Legacy),
        }
    }

    /// Queues work on some allocations, or records it in the stream's capture.
    pub(super) fn submit_or_record(
        self,
        handle: usize,
        allocations: Vec<Arc<Allocation>>,
        work: impl FnMut() + Send + 'static,
    ) -> Result<Point> {
        let stream = self.stream(handle)?;
        let Some(mut work) = self.capture(&stream, &allocations, Box::new(work))? else {
            return Ok(stream.tail());
        };
        let held: Vec<_> = allocations.into_iter().map(Use::of).collect();
        self.submit(handle, move || {
            work();
            drop(held);
        })
    }

    /// A stream that is in no capture.
    fn running_stream(self, handle: usize) -> Result<Arc<Stream>> {
        let stream = self.stream(handle)?;
        if stream.capture.lock().is_some() {
            return Err(self.violation(UNSUPPORTED, "the stream is being captured"));
        }
        Ok(stream)
    }

    /// Queues work. Every operation that runs on a stream comes through here.
    pub(super) fn submit(
        self,
        handle: usize,
        work: impl FnOnce() + Send + 'static,
    ) -> Result<Point> {
        let stream = self.running_stream(handle)?;
        let waits = self.implicit_waits(&stream);
        let point = stream.queue.0.push(Box::new(move || {
            waits.iter().for_each(Point::wait);
            work();
        }));
        stream.tail.lock().advance(&point);
        Ok(point)
    }

    /// Waits for points of the current context, or with `block` unset only asks about them.
    pub(super) fn reach(self, points: &[Point], block: bool) -> Result {
        self.spare_captures()?;
        if block {
            points.iter().for_each(Point::wait);
        }
        let done = points.iter().all(Point::poll);
        self.context()?.holds_output.fetch_and(!block, Ordering::SeqCst);
        if done { Ok(()) } else { Err(NOT_READY) }
    }

    pub fn finish_stream(self, handle: usize, block: bool) -> Result {
        let stream = self.running_stream(handle)?;
        let mut points = vec![stream.tail()];
        if stream.role == Role::Legacy {
            points.extend(self.implicit_waits(&stream));
        }
        self.reach(&points, block)
    }

    /// Waits for a stream's work so far, as HIP does in some calls that are meant only to queue.
    pub(super) fn wait_on_hip(self, handle: usize) -> Result {
        if self.vendor == Vendor::Rocm {
            self.stream(handle)?.tail().wait();
        }
        Ok(())
    }

    pub(super) fn drain(self, context: &Arc<Context>) {
        self.tails(context, |_| true).iter().for_each(Point::wait);
    }

    pub fn finish_context(self) -> Result {
        self.reach(&self.tails(&self.context()?, |_| true), true)
    }

    pub fn host_function(self, stream: usize, function: impl Fn() + Send + 'static) -> Result {
        let context = self.context()?;
        let work = move || {
            IN_HOST_FUNCTION.set(true);
            context.host_functions.hold(|| hang::waiting_for("a host function", &function));
            IN_HOST_FUNCTION.set(false);
        };
        self.submit_or_record(stream, Vec::new(), work).map(drop)
    }

    /// Holds a stream until a word of memory, masked, compares with `value` as `flags` says.
    pub fn wait_value(self, stream: usize, at: usize, value: u32, flags: u32, mask: u32) -> Result {
        require(flags <= 3 && at.is_multiple_of(4))?;
        let allocation = self.resolve(at, 4)?.filter(|a| a.kind != Kind::Managed);
        let allocation = allocation.ok_or(INVALID_VALUE)?;
        let (word, held) = (allocation.behind(at), Use::of(allocation));
        let (context, vendor) = (self.context()?, self.vendor);
        let holds = move |now: u32| match flags {
            0 if vendor == Vendor::Cuda => now.wrapping_sub(value) as i32 >= 0,
            0 => now >= value,
            1 => now == value,
            2 => now & value != 0,
            _ => !(now | value) & mask != 0,
        };
        let work = move || {
            // SAFETY: the word is aligned, and `held` keeps its pages.
            let word = unsafe { AtomicU32::from_ptr(word as *mut u32) };
            hang::waiting_for("a word of host memory", || {
                while !holds(word.load(Ordering::Acquire) & mask) && context.health().is_ok() {
                    std::thread::sleep(Duration::from_micros(200));
                }
            });
            drop(held);
        };
        self.submit(stream, work).map(drop)
    }
}
