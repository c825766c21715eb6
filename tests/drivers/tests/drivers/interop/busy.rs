//! Calls that must not wait for a device that is busy, and what waiting may cost.

use futures_lite::future::{block_on, poll_once};
use offhand::{Buffer, Launch, MemoryKind, View};
use offhand_fake::{Setup, Vendor, on_each_vendor};

use super::*;
use crate::open;

#[test]
fn the_first_strided_call_is_queued_though_loading_its_kernel_waits() {
    on_each_vendor(|fake| {
        let stream = open(fake.vendor, 0).stream().unwrap();
        let mut grid = stream.upload(View::from_slice(&[1, 2, 3, 4], [2, 2]).unwrap()).unwrap();
        let gate = shut(fake, create_stream(fake, 0, NON_BLOCKING));
        stream.copy_within(&mut grid, [0..2, 0..1], [0..2, 1..2]).unwrap();
        drop(gate);
        assert_eq!(stream.download(&grid).unwrap(), [1, 1, 3, 3]);
    });
}

#[test]
fn work_on_pinned_and_managed_memory_is_queued_behind_a_busy_stream() {
    on_each_vendor(|fake| {
        let stream = open(fake.vendor, 0).stream().unwrap();
        let new = |kind| stream.zeros_in::<u32, 1>(kind, 4).unwrap();
        let [mut pinned, mut managed] = [MemoryKind::Pinned, MemoryKind::Managed].map(new);
        stream.copy(&managed, &mut pinned).unwrap();
        stream.synchronize().unwrap();
        fake.set_device(0);
        let gate = shut(fake, raw(stream.native()));
        stream.fill(&mut pinned, 5).unwrap();
        stream.copy(&pinned, &mut managed).unwrap();
        stream.prefetch(&managed, stream.device().id()).unwrap();
        stream.fill(managed.slice_mut(..1).unwrap(), 6).unwrap();
        stream.copy(&managed, &mut pinned).unwrap();
        drop(gate);
        assert_eq!(pinned.read().unwrap(), [6, 5, 5, 5]);
    });
}

#[test]
fn a_blocking_copy_waits_for_no_queue_or_pitched_copy_of_a_busy_stream() {
    on_each_vendor(|fake| {
        let device = open(fake.vendor, 0);
        let streams = [(); 4].map(|()| device.stream().unwrap());
        let mut pinned: Buffer<u8, 2> = streams[0].zeros_in(MemoryKind::Pinned, [2, 400]).unwrap();
        let [mut theirs, mut ours] = [(); 2].map(|()| streams[0].pitched([2, 400]).unwrap());
        streams[0].fill(&mut pinned, 3).unwrap();
        streams[0].copy_within(&mut ours, [0..2, 0..1], [0..2, 1..2]).unwrap();
        streams[0].synchronize().unwrap();
        fake.set_device(0);
        let _gates = streams.each_ref().map(|stream| shut(fake, raw(stream.native())));
        streams[0].copy(&pinned, &mut theirs).unwrap();
        let mut back = [0; 400];
        device.copy(&pinned, &mut ours).unwrap();
        device.copy(ours.index_axis(0, 1).unwrap(), &mut back).unwrap();
        assert_eq!(back, [3; 400]);
    });
}

#[test]
fn a_free_waits_outside_the_driver_while_a_shared_stream_waits_for_the_host() {
    on_each_vendor(|fake| {
        let device = open(fake.vendor, 0);
        let (shared, other) = (device.stream().unwrap(), device.stream().unwrap());
        let mut words: Buffer<u32> = shared.zeros(1).unwrap();
        let managed: Buffer<u8> = other.zeros_in(MemoryKind::Managed, 1).unwrap();
        other.download(&managed).unwrap();
        let (gate, held) = mpsc::channel::<()>();
        shared.host_task(move || _ = held.recv()).unwrap();
        shared.fill(&mut words, 1).unwrap();
        fake.set_device(0);
        set_words(fake, raw(shared.native()), raw(words.native()), 2, 1);
        drop(managed);
        for count in 0..100 {
            assert_eq!(other.download(&other.upload(&[count]).unwrap()).unwrap(), [count]);
        }
        assert!(!shared.is_idle().unwrap());
        drop(gate);
        assert_eq!(shared.download(&words).unwrap(), [2]);
    });
}

#[test]
fn a_driver_that_cannot_hold_a_stream_makes_the_caller_wait() {
    for vendor in Vendor::ALL {
        Setup::new([vendor]).without(&["cuStreamWaitValue32_v2", "hipStreamWaitValue32"]).run(
            || {
                let gpu = open(vendor, 0).stream().unwrap();
                gpu.native().unwrap();
                let cpu = offhand::device("host").unwrap().stream().unwrap();
                let mut ones: Buffer<u8> = cpu.zeros(1 << 20).unwrap();
                cpu.fill(&mut ones, 1).unwrap();
                assert!(gpu.download(&gpu.upload(&ones).unwrap()).unwrap() == [1; 1 << 20]);
            },
        );
    }
}

#[test]
fn awaiting_odd_pitches_and_small_exports_waste_nothing() {
    on_each_vendor(|fake| {
        let stream = open(fake.vendor, 0).stream().unwrap();
        let pinned: Buffer<u8, 2> = stream.zeros_in(MemoryKind::Pinned, [3, 301]).unwrap();
        stream.copy(&pinned, &mut stream.pitched([3, 301]).unwrap()).unwrap();
        let small: Buffer<u8> = stream.zeros_in(MemoryKind::Exportable, 100).unwrap();
        drop(unsafe { small.view().export() }.unwrap());
        stream.synchronize().unwrap();
        fake.take_waste()
            .iter()
            .for_each(|waste| assert_eq!(*waste, offhand_fake::Waste::SpinningWait));

        fake.set_device(0);
        let gate = shut(fake, raw(stream.native()));
        let mut finished = std::pin::pin!(stream.finished());
        assert!(block_on(poll_once(finished.as_mut())).is_none());
        // The watcher has begun to wait.
        fake.take_calls();
        eventually(|| fake.take_calls().keys().any(|name| name.contains("Event")));
        drop(gate);
        block_on(finished).unwrap();
        assert_eq!(fake.take_waste(), []);
    });
}

#[test]
fn every_way_to_wait_flushes_what_a_kernel_printed_even_after_a_query() {
    on_each_vendor(|fake| {
        let stream = open(fake.vendor, 0).stream().unwrap();
        let kernel =
            stream.device().compile("__global__ void k() {}").unwrap().kernel("k").unwrap();
        for way in 0..3 {
            unsafe { stream.launch(&kernel, Launch::new(1, 1), ()) }.unwrap();
            let event = stream.record().unwrap();
            eventually(|| stream.is_idle().unwrap());
            assert!(fake.holds_output());
            match way {
                0 => stream.synchronize(),
                1 => event.synchronize(),
                _ => block_on(event.into_future()),
            }
            .unwrap();
            assert!(!fake.holds_output(), "way {way}");
        }
    });
}
