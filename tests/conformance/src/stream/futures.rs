//! Awaiting events, streams and downloads.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::{Context, Poll, Wake, Waker};

use futures_lite::future::block_on;
use offhand::ErrorKind::TaskPanicked;

use crate::harness::{Gate, queue_panic, refused};

struct Bell(Sender<std::thread::ThreadId>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        _ = self.0.send(std::thread::current().id());
    }
}

/// Polls a future that cannot be ready, and returns what its waker rings: the thread that woke it.
fn park(future: Pin<&mut impl Future>) -> Receiver<std::thread::ThreadId> {
    let (sender, rung) = channel();
    let waker = Waker::from(Arc::new(Bell(sender)));
    assert!(future.poll(&mut Context::from_waker(&waker)).is_pending());
    rung
}

fn poll_once<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

cases! {
    fn a_poll_does_not_wait_for_a_small_fill_that_follows_another_streams_gate(device) {
        let (held, stream) = (device.stream()?, device.stream()?);
        let mut bytes = held.zeros::<u8, 1>(64 << 10)?;
        let gate = Gate::shut(&held)?;
        held.fill(&mut bytes, 1)?;
        for value in [2, 3] {
            stream.fill(&mut bytes, value)?;
            assert!(poll_once(pin!(stream.finished())).is_pending());
        }
        drop(gate);
        block_on(stream.finished())?;
        assert_eq!(stream.download(bytes.slice(..1)?)?, [3]);
    }

    fn a_download_wakes_its_latest_waker_once_with_the_values_of_its_turn(device) {
        let stream = device.stream()?;
        let mut grid = stream.pitched::<i32, 2>([2, 2])?;
        let gate = Gate::shut(&stream)?;
        stream.fill(grid.slice_mut((1.., ..))?, 5)?;
        let mut download = pin!(stream.download_async(&grid));
        stream.fill(&mut grid, 6)?;
        drop(grid);
        let (stale, latest) = (park(download.as_mut()), park(download.as_mut()));
        assert!(latest.try_recv().is_err());
        drop(gate);
        latest.recv()?;
        assert!(stale.recv().is_err());
        assert!(matches!(poll_once(download), Poll::Ready(Ok(values)) if values == [0, 0, 5, 5]));
    }

    fn one_thread_wakes_all_of_a_streams_waiters_each_in_its_turn(device) {
        let (stream, mut gates, mut events) = (device.stream()?, Vec::new(), Vec::new());
        for _ in 0..50 {
            gates.push(Gate::shut(&stream)?);
            events.push(Box::pin(stream.record()?.into_future()));
        }
        let mut bells: Vec<_> = events.iter_mut().rev().map(|event| park(event.as_mut())).collect();
        let mut threads = Vec::new();
        for gate in gates {
            let bell = bells.pop().expect("one for each gate");
            assert!(bell.try_recv().is_err());
            drop(gate);
            threads.push(bell.recv()?);
        }
        threads.dedup();
        assert_eq!(threads.len(), 1);
        events.into_iter().try_for_each(block_on)?;
    }

    fn a_failure_wakes_waiters_with_its_error(device) {
        let stream = device.stream()?;
        let (x, gate) = (stream.upload(&[1])?, Gate::shut(&stream)?);
        queue_panic(&stream)?;
        let (mut finished, download) = (pin!(stream.finished()), stream.download_async(&x));
        let rung = park(finished.as_mut());
        drop(gate);
        rung.recv()?;
        refused(block_on(finished), TaskPanicked);
        refused(block_on(download), TaskPanicked);
        refused(block_on(stream.finished()), TaskPanicked);
    }

    fn a_dropped_future_frees_its_memory_and_is_never_woken(device) {
        let stream = device.stream()?;
        let (x, gate) = (stream.upload(&[1u8; 1000])?, Gate::shut(&stream)?);
        let live_bytes = device.memory_stats().live_bytes;
        let rung = park(pin!(stream.download_async(&x)));
        assert_eq!(device.memory_stats().live_bytes, live_bytes);
        assert!(rung.recv().is_err());
        drop(gate);
        assert_eq!(block_on(stream.download_async(x.slice(..2)?))?, [1, 1]);
        assert_eq!(block_on(stream.download_async(x.slice(..0)?))?, [0u8; 0]);
    }
}
