//! A host stream: a queue of jobs, and whichever thread gets to them first.
//!
//! Each stream has a worker thread, but waking it costs more than most jobs. So a thread that waits
//! for a stream runs the jobs itself, and the worker naps for a while after each burst, finding
//! new jobs without being woken. When the stream has been quiet for that long, it sleeps for good.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use offhand_core::driver::{HostCall, Observer};
use offhand_core::graph::RepeatedCall;
use offhand_core::{Priority, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::check::Delays;
use crate::graph::Tape;
use crate::kernel::Launch;
use crate::memory::os_error;

/// The longest that a job waits for a napping worker.
const NAP: Duration = Duration::from_micros(100);
const QUIET_NAPS: u32 = 30;
/// How long a waiter spins on another thread's job before it sleeps.
const SPINS: u32 = 200;
/// Past this many unfinished jobs, a producer waits until half of them are done.
const MOST_JOBS: u64 = 1 << 16;
/// A quiet stream keeps room for this many.
const KEPT_JOBS: usize = 1 << 10;
/// The `nice` value of a low-priority stream's worker. Going above normal needs privileges.
const LOW_PRIORITY_NICENESS: i32 = 10;

#[expect(clippy::large_enum_variant, reason = "queuing a launch allocates nothing")]
pub(crate) enum Job {
    Launch(Launch, u64),
    /// Work on a checking or simulated device.
    Watched(Box<dyn Fn() -> Result<()> + Send>, u64),
    Call(HostCall),
    /// Found only in a graph, which it lives as long as.
    Repeated(&'static RepeatedCall),
    Replay(Tape, u64),
}

impl Job {
    /// Code that may block could be waiting for the very thread that would help.
    fn needs_worker(&self) -> bool {
        matches!(self, Self::Call(HostCall { may_block: true, .. }))
    }
}

pub(crate) struct Queue {
    state: Mutex<State>,
    /// Jobs are numbered from 1, in order.
    queued: AtomicU64,
    finished: AtomicU64,
    /// The threads asleep on `progress`.
    sleepers: AtomicUsize,
    progress: Condvar,
    work: Condvar,
    observer: Arc<dyn Observer>,
    priority: Priority,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    /// Room for a batch of jobs, which the thread that is running them has taken.
    batch: Option<VecDeque<Job>>,
    /// In a capture, where jobs go instead.
    tape: Option<Vec<Job>>,
    worker: Worker,
    closed: bool,
    /// In checking mode, only the worker runs jobs, and it is late to start on them.
    delays: Option<Delays>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Worker {
    #[default]
    Unborn,
    /// It will look at the queue again soon.
    Awake,
    Asleep,
}

impl Queue {
    pub fn new(
        priority: Priority,
        observer: Arc<dyn Observer>,
        delays: Option<Delays>,
    ) -> Arc<Self> {
        if priority == Priority::Low {
            offhand_runtime::cpu::start_shared_threads();
        }
        Arc::new(Self {
            state: Mutex::new(State { batch: Some(VecDeque::new()), delays, ..State::default() }),
            queued: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            sleepers: AtomicUsize::new(0),
            progress: Condvar::new(),
            work: Condvar::new(),
            observer,
            priority,
        })
    }

    #[inline]
    pub fn queued(&self) -> u64 {
        self.queued.load(Ordering::Acquire)
    }

    #[inline]
    pub fn has_finished(&self, job: u64) -> bool {
        self.finished.load(Ordering::Acquire) >= job
    }

    /// Returns the job's number.
    #[inline]
    pub fn push(self: &Arc<Self>, job: Job) -> Result<u64> {
        let mut state = self.state.lock();
        if let Some(tape) = &mut state.tape {
            tape.push(job);
            return Ok(0);
        }
        if state.worker == Worker::Unborn {
            let (queue, thread) =
                (self.clone(), std::thread::Builder::new().name("offhand-stream".into()));
            thread
                .spawn(move || queue.serve())
                .map_err(|e| os_error("starting a stream's thread", &e))?;
        }
        if std::mem::replace(&mut state.worker, Worker::Awake) == Worker::Asleep
            || job.needs_worker()
        {
            self.work.notify_one();
        }
        state.jobs.push_back(job);
        let number = self.queued.load(Ordering::Relaxed) + 1;
        self.queued.store(number, Ordering::Release);
        Ok(number)
    }

    pub fn swap_tape(&self, tape: Option<Vec<Job>>) -> Option<Vec<Job>> {
        std::mem::replace(&mut self.state.lock().tape, tape)
    }

    pub fn make_room(&self) {
        let queued = self.queued();
        if !self.has_finished(queued.saturating_sub(MOST_JOBS)) {
            self.wait_for(queued - MOST_JOBS / 2);
        }
    }

    /// Lets the worker end. The queue is idle.
    pub fn close(&self) {
        self.state.lock().closed = true;
        self.work.notify_one();
    }

    /// Returns once the job has finished, running it and those before it where that is allowed.
    #[inline]
    pub fn wait_for(&self, job: u64) {
        let mut spins = 0;
        while !self.has_finished(job) {
            let mut state = self.state.lock();
            let due = job.saturating_sub(self.finished.load(Ordering::Relaxed)) as usize;
            let runnable = match state.batch {
                Some(_) if state.delays.is_none() => {
                    state.jobs.iter().take(due).take_while(|job| !job.needs_worker()).count()
                }
                _ => 0,
            };
            if runnable > 0 {
                self.run(&mut state, runnable);
                // The worker sleeps while another thread has the batch.
                if !state.jobs.is_empty() {
                    state.worker = Worker::Awake;
                    self.work.notify_one();
                }
            } else if spins < SPINS {
                drop(state);
                while spins < SPINS && !self.has_finished(job) {
                    spins += 1;
                    std::hint::spin_loop();
                }
            } else {
                self.sleepers.fetch_add(1, Ordering::SeqCst);
                if self.finished.load(Ordering::SeqCst) < job {
                    self.progress.wait(&mut state);
                }
                self.sleepers.fetch_sub(1, Ordering::Relaxed);
            }
        }
    }

    /// Runs the first `count` jobs. No other thread is running any.
    #[inline]
    fn run(&self, state: &mut MutexGuard<'_, State>, count: usize) {
        let mut batch = state.batch.take().unwrap_or_default();
        if count == state.jobs.len() {
            std::mem::swap(&mut batch, &mut state.jobs);
        } else {
            batch.extend(state.jobs.drain(..count));
        }
        MutexGuard::unlocked(state, || {
            while let Some(job) = batch.pop_front() {
                match job {
                    Job::Launch(_, ticket) | Job::Watched(_, ticket) | Job::Replay(_, ticket)
                        if self.observer.is_cancelled(ticket) => {}
                    Job::Launch(launch, ticket) => {
                        launch.run().unwrap_or_else(|error| self.observer.fail(ticket, error));
                    }
                    Job::Replay(tape, ticket) => {
                        tape.play().unwrap_or_else(|error| self.observer.fail(ticket, error));
                    }
                    Job::Repeated(_) => unreachable!("it goes on a tape"),
                    Job::Watched(run, ticket) => {
                        run().unwrap_or_else(|error| self.observer.fail(ticket, error));
                    }
                    Job::Call(call) => (call.run)(),
                }
                self.finished.fetch_add(1, Ordering::SeqCst);
                if self.sleepers.load(Ordering::SeqCst) > 0 {
                    let _state = self.state.lock();
                    self.progress.notify_all();
                }
            }
        });
        state.batch = Some(batch);
    }

    fn serve(&self) {
        if self.priority == Priority::Low {
            // SAFETY: on Linux this changes the calling thread alone.
            unsafe { libc::nice(LOW_PRIORITY_NICENESS) };
        }
        let mut state = self.state.lock();
        let (mut seen, mut quiet_naps) = (0, 0);
        while !state.closed {
            let queued = self.queued();
            quiet_naps =
                if std::mem::replace(&mut seen, queued) == queued { quiet_naps + 1 } else { 0 };
            if !state.jobs.is_empty() && state.batch.is_some() {
                if let Some(delay) = state.delays.as_mut().map(Delays::draw) {
                    MutexGuard::unlocked(&mut state, || std::thread::sleep(delay));
                }
                let count = state.jobs.len();
                self.run(&mut state, count);
                quiet_naps = 0;
            } else if quiet_naps < QUIET_NAPS {
                self.work.wait_for(&mut state, NAP);
            } else {
                let State { jobs, batch, .. } = &mut *state;
                batch.iter_mut().chain([jobs]).for_each(|room| room.shrink_to(KEPT_JOBS));
                state.worker = Worker::Asleep;
                self.work.wait(&mut state);
            }
        }
    }
}
