//! Work that runs later, in order, on a thread of its own.
//!
//! Work starts only when something waits for it or asks about it, or after [`DELAY`]. So where a
//! caller leaves out a wait between two streams, the consumer runs before the producer.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::context::Context;
use super::hang;

const DELAY: Duration = Duration::from_millis(3);
/// Queuing blocks while this many operations are outstanding.
const DEPTH: u64 = 64;

pub type Work = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct Queue {
    name: String,
    state: Mutex<State>,
    has_work: Condvar,
    progressed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(Instant, Work)>,
    submitted: u64,
    demanded: u64,
    finished: u64,
    closed: bool,
}

/// The moment at which a queue has finished some number of operations.
#[derive(Clone)]
pub struct Point(Arc<Queue>, u64);

impl Queue {
    pub fn start(context: Arc<Context>) -> Arc<Self> {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let name = format!("queue {}", STARTED.fetch_add(1, Ordering::Relaxed));
        let queue = Arc::new(Self { name, ..Self::default() });
        let served = queue.clone();
        let thread = std::thread::Builder::new().name(queue.name.clone());
        thread.spawn(move || served.serve(&context)).expect("a thread for the stream");
        queue
    }

    fn serve(&self, context: &Context) {
        let mut state = self.state.lock();
        loop {
            match state.waiting.front().map(|(due, _)| *due) {
                None if state.closed => return,
                None => self.has_work.wait(&mut state),
                Some(due) if state.demanded <= state.finished && Instant::now() < due => {
                    self.has_work.wait_until(&mut state, due);
                }
                Some(_) => {
                    let (_, work) = state.waiting.pop_front().expect("it has a front");
                    // A lost context runs nothing more, not even host functions.
                    let run = || _ = context.health().map(|()| work());
                    MutexGuard::unlocked(&mut state, || hang::operation(run));
                    state.finished += 1;
                    self.progressed.notify_all();
                }
            }
        }
    }

    pub fn push(self: &Arc<Self>, work: Work) -> Point {
        let mut state = self.state.lock();
        let is_full = |state: &State| state.submitted - state.finished >= DEPTH;
        if is_full(&state) {
            state.demanded = state.submitted;
            self.has_work.notify_one();
        }
        let room = |state: &State| is_full(state).then(|| format!("room in {}", self.name));
        hang::wait(&self.progressed, &mut state, room);
        if state.waiting.is_empty() {
            self.has_work.notify_one();
        }
        state.waiting.push_back((Instant::now() + DELAY, work));
        state.submitted += 1;
        Point(self.clone(), state.submitted)
    }

    /// The point that follows no work.
    pub fn origin(self: &Arc<Self>) -> Point {
        Point(self.clone(), 0)
    }

    /// Lets the thread end once the queued work has run.
    pub fn close(&self) {
        self.state.lock().closed = true;
        self.has_work.notify_one();
    }
}

impl Point {
    /// Whether it has been reached. If not, the work before it now starts.
    pub fn poll(&self) -> bool {
        let mut state = self.0.state.lock();
        if state.demanded < self.1 {
            state.demanded = self.1;
            self.0.has_work.notify_one();
        }
        state.finished >= self.1
    }

    /// Moves it on to a later point of the same queue.
    pub fn advance(&mut self, to: &Self) {
        self.1 = self.1.max(to.1);
    }

    pub fn wait(&self) {
        self.poll();
        let behind = |state: &State| (state.finished < self.1).then(|| self.0.name.clone());
        hang::wait(&self.0.progressed, &mut self.0.state.lock(), behind);
    }
}
