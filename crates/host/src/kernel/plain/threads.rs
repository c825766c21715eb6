//! The general way to run a block: each thread is a fiber, and waits where the source says.
#![allow(unsafe_code)]

use std::ptr;
use std::time::{Duration, Instant};

use offhand_core::{Error, ErrorKind, Result, refuse};

use super::context::{Call, Reply, Wait};
use super::fiber::{Core, Fiber, STEPPING, Stop};
use super::lanes::{Lane, Pace, Warp, bits};
use super::stack::{Quota, Stacks};
use super::{Director, Kernel};
use crate::check::shuffle::Order;
use crate::kernel::launch::{Grid, position};

/// A block that polls for this long with no thread ending is taken to wait for a later block.
const PATIENCE: Duration = Duration::from_secs(if cfg!(test) { 1 } else { 10 });

/// How long a block has polled. A round counts for only so much, since the process may have been
/// stopped during it.
#[derive(Default)]
struct Polling {
    total: Duration,
    last_round: Option<Instant>,
}

impl Polling {
    /// Counts a round that ends at `now`, and says whether patience has run out.
    fn is_too_long(&mut self, now: Instant) -> bool {
        let since = self.last_round.replace(now).unwrap_or(now);
        self.total += (now - since).min(PATIENCE / 10);
        self.total > PATIENCE
    }
}

struct Thread {
    index: [u32; 3],
    /// `None` before it starts and after it ends.
    fiber: Option<Fiber>,
}

/// The scheduler of one core. A thread that never waits hands its stack to the next.
#[derive(Default)]
pub struct Threads {
    threads: Vec<Thread>,
    lanes: Vec<Lane>,
    warps: Vec<Warp>,
    /// What the lanes of the latest exchange brought.
    values: [u64; 32],
    /// In step, each thread's copy of those, since others run before it has read them.
    copies: Vec<[u64; 32]>,
    pub stacks: Stacks,
    director: Option<Director>,
    /// Since the block began, or a thread last ended.
    polling: Polling,
}

impl Threads {
    pub fn directed(director: Director) -> Self {
        Self { director: Some(director), ..Self::default() }
    }

    #[inline]
    fn order(&mut self, count: usize) -> Order {
        let count = count as u64;
        self.director.as_mut().map_or(Order::rising(count), |d| d.shuffle.order(count))
    }

    /// Runs blocks, by their position in the grid, to their end or to the first failure.
    ///
    /// # Safety
    /// The module is loaded, and running the kernel on this grid is sound.
    pub unsafe fn run(
        &mut self,
        kernel: &Kernel,
        grid: &Grid,
        mut blocks: impl Iterator<Item = u64>,
    ) -> Result<()> {
        let count = grid.block.iter().product::<u32>() as usize;
        let thread = |rank| Thread { index: position(rank, grid.block), fiber: None };
        self.threads.clear();
        self.threads.extend((0..count as u64).map(thread));
        self.lanes.resize(count, Lane { wait: Wait::Step, key: 0, value: 0, reply: Reply(0, 0) });
        self.copies.resize(if kernel.pace == Pace::Free { 0 } else { count }, [0; 32]);
        let mut core = Core::new(grid)?;
        let (core, _lease) = (&raw mut core, Quota::new(count));
        let call = self.director.as_ref().map_or(kernel.thread, |director| director.call);
        STEPPING.set(if kernel.pace == Pace::Free { ptr::null_mut() } else { core });
        let result = blocks.try_for_each(|block| {
            // SAFETY: no fiber is running, and `core` outlives them all: the rest end just below.
            unsafe {
                (*core).context.block = position(block, grid.size);
                self.run_block(core, call, kernel.pace)
            }
        });
        STEPPING.set(ptr::null_mut());
        for fiber in self.threads.iter_mut().filter_map(|thread| thread.fiber.take()) {
            self.stacks.put(fiber.into_stack());
        }
        self.stacks.give_back();
        result
    }

    unsafe fn run_block(&mut self, core: *mut Core, call: Call, pace: Pace) -> Result<()> {
        self.warps.clear();
        self.warps.extend(self.threads.chunks(32).map(|lanes| Warp::new(lanes.len())));
        self.polling = Polling::default();
        // SAFETY: no fiber is running.
        let (block, grid) = unsafe { ((*core).context.block, (*core).context.grid_dim) };
        loop {
            for warp in self.order(self.warps.len()) {
                // SAFETY: the caller's promise.
                unsafe { self.take_turn(core, call, pace, warp)? };
            }
            if self.warps.iter().all(|warp| warp.live == 0) {
                return Ok(());
            }
            let is_restless = self.warps.iter().any(Warp::is_restless);
            if !is_restless {
                self.complete_barrier(block)?;
            }
            // A short loop that spins through `volatile` may end every round at a barrier.
            if (is_restless || pace == Pace::InStepOrSpinning)
                && grid != [1; 3]
                && self.polling.is_too_long(Instant::now())
            {
                refuse!(
                    Unsupported,
                    "block {block:?} has polled memory for {PATIENCE:?}; only the warp form, which \
                     needs clang, lets a block wait for one that has not started"
                );
            }
        }
    }

