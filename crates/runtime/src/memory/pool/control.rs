//! What a program can learn of a pool, and tell it.

use std::sync::atomic::Ordering;

use crate::order::EventPool;
use crate::process::fork;
use crate::{Device, Result};

/// What a device's memory is being used for, in bytes. Offhand holds the sum of `live_bytes`,
/// `cached_bytes`, `leaving_bytes` and `workspace_bytes`.
///
/// ```
/// # let device = offhand_host::devices().remove(0);
/// let buffer = device.stream()?.zeros::<u8, 1>(1000)?;
/// assert_eq!(device.memory_stats().live_bytes, 1000);
/// drop(buffer);
/// device.trim()?;
/// assert_eq!(device.memory_stats().cached_bytes, 0);
/// # Ok::<(), offhand_host::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// In the live buffers that Offhand allocated: `device_bytes` plus `host_bytes`.
    pub live_bytes: usize,
    /// Reserved from the driver for later buffers. Queued work may still use some of it.
    pub cached_bytes: usize,
    /// Dropped or trimmed, and not yet back with its driver or owner, since queued work uses it.
    pub leaving_bytes: usize,
    /// Mapped for kernels on the CPU: their variables, shared memory, and threads' state and stacks.
    /// Only the pages that they have touched take memory. All CPU devices share it, and the first
    /// reports it.
    pub workspace_bytes: usize,
    /// The part of `live_bytes` that only devices may touch.
    pub device_bytes: usize,
    /// The part of `live_bytes` that the host may touch: pinned, coherent and managed.
    pub host_bytes: usize,
    /// The program's own memory that is registered.
    pub registered_bytes: usize,
    /// Foreign ranges that were added, and memory opened from other processes.
    pub foreign_bytes: usize,
}

impl Device {
    /// What this device's memory is being used for. In a forked child, nothing.
    #[doc(alias = "am_memtracker_sizeinfo")]
    pub fn memory_stats(&self) -> MemoryStats {
        if fork::in_child() {
            return MemoryStats::default();
        }
        let pool = &self.0.pool();
        let mut cache = pool.cache.lock();
        pool.gather(&mut cache);
        let [device_bytes, host_bytes] = cache.live_bytes;
        MemoryStats {
            live_bytes: device_bytes + host_bytes,
            cached_bytes: cache.cached_bytes(),
            leaving_bytes: cache.leaving.bytes + pool.debts.lock().bytes,
            workspace_bytes: self.0.workspace_bytes(),
            device_bytes,
            host_bytes,
            registered_bytes: pool.registered_bytes.load(Ordering::Relaxed) as usize,
            foreign_bytes: pool.foreign_bytes.load(Ordering::Relaxed) as usize,
        }
    }

    /// Gives the driver back every segment that holds no live buffer. One that queued work still
    /// uses goes back when that work is done; this call does not wait for it.
    #[doc(alias = "cuMemPoolTrimTo", alias = "empty_cache")]
    pub fn trim(&self) -> Result<()> {
        self.0.operation("trim", || self.0.trim().and(self.0.part::<EventPool>().trim(self.0)))
    }

    /// The most that this device keeps cached. By default, a quarter of its memory.
    pub fn cache_limit(&self) -> usize {
        if fork::in_child() { 0 } else { self.0.pool().cache.lock().limit_bytes }
    }

    /// Sets the most that this device keeps cached. Below 2 MiB, caching is off and every buffer is
    /// an allocation of the driver's. Gaps between live buffers can exceed the limit.
    pub fn set_cache_limit(&self, bytes: usize) -> Result<()> {
        self.0.operation("set_cache_limit", || {
            self.0.pool().is_capped.store(true, Ordering::Relaxed);
            self.0.pool().cache.lock().limit_bytes = bytes;
            self.0.shrink_to(bytes)
        })
    }
}
