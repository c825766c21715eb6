//! What graphs and futures ask of a driver.
#![allow(unsafe_code)]

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use futures_lite::future::{block_on, poll_once};
use offhand::{ErrorKind, Launch};
use offhand_fake::on_each_vendor;

use crate::open;

#[test]
fn a_replay_of_100_kernels_is_two_driver_calls() {
    on_each_vendor(|fake| {
        let stream = open(fake.vendor, 0).stream().unwrap();
        let module = stream.device().compile("__global__ void step(int* x) { ++*x; }").unwrap();
        let (step, mut x) = (module.kernel("step").unwrap(), stream.upload(&[0]).unwrap());
        // SAFETY: the kernel touches one element.
        let mut launch = |_| unsafe { stream.launch(&step, Launch::new(1, 1), (&mut x,)) };
        let graph = stream.capture(|_| (0..100).try_for_each(&mut launch)).unwrap();
        fake.set_device(0);
        // SAFETY: as above.
        let replay = |()| fake.calls_during(|| unsafe { stream.replay(&graph) }.unwrap());
        // The reaper's calls are counted too, while it clears up after the capture.
        let calls = [(); 10].map(replay);
        assert!(calls.iter().any(|calls| calls.values().sum::<u64>() == 2), "{calls:?}");
        assert_eq!(stream.download(&x).unwrap(), [1000]);
    });
}

#[test]
fn a_capture_leaves_nothing_behind_that_fails_a_later_call() {
    on_each_vendor(|fake| {
        let device = open(fake.vendor, 0);
        let (main, side) = (device.stream().unwrap(), device.stream().unwrap());
        let mut x = main.upload(&[1u8; 64]).unwrap();
        let graph = main.capture(|main| side.copy(&main.upload(&[2u8; 64])?, &mut x)).unwrap();
        drop((graph, x));
        while fake.live().graphs > 0 {
            std::thread::yield_now();
        }
        let y = side.upload(&[3u8; 64]).unwrap();
        assert_eq!(main.download(&y).unwrap(), [3; 64]);
        device.trim().unwrap();
    });
}

#[test]
fn a_driver_that_fails_to_end_a_capture_leaves_the_stream_usable() {
    on_each_vendor(|fake| {
        let stream = open(fake.vendor, 0).stream().unwrap();
        let mut x = stream.upload(&[1]).unwrap();
        let symbol =
            fake.vendor.pick("cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags");
        fake.fail(symbol, 2);
        let error = stream.capture(|s| s.copy(&[2], &mut x)).unwrap_err();
        assert_eq!((error.kind(), error.operation()), (ErrorKind::OutOfMemory, Some("capture")));
        assert_eq!((stream.download(&x).unwrap(), fake.live().graphs), (vec![1], 0));
    });
}

#[test]
fn a_lost_device_wakes_its_waiters_with_the_error() {
    on_each_vendor(|fake| {
        let stream = open(fake.vendor, 0).stream().unwrap();
        let (x, (gate, held)) = (stream.upload(&[1]).unwrap(), std::sync::mpsc::channel::<()>());
        stream.host_task(move || _ = held.recv()).unwrap();
        let mut download = pin!(stream.download_async(&x));
        let mut gate = Some(gate);
        let lose = std::future::poll_fn(|_| {
            gate.take().inspect(|_| fake.lose(0, 700));
            std::task::Poll::Pending
        });
        assert!(block_on(poll_once(download.as_mut())).is_none());
        let error = block_on(futures_lite::future::or(download, lose)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::DeviceLost);
    });
}

#[test]
fn helper_threads_spare_the_capture_of_another_library() {
    on_each_vendor(|fake| {
        let stream = open(fake.vendor, 0).stream().unwrap();
        let (gate, held) = std::sync::mpsc::channel::<()>();
        stream.host_task(move || _ = held.recv()).unwrap();
        let (woken, wakes) = std::sync::mpsc::channel();
        let waker = Waker::from(Arc::new(Notify(woken)));
        let mut finished = pin!(stream.finished());
        assert!(finished.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());

        fake.set_device(0);
        // SAFETY: the calls take handles and integers. 0 is the global mode.
        unsafe {
            let create = ["cuStreamCreateWithPriority", "hipStreamCreateWithPriority"];
            let theirs = fake.get(create, &[1, 0]);
            let begin = ["cuStreamBeginCapture_v2", "hipStreamBeginCapture"];
            assert_eq!(fake.call(begin, &[theirs, 0]), 0);
            let streams = fake.live().streams;
            drop((stream, gate));
            wakes.recv().unwrap();
            while fake.live().streams == streams {
                assert_eq!(fake.take_violations(), [""; 0]);
                std::thread::yield_now();
            }
            let (end, mut graph) = (["cuStreamEndCapture", "hipStreamEndCapture"], 0usize);
            assert_eq!(fake.call(end, &[theirs, &raw mut graph as usize]), 0);
        }
        block_on(finished).unwrap();
    });
}

/// Some releases of HIP do this to a thread of any mode.
#[test]
fn a_wait_that_is_refused_during_a_capture_does_not_lose_the_device() {
    on_each_vendor(|fake| {
        let stream = open(fake.vendor, 0).stream().unwrap();
        let mut byte = stream.zeros::<u8, 1>(1).unwrap();
        let (gate, held) = std::sync::mpsc::channel::<()>();
        stream.host_task(move || _ = held.recv()).unwrap();
        stream.fill(&mut byte, 1).unwrap();
        let (woken, wakes) = std::sync::mpsc::channel();
        let waker = Waker::from(Arc::new(Notify(woken)));
        let mut finished = pin!(stream.finished());
        assert!(finished.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        fake.fail(fake.vendor.pick("cuEventSynchronize", "hipEventSynchronize"), 900);
        // The first question is the feeder's or the watcher's, and neither may give up.
        fake.fail(fake.vendor.pick("cuEventQuery", "hipEventQuery"), 900);
        drop(gate);
        wakes.recv().unwrap();
        assert_eq!(fake.cancel_failures(), 0);
        block_on(finished).unwrap();
    });
}

struct Notify(std::sync::mpsc::Sender<()>);

impl Wake for Notify {
    fn wake(self: Arc<Self>) {
        _ = self.0.send(());
    }
}
