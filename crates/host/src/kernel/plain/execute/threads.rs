//! The general way to run a block: each thread is a fiber, and waits where the source says.
#![allow(unsafe_code)]

use offhand_core::{Error, ErrorKind, Result};

use super::context::{Reply, Wait};
use super::fiber::{Core, Fiber, Stop};
use super::stack::FiberStack;
use super::{Director, Kernel};
use crate::check::shuffle::Order;
use crate::kernel::launch::{Grid, position};

struct Thread {
    index: [u32; 3],
    /// `None` before it starts and after it ends.
    fiber: Option<Fiber>,
    wait: Wait,
    key: u64,
    value: u64,
    reply: Reply,
}

/// Sets of lanes, one bit each.
#[derive(Clone, Copy, Default)]
struct Warp {
    live: u32,
    ready: u32,
    at_barrier: u32,
}

/// The scheduler of one core. A thread that never waits hands its stack to the next.
#[derive(Default)]
pub struct Threads {
    threads: Vec<Thread>,
    warps: Vec<Warp>,
    lanes: [u64; 32],
    stacks: Vec<FiberStack>,
    director: Option<Director>,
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
    pub fn run(
        &mut self,
        kernel: &Kernel,
        grid: &Grid,
        mut blocks: impl Iterator<Item = u64>,
    ) -> Result<()> {
        self.threads.clear();
        self.threads.extend((0..grid.block.iter().product::<u32>()).map(|thread| Thread {
            index: position(thread.into(), grid.block),
            fiber: None,
            wait: Wait::Barrier,
            key: 0,
            value: 0,
            reply: Reply::default(),
        }));
        let mut core = Core::new(kernel, grid);
        core.call = self.director.as_ref().map_or(core.call, |director| director.call);
        let core = &raw mut core;
        let result = blocks.try_for_each(|block| {
            // SAFETY: no fiber is running, and `core` outlives them all: the rest end just below.
            unsafe {
                (*core).context.block = position(block, grid.size);
                self.run_block(core)
            }
        });
        let abandoned = self.threads.iter_mut().filter_map(|thread| thread.fiber.take());
        self.stacks.extend(abandoned.map(Fiber::into_stack));
        if self.stacks.len() > 1 {
            FiberStack::give_back(self.stacks.drain(1..));
        }
        result
    }

    unsafe fn run_block(&mut self, core: *mut Core) -> Result<()> {
        self.warps.clear();
        self.warps.extend(self.threads.chunks(32).map(|lanes| {
            let live = u32::MAX >> (32 - lanes.len());
            Warp { live, ready: live, at_barrier: 0 }
        }));
        loop {
            for warp in self.order(self.warps.len()) {
                while self.warps[warp].ready != 0 {
                    let ready = std::mem::take(&mut self.warps[warp].ready);
                    for lane in self.order(32).filter(|lane| ready >> lane & 1 != 0) {
                        // SAFETY: the caller's promise.
                        unsafe { self.resume(core, warp, lane)? };
                    }
                    self.complete_exchanges(warp);
                }
            }
            if self.warps.iter().all(|warp| warp.live == 0) {
                return Ok(());
            }
            // SAFETY: no fiber is running.
            self.complete_barrier(unsafe { (*core).context.block })?;
        }
    }

    #[inline]
    unsafe fn resume(&mut self, core: *mut Core, warp: usize, lane: usize) -> Result<()> {
        let thread = &mut self.threads[warp * 32 + lane];
        // SAFETY: no fiber is running, and `run` ends each one before `core` goes.
        let fiber = unsafe {
            (*core).context.thread = thread.index;
            (*core).context.lanes = self.lanes.as_ptr();
            match &mut thread.fiber {
                Some(fiber) => fiber,
                empty => empty
                    .insert(Fiber::new(core, self.stacks.pop().map_or_else(FiberStack::take, Ok)?)),
            }
        };
        match fiber.resume(thread.reply) {
            None => {
                self.stacks.extend(thread.fiber.take().map(Fiber::into_stack));
                self.warps[warp].live &= !(1 << lane);
            }
            Some(Stop::Waits { wait, key, value }) => {
                (thread.wait, thread.key, thread.value) = (wait, key, value);
                self.warps[warp].at_barrier |= u32::from(wait == Wait::Barrier) << lane;
            }
            // SAFETY: the fiber has only just stopped.
            Some(Stop::Failed { what, file, line }) => unsafe {
                return Err((*core).failure(what, file, line));
            },
        }
        Ok(())
    }

    /// Readies each group of lanes that has gathered. Every lane is waiting or has ended, so none
    /// has still to read the values of an earlier exchange.
    fn complete_exchanges(&mut self, index: usize) {
        let (warp, threads) = (&mut self.warps[index], &mut self.threads[index * 32..]);
        let mut waiting = warp.live & !warp.at_barrier;
        while waiting != 0 {
            let Thread { wait, key, .. } = threads[waiting.trailing_zeros() as usize];
            let alike = bits(waiting).filter(|&l| (threads[l].wait, threads[l].key) == (wait, key));
            let group = alike.fold(0, |group, lane| group | 1 << lane);
            waiting &= !group;
            if wait == Wait::ActiveMask || key as u32 & warp.live & !group == 0 {
                warp.ready |= group;
                for lane in bits(group) {
                    self.lanes[lane] = threads[lane].value;
                    threads[lane].reply = Reply(lane as u64, group.into());
                }
            }
        }
    }

    /// Readies every live thread, if all are at one barrier. Otherwise none can ever go on.
    fn complete_barrier(&mut self, block: [u32; 3]) -> Result<()> {
        let mut live = self.threads.iter().filter(|thread| thread.fiber.is_some());
        let Some(first) = live.clone().next() else { return Ok(()) };
        let reply = live.clone().fold(Reply(0, 0), |sum, t| Reply(sum.0 + 1, sum.1 + t.value));
        let other = live.find(|thread| (thread.wait, thread.key) != (first.wait, first.key));
        if other.is_some() || first.wait != Wait::Barrier {
            let places: Vec<_> = [Some(first), other].into_iter().flatten().map(place).collect();
            let message =
                format!("threads are stuck in block {block:?}: {}", places.join(", and "));
            return Err(Error::new(ErrorKind::KernelFailed, message));
        }
        self.threads.iter_mut().for_each(|thread| thread.reply = reply);
        self.warps.iter_mut().for_each(|warp| (warp.ready, warp.at_barrier) = (warp.live, 0));
        Ok(())
    }
}

fn place(thread: &Thread) -> String {
    let (index, key) = (thread.index, thread.key as u32);
    match thread.wait {
        Wait::Barrier => format!("thread {index:?} waits at a barrier on line {key}"),
        _ => format!("thread {index:?} waits for the lanes {key:#010x} of its warp"),
    }
}

fn bits(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}
