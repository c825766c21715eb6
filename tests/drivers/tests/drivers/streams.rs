//! What streams ask of the driver.

use std::sync::mpsc::channel;

use offhand::{Buffer, MemoryKind};
use offhand_fake::{Calls, on_each_vendor};

use crate::{count, open};

#[test]
fn empty_work_makes_no_driver_call() {
    on_each_vendor(|fake| {
        let device = open(fake.vendor, 0);
        let stream = device.stream().unwrap();
        let mut full = stream.upload(&[1u32, 2]).unwrap();
        stream.synchronize().unwrap();
        let calls = fake.calls_during(|| {
            for kind in MemoryKind::ALL {
                let mut empty: Buffer<u32> = stream.zeros_in(kind, 0).unwrap();
                stream.fill(&mut empty, 1).unwrap();
                stream.copy(full.slice(2..).unwrap(), &mut empty).unwrap();
                device.copy(&empty, full.slice_mut(1..1).unwrap()).unwrap();
                stream.copy_n(&empty, &mut full, 0).unwrap();
                assert!(stream.download(&empty).unwrap().is_empty());
            }
            let mut grid: Buffer<u32, 2> = stream.pitched([0, 5]).unwrap();
            stream.fill(&mut grid, 1).unwrap();
            assert_eq!(stream.upload(&[0u32; 0]).unwrap().len(), 0);
            assert_eq!(device.register(Vec::<u32>::new()).unwrap().len(), 0);
        });
        assert_eq!(calls, Calls::new());
    });
}

#[test]
fn new_stream_does_not_inherit_a_block_that_a_dropped_one_still_uses() {
    on_each_vendor(|fake| {
        let device = open(fake.vendor, 0);
        // The fake gives each new stream the handle of the last one destroyed.
        for _ in 0..4 {
            let (old, (gate, held)) = (device.stream().unwrap(), channel::<()>());
            let mut block: Buffer<u32> = old.zeros(1000).unwrap();
            old.host_task(move || _ = held.recv()).unwrap();
            old.fill(&mut block, 1).unwrap();
            let overwritten = old.record().unwrap();
            drop((block, old));

            let new = device.stream().unwrap();
            let block: Buffer<u32> = new.zeros(1000).unwrap();
            new.is_idle().unwrap();
            drop(gate);
            overwritten.synchronize().unwrap();
            assert_eq!(new.download(&block).unwrap(), [0; 1000]);
            drop((block, new, overwritten));
            // The reaper destroys them, and the next round needs their handles.
            while fake.live().streams > 0 {
                std::thread::yield_now();
            }
        }
    });
}

#[test]
fn a_deep_queue_of_marked_copies_is_seldom_queried() {
    on_each_vendor(|fake| {
        let stream = open(fake.vendor, 0).stream().unwrap();
        let mut pinned = stream.zeros_in::<u8, 1>(MemoryKind::Pinned, 64).unwrap();
        let mut there = stream.zeros(64).unwrap();
        stream.copy(&there, &mut pinned).unwrap();
        stream.fill(&mut there, 1).unwrap();
        // A wait behind later work gives each of the buffer's later uses an event.
        pinned.write().unwrap();
        for _ in 0..3 {
            let copies = || (0..1000).for_each(|_| stream.copy(&pinned, &mut there).unwrap());
            let calls = fake.calls_during(copies);
            assert_eq!(count(&calls, "EventRecord"), 1000, "{calls:?}");
            assert!(count(&calls, "EventQuery") <= 32, "{calls:?}");
            stream.synchronize().unwrap();
        }
    });
}

#[test]
fn work_that_only_a_lost_device_was_waiting_for_is_still_followed() {
    on_each_vendor(|fake| {
        let [slow, doomed, last] = [0, 1, 0].map(|n| open(fake.vendor, n).stream().unwrap());
        let mut x = slow.zeros_in::<u8, 1>(MemoryKind::Pinned, 4).unwrap();
        let (gate, held) = channel::<()>();
        slow.host_task(move || _ = held.recv()).unwrap();
        slow.fill(&mut x, 1).unwrap();
        doomed.fill(&mut x, 2).unwrap();
        fake.lose(1, 700);
        doomed.synchronize().unwrap_err();
        last.fill(&mut x, 3).unwrap();
        last.is_idle().unwrap();
        drop(gate);
        slow.synchronize().unwrap();
        assert_eq!(x.read().unwrap(), [3; 4]);
    });
}
