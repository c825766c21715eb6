//! Graphs: work that is recorded once and replayed many times.

use std::ffi::{c_int, c_void};

use offhand::{Error, ErrorKind};
use offhand_core::refuse;

use crate::boundary::{call, give};
use crate::handles::{create, destroy};
use crate::offhand_stream;

/// Never defined: a handle is not an address.
pub struct offhand_graph_tag;
/// Recorded work. It keeps alive every buffer and kernel that it uses.
pub type offhand_graph = *mut offhand_graph_tag;

/// Calls `record(stream, context)`, and gives the work that it queued as a graph, without running
/// that work. If `record` returns anything but 0, there is no graph, and the status is
/// OFFHAND_TASK_FAILED. It must not throw.
///
/// All that this thread queues meanwhile on the stream's device is recorded. A call that cannot be,
/// such as one that waits, returns OFFHAND_NOT_CAPTURABLE. Ordinary host memory of up to 1 MiB is
/// copied into the graph, and more is refused; any other memory is read again at each replay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_capture(
    stream: offhand_stream,
    record: Option<unsafe extern "C" fn(stream: offhand_stream, context: *mut c_void) -> c_int>,
    context: *mut c_void,
    graph: *mut offhand_graph,
) -> c_int {
    give("offhand_capture", graph, |holds| {
        let Some(record) = record else { refuse!(InvalidArgument, "`record` is null") };
        // SAFETY: the caller asked for this call.
        let run = |_: &_| match unsafe { record(stream, context) } {
            0 => Ok(()),
            code => Err(Error::new(ErrorKind::TaskFailed, format!("`record` returned {code}"))),
        };
        holds.get(stream)?.capture(run).map(create)
    })
}

/// Queues a graph's work. It is ordered against all other uses of the graph's buffers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn offhand_replay(stream: offhand_stream, graph: offhand_graph) -> c_int {
    call("offhand_replay", |holds| {
        holds.announce([stream.addr(), graph.addr()]);
        // SAFETY: C vouches for its kernels, and keeps the host's accesses apart from the work.
        unsafe { holds.get(stream)?.replay(holds.get(graph)?) }
    })
}

/// Ends the handle. It does not wait, and queued replays still run.
#[unsafe(no_mangle)]
pub extern "C" fn offhand_graph_destroy(graph: offhand_graph) -> c_int {
    call("offhand_graph_destroy", |_| destroy(graph).map(drop))
}
