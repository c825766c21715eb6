//! An HSA queue for other code to write packets to.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};

use offhand_core::native::HsaQueue;
use offhand_core::{Result, refuse};
use offhand_gpu::Status;

use crate::Agent;
use crate::agent::{check, hsa, library, read};
use crate::symbols::QUEUE_ACCESSORS;
use crate::types::{self, BarrierPacket, QueueHeader};

/// The size that GCC's queues have, unless the agent needs more.
const PACKETS: u32 = 64;
/// How long a wait sleeps before it looks for a failure, in ticks of HSA's 100 MHz to 1 GHz clock.
const PATIENCE_TICKS: u64 = 10_000_000;

/// The functions that return a value and not a status.
struct Accessors {
    reserve: unsafe extern "C" fn(queue: usize, packets: u64) -> u64,
    consumed: unsafe extern "C" fn(queue: usize) -> u64,
    store: unsafe extern "C" fn(signal: u64, value: i64),
    wait: unsafe extern "C" fn(signal: u64, test: c_int, to: i64, ticks: u64, how: c_int) -> i64,
}

impl Accessors {
    fn find() -> Result<Self> {
        fn find<F: Copy>(symbol: &str) -> Result<F> {
            // SAFETY: each field of `Accessors` has the C signature of its symbol.
            match unsafe { library()?.function(symbol) } {
                Some(function) => Ok(function),
                None => refuse!(Unavailable, "the HSA runtime lacks {symbol}"),
            }
        }
        let [reserve, consumed, store, wait] = QUEUE_ACCESSORS;
        Ok(Self {
            reserve: find(reserve)?,
            consumed: find(consumed)?,
            store: find(store)?,
            wait: find(wait)?,
        })
    }
}

pub struct Queue {
    address: usize,
    accessors: Accessors,
    /// The status that stopped the queue, or 0. Leaked, since HSA's thread may write it at any time.
    failure: &'static AtomicI32,
}

impl Queue {
    pub fn new(agent: Agent) -> Result<Self> {
        // With no callback, HSA aborts the process when a queue fails.
        extern "C" fn note(status: c_int, _queue: usize, failure: &'static AtomicI32) {
            failure.store(status, Ordering::Release);
        }
        let (hsa, accessors, agent) = (hsa()?, Accessors::find()?, agent.handle());
        let failure = &*Box::leak(Box::default());
        // SAFETY: the agent is HSA's. The attribute is one u32, and the queue one pointer.
        let address = unsafe {
            let least =
                read(0, |to| hsa.hsa_agent_get_info(agent, types::HSA_AGENT_QUEUE_MIN_SIZE, to))?;
            let (size, kind, unknown) = (PACKETS.max(least), types::HSA_QUEUE_MULTI, u32::MAX);
            read(0usize, |to| {
                hsa.hsa_queue_create(agent, size, kind, note, failure, unknown, unknown, to)
            })?
        };
        Ok(Self { address, accessors, failure })
    }

    fn health(&self) -> Result<()> {
        check(Status { symbol: "the queue", code: self.failure.load(Ordering::Acquire) })
    }

    /// Queues a barrier that takes `signal` to 0, and waits for that.
    ///
    /// # Safety
    /// The signal is alive, and holds 1.
    unsafe fn pass_barrier(&self, signal: u64) -> Result<()> {
        let Accessors { reserve, consumed, store, wait } = self.accessors;
        // SAFETY: the queue is alive. A reserved slot is its producer's from when the packet that
        // it last held is consumed until the header is stored.
        unsafe {
            let queue = &*(self.address as *const QueueHeader);
            let (index, size) = (reserve(self.address, 1), u64::from(queue.size));
            while index - consumed(self.address) >= size {
                self.health()?;
                std::thread::sleep(std::time::Duration::from_micros(50));
            }
            let packet = (queue.packets as *mut BarrierPacket).add((index % size) as usize);
            (*packet).reserved = 0;
            (*packet).dependencies = [0; _];
            (*packet).more_reserved = 0;
            (*packet).completion = signal;
            AtomicU32::from_ptr(packet.cast()).store(types::HSA_BARRIER_HEADER, Ordering::Release);
            store(queue.doorbell, index as i64);
            while wait(signal, types::HSA_EQUAL, 0, PATIENCE_TICKS, types::HSA_BLOCKED) != 0 {
                self.health()?;
            }
        }
        Ok(())
    }
}

impl HsaQueue for Queue {
    fn address(&self) -> usize {
        self.address
    }

    /// The read index would show only that packets have begun, so a barrier follows them.
    fn drain(&self) -> Result<()> {
        self.health()?;
        let hsa = hsa()?;
        // SAFETY: the signal is one u64, and is destroyed once the queue has passed it or stopped.
        unsafe {
            let signal = read(0u64, |to| hsa.hsa_signal_create(1, 0, std::ptr::null(), to))?;
            let passed = self.pass_barrier(signal);
            passed.and(check(hsa.hsa_signal_destroy(signal)))
        }
    }

    fn destroy(self: Box<Self>) -> Result<()> {
        // SAFETY: the queue is alive, and this is its last use.
        check(unsafe { hsa()?.hsa_queue_destroy(self.address) })
    }
}
