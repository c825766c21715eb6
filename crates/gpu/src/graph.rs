//! Graphs, through the drivers' stream capture.
#![allow(unsafe_code)]
#![allow(unsafe_op_in_unsafe_fn, reason = "each method forwards the contract of `Graphs` to C")]

use std::ffi::{c_int, c_void};

use offhand_core::Result;
use offhand_core::driver::RawStream;
use offhand_core::graph::{Graphs, RawGraph, RepeatedCall};

use crate::api::code;
use crate::{Api, Vendor};

/// The capture mode that forbids no allocation, on this thread or another.
const RELAXED: c_int = 2;

// SAFETY: the drivers order a replay like a launch, and never unwind.
unsafe impl<V: Vendor> Graphs for Api<V> {
    fn has_branches(&self) -> bool {
        V::HAS_BRANCHES
    }

    fn records_all_transfers(&self) -> bool {
        V::RECORDS_ALL_TRANSFERS
    }

    unsafe fn spare_captures(&self) -> Result<()> {
        self.get(RELAXED, |mode| self.calls.exchange_capture_mode(mode)).map(drop)
    }

    unsafe fn begin(&self, stream: RawStream) -> Result<()> {
        self.check(self.calls.begin_capture(stream, RELAXED))
    }

    unsafe fn call(&self, stream: RawStream, call: *const RepeatedCall) -> Result<()> {
        extern "C" fn run(call: *mut c_void) {
            // SAFETY: it outlives the graph.
            _ = unsafe { (*call.cast::<RepeatedCall>())() };
        }
        self.check(self.calls.host_call(stream, run, call.cast_mut().cast()))
    }

    unsafe fn end(&self, stream: RawStream) -> Result<RawGraph> {
        let recording = self.get(0, |graph| self.calls.end_capture(stream, graph))?;
        let executable = self
            .get(0, |executable| self.calls.instantiate(executable, recording, 0))
            .inspect_err(|_| _ = self.check(self.calls.destroy_recording(recording)))?;
        Ok(RawGraph { recording, executable })
    }

    unsafe fn replay(&self, stream: RawStream, graph: RawGraph, _: u64) -> Result<()> {
        self.check(self.calls.replay(graph.executable, stream))
    }

    unsafe fn destroy(&self, graph: RawGraph) -> Result<()> {
        let released = |status| self.tolerate(status, &[code::DEINITIALIZED]);
        released(self.calls.destroy_executable(graph.executable))
            .and(released(self.calls.destroy_recording(graph.recording)))
    }
}