    /// Runs a warp's lanes for as long as any can go on.
    unsafe fn take_turn(
        &mut self,
        core: *mut Core,
        call: Call,
        pace: Pace,
        warp: usize,
    ) -> Result<()> {
        self.warps[warp].begin_round();
        loop {
            let ready = std::mem::take(&mut self.warps[warp].ready);
            for lane in self.order(32).filter(|lane| ready >> lane & 1 != 0) {
                // SAFETY: the caller's promise.
                unsafe { self.resume(core, call, warp, lane)? };
            }
            let first = warp * 32;
            let (warp, lanes) = (&mut self.warps[warp], &mut self.lanes[first..]);
            warp.complete_exchanges(lanes, &mut self.values)?;
            if pace != Pace::Free {
                bits(warp.ready).for_each(|lane| self.copies[first + lane] = self.values);
            }
            if warp.ready == 0 {
                warp.take_step(lanes, pace);
            }
            if warp.ready == 0 {
                return Ok(());
            }
        }
    }

    #[inline]
    unsafe fn resume(
        &mut self,
        core: *mut Core,
        call: Call,
        warp: usize,
        lane: usize,
    ) -> Result<()> {
        let rank = warp * 32 + lane;
        let (thread, state) = (&mut self.threads[rank], &mut self.lanes[rank]);
        // SAFETY: no fiber is running, `run` ends each one before `core` goes, and the image's
        // `threadIdx` is this thread's own copy.
        let fiber = unsafe {
            let context = &mut (*core).context;
            (context.thread, context.lanes) =
                (thread.index, self.copies.get(rank).unwrap_or(&self.values).as_ptr());
            if !context.thread_index.is_null() {
                *context.thread_index = thread.index;
            }
            match &mut thread.fiber {
                Some(fiber) => fiber,
                empty => empty.insert(Fiber::new(core, self.stacks.take()?, move |it| call(it))),
            }
        };
        match fiber.resume(state.reply) {
            None => {
                thread.fiber.take().into_iter().for_each(|it| self.stacks.put(it.into_stack()));
                self.warps[warp].live &= !(1 << lane);
                self.polling = Polling::default();
            }
            Some(Stop::Waits { wait, key, value }) => {
                (state.wait, state.key, state.value) = (wait, key, value);
                self.warps[warp].stop(lane, wait);
            }
            // SAFETY: the fiber has only just stopped.
            Some(Stop::Failed(report)) => return Err(unsafe { (*core).failure(report) }),
        }
        Ok(())
    }

    /// Readies every live thread, if all are at one barrier. Otherwise none can ever go on.
    fn complete_barrier(&mut self, block: [u32; 3]) -> Result<()> {
        let mut live = self.threads.iter().zip(&self.lanes).filter(|it| it.0.fiber.is_some());
        let Some(first) = live.clone().next() else { return Ok(()) };
        let reply = live.clone().fold(Reply(0, 0), |sum, it| Reply(sum.0 + 1, sum.1 + it.1.value));
        let other = live.find(|(_, lane)| (lane.wait, lane.key) != (first.1.wait, first.1.key));
        if other.is_some() || first.1.wait != Wait::Barrier {
            let places = Vec::from_iter([Some(first), other].into_iter().flatten().map(place));
            let advice = match self.lanes.iter().all(|lane| lane.wait != Wait::Exchange) {
                true => "; only the warp form, which needs clang, lets two barriers meet",
                false => "",
            };
            let message =
                format!("threads are stuck in block {block:?}: {}{advice}", places.join(", and "));
            return Err(Error::new(ErrorKind::KernelFailed, message));
        }
        self.lanes.iter_mut().for_each(|lane| lane.reply = reply);
        self.warps.iter_mut().for_each(|warp| warp.ready = warp.live);
        Ok(())
    }
}

fn place((Thread { index, .. }, lane): (&Thread, &Lane)) -> String {
    let key = lane.key as u32;
    match lane.wait {
        Wait::Barrier => format!("thread {index:?} waits at a barrier on line {key}"),
        _ => format!("thread {index:?} waits for the lanes {key:#010x} of its warp"),
    }
}

#[test]
fn time_that_the_process_spends_stopped_is_not_polling() {
    let (mut polling, start) = (Polling::default(), Instant::now());
    let resumed = start + 100 * PATIENCE;
    assert!(!polling.is_too_long(start) && !polling.is_too_long(resumed));
    assert!((1..=100).any(|round| polling.is_too_long(resumed + PATIENCE / 100 * round)));
}
