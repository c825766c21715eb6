//! The wait of a producer that is too far ahead.
//!
//! What it waits for may be waiting for it: a host task, or a kernel that polls, which the producer
//! is going to release. Nothing tells that from slow work, so the bound gives way as the wait goes on,
//! and is back as soon as anything moves.

use std::time::{Duration, Instant};

use offhand_core::Result;
use parking_lot::Mutex;

use super::rules;
use crate::process::helper::Pause;

/// For each such time that nothing moves, a producer may hold its bound once more.
const PERIOD: Duration = Duration::from_secs(10);
/// The same while one host task runs throughout, which is the usual gate.
const PERIOD_IN_TASK: Duration = Duration::from_secs(1);

/// When each of the host tasks that are running began, from the oldest.
static TASKS: Mutex<Vec<Instant>> = Mutex::new(Vec::new());

/// Lasts for as long as a host task runs.
pub(crate) struct InTask(Instant);

impl InTask {
    pub fn begin() -> Self {
        Self(*TASKS.lock().push_mut(Instant::now()))
    }
}

impl Drop for InTask {
    fn drop(&mut self) {
        let mut tasks = TASKS.lock();
        if let Some(own) = tasks.iter().position(|&began| began == self.0) {
            tasks.remove(own);
        }
    }
}

/// A consumer's progress when a producer last waited for it, and since when it has been there.
#[derive(Default)]
pub(crate) struct Standstill(Mutex<Option<(u64, Instant)>>);

impl Standstill {
    /// Waits until `progress` gives `None`. Returns false instead once that count has stood still for
    /// long enough to excuse a producer that holds `times` its bound.
    pub fn wait(
        &self,
        times: usize,
        mut progress: impl FnMut() -> Result<Option<u64>>,
    ) -> Result<bool> {
        rules::may_block();
        let mut pause = Pause::new();
        while let Some(count) = progress()? {
            let mut last = self.0.lock();
            last.take_if(|last| last.0 < count);
            let still = last.get_or_insert_with(|| (count, Instant::now())).1.elapsed();
            drop(last);
            let in_task = TASKS.lock().first().map_or(Duration::ZERO, Instant::elapsed).min(still);
            let periods =
                still.div_duration_f32(PERIOD).max(in_task.div_duration_f32(PERIOD_IN_TASK));
            if periods as usize >= times.max(1) {
                return Ok(false);
            }
            pause.take();
        }
        Ok(true)
    }
}
