use offhand::{Buffer, MemoryKind, Priority, Stream};
use offhand_fake::{Setup, Vendor, on_each_vendor};

use super::*;
use crate::open;

#[test]
fn adopted_streams_round_trip_and_stay_the_callers() {
    on_each_vendor(|fake| {
        let device = open(fake.vendor, 1);
        for flags in [BLOCKING, NON_BLOCKING] {
            let theirs = create_stream(fake, 1, flags);
            fake.set_device(2);
            let stream = unsafe { Stream::from_native(handle(fake, theirs)) }.unwrap();
            assert_eq!((stream.device(), raw(stream.clone().native())), (device.clone(), theirs));
            assert_eq!(stream.download(&stream.upload(&[4, 5]).unwrap()).unwrap(), [4, 5]);
            assert_eq!(fake.current_device(), Some(2));
            drop(stream);
            settle(fake);
            fake.set_device(1);
            call(fake, DESTROY_STREAM, &[theirs]);
        }
    });
}

#[test]
fn borrowed_stream_may_be_destroyed_while_our_work_is_on_it() {
    on_each_vendor(|fake| {
        let (device, theirs) = (open(fake.vendor, 0), create_stream(fake, 0, NON_BLOCKING));
        let stream = unsafe { device.adopt_stream(handle(fake, theirs)) }.unwrap();
        let gate = shut(fake, theirs);
        let numbers = stream.upload(&[1, 2, 3]).unwrap();
        call(fake, DESTROY_STREAM, &[theirs]);
        drop(stream);
        // The next stream gets the same handle.
        let other = device.stream().unwrap();
        let mut copy = other.zeros::<i32, 1>(3).unwrap();
        other.copy(&numbers, &mut copy).unwrap();
        assert!(!other.is_idle().unwrap());
        drop(gate);
        assert_eq!(other.download(&copy).unwrap(), [1, 2, 3]);
    });
}

#[test]
fn owned_stream_is_destroyed_only_after_the_foreign_work_on_it() {
    on_each_vendor(|fake| {
        let theirs = create_stream(fake, 0, BLOCKING);
        let stream = unsafe { Stream::from_native(handle(fake, theirs).into_owned()) }.unwrap();
        let gate = shut(fake, theirs);
        drop(stream);
        let polled = || fake.take_calls().keys().any(|name| name.contains("EventQuery"));
        eventually(polled);
        assert_eq!(fake.live().streams, 1);
        drop(gate);
        eventually(|| fake.live().streams == 0);
    });
}

#[test]
fn default_streams_are_adopted_and_never_owned() {
    on_each_vendor(|fake| {
        let device = open(fake.vendor, 1);
        let legacy = fake.vendor.pick(1, 0);
        for (given, kept) in [(0, 0), (1, legacy), (2, legacy)] {
            let stream = unsafe { device.adopt_stream(handle(fake, given)) }.unwrap();
            assert_eq!(raw(stream.native()), kept);
            let mut words = stream.upload(&[0u32; 4]).unwrap();
            fake.set_device(1);
            set_words(fake, given, raw(words.native()), 7, 4);
            stream.fill(words.slice_mut(..1).unwrap(), 1).unwrap();
            assert_eq!(stream.download(&words).unwrap(), [1, 7, 7, 7]);
            let owned = unsafe { device.adopt_stream(handle(fake, given).into_owned()) };
            refused(owned, ErrorKind::InvalidArgument, "default stream");
        }
        fake.set_device(2);
        let current = unsafe { Stream::from_native(handle(fake, 0)) }.unwrap();
        assert_eq!(current.device(), open(fake.vendor, 2));
    });
}

#[test]
fn adopted_stream_keeps_its_priority() {
    on_each_vendor(|fake| {
        let ours = open(fake.vendor, 0).stream_with_priority(Priority::High).unwrap();
        let again = unsafe { Stream::from_native(ours.native().unwrap()) }.unwrap();
        assert_eq!(again.priority(), Priority::High);
    });
}

#[test]
fn idleness_events_and_small_copies_take_in_foreign_work() {
    on_each_vendor(|fake| {
        let stream = open(fake.vendor, 0).stream().unwrap();
        let mut pinned: Buffer<u32> = stream.zeros_in(MemoryKind::Pinned, 2).unwrap();
        let mut copy: Buffer<u32> = stream.zeros_in(MemoryKind::Pinned, 2).unwrap();
        stream.synchronize().unwrap();
        let theirs = raw(stream.native());
        fake.set_device(0);

        // HIP would wait for the gate before a fill of pinned memory.
        let nines = stream.upload(&[9u32, 9]).unwrap();
        let gate = shut(fake, theirs);
        let arguments = [raw(pinned.native()), raw(nines.native()), 8, theirs];
        call(fake, ["cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync"], &arguments);
        assert!(!stream.is_idle().unwrap());
        stream.copy(&pinned, &mut copy).unwrap();
        drop(gate);
        assert_eq!(copy.read().unwrap(), [9, 9]);

        stream.synchronize().unwrap();
        let gate = shut(fake, theirs);
        let event = stream.record().unwrap();
        assert!(!event.is_done().unwrap());
        drop(gate);
        event.synchronize().unwrap();

        stream.synchronize().unwrap();
        set_words(fake, theirs, raw(pinned.native()), 3, 2);
        stream.synchronize().unwrap();
        assert_eq!(pinned.write().unwrap(), [3, 3]);
    });
}

#[test]
fn work_on_another_device_follows_foreign_work() {
    on_each_vendor(|fake| {
        let [stream, far] = [0, 2].map(|ordinal| open(fake.vendor, ordinal).stream().unwrap());
        let mut words = far.upload(&[0u32; 2]).unwrap();
        far.synchronize().unwrap();
        fake.set_device(0);
        let gate = shut(fake, raw(stream.native()));
        stream.fill(&mut words, 5).unwrap();
        let mut copy = far.zeros::<u32, 1>(2).unwrap();
        far.copy(&words, &mut copy).unwrap();
        let copied = far.record().unwrap();
        assert!((0..1000).all(|_| !copied.is_done().unwrap()));
        drop(gate);
        assert_eq!(far.download(&copy).unwrap(), [5, 5]);
    });
}

#[test]
fn stream_of_another_device_or_backend_is_refused() {
    Setup::new(Vendor::ALL).run(|| {
        let [cuda, rocm] = Vendor::ALL.map(|vendor| open(vendor, 0));
        let stream = cuda.stream().unwrap();
        let given = stream.native().unwrap();
        assert!(given.as_cuda::<()>().is_ok());
        refused(given.as_hip::<()>(), ErrorKind::InvalidArgument, "of the cuda backend");
        unsafe {
            refused(rocm.adopt_stream(given), ErrorKind::InvalidArgument, "of the cuda backend");
            let neighbour = open(Vendor::Cuda, 1).adopt_stream(given.into_owned());
            refused(neighbour, ErrorKind::InvalidArgument, "another device");
        }
        stream.synchronize().unwrap();
    });
}
