use offhand_fake::on_each_vendor;

use super::*;
use crate::open;

const CREATE: [&str; 2] = ["cuEventCreate", "hipEventCreateWithFlags"];
const RECORD: [&str; 2] = ["cuEventRecord", "hipEventRecord"];
const QUERY: [&str; 2] = ["cuEventQuery", "hipEventQuery"];
const NOT_READY: i32 = 600;

#[test]
fn event_that_was_never_recorded_round_trips_and_is_done() {
    on_each_vendor(|fake| {
        fake.set_device(0);
        let theirs = unsafe { fake.get(CREATE, &[0]) };
        let event = unsafe { open(fake.vendor, 0).adopt_event(handle(fake, theirs)) }.unwrap();
        assert!(event.has_native());
        assert_eq!(raw(event.clone().native()), theirs);
        event.synchronize().unwrap();
        drop(event);
        settle(fake);
        call(fake, ["cuEventDestroy_v2", "hipEventDestroy"], &[theirs]);
    });
}

#[test]
fn foreign_events_order_our_streams() {
    on_each_vendor(|fake| {
        let (device, producer) = (open(fake.vendor, 0), create_stream(fake, 0, NON_BLOCKING));
        let [adopting, waiting] = [(); 2].map(|()| device.stream().unwrap());
        let words = adopting.upload(&[0u32; 2]).unwrap();
        adopting.synchronize().unwrap();
        let gate = shut(fake, producer);
        set_words(fake, producer, raw(words.native()), 6, 2);
        let theirs = unsafe { fake.get(CREATE, &[0]) };
        call(fake, RECORD, &[theirs, producer]);

        let event = unsafe { device.adopt_event(handle(fake, theirs)) }.unwrap();
        unsafe { waiting.wait_native(handle(fake, theirs)) }.unwrap();
        // A later record is not what was adopted.
        call(fake, RECORD, &[theirs, create_stream(fake, 0, NON_BLOCKING)]);
        adopting.wait(&event).unwrap();
        assert!(!event.is_done().unwrap());
        assert!(!adopting.is_idle().unwrap() && !waiting.is_idle().unwrap());
        drop(gate);
        for stream in [adopting, waiting] {
            assert_eq!(stream.download(&words).unwrap(), [6, 6]);
        }
    });
}

#[test]
fn our_events_handle_is_not_reused_while_the_event_lives() {
    on_each_vendor(|fake| {
        let stream = open(fake.vendor, 0).stream().unwrap();
        let query = |event: usize| unsafe { fake.call(QUERY, &[event]) };
        fake.set_device(0);
        let idle = stream.record().unwrap();
        let gate = shut(fake, raw(stream.native()));
        let busy = stream.record().unwrap();
        let handles = [raw(idle.native()), raw(busy.native())];
        assert_eq!(handles.map(query), [0, NOT_READY]);
        drop(gate);
        busy.synchronize().unwrap();

        let _gate = shut(fake, raw(stream.native()));
        let _later: Vec<_> = (0..50).map(|_| stream.record().unwrap()).collect();
        assert_eq!([raw(idle.native()), raw(busy.native())], handles);
        assert_eq!(handles.map(query), [0, 0]);
    });
}

#[test]
fn owned_event_is_timed_and_then_destroyed() {
    on_each_vendor(|fake| {
        let device = open(fake.vendor, 0);
        let stream = device.stream().unwrap();
        let start = stream.record_timed().unwrap();
        fake.set_device(0);
        let theirs = unsafe { fake.get(CREATE, &[0]) };
        call(fake, RECORD, &[theirs, raw(stream.native())]);
        let end = unsafe { device.adopt_event(handle(fake, theirs).into_owned()) }.unwrap();
        end.elapsed_since(&start).unwrap();
        let before = fake.live().events;
        drop(end);
        eventually(|| fake.live().events == before - 1);
        refused(unsafe { device.adopt_event(handle(fake, 0)) }, ErrorKind::InvalidArgument, "null");
    });
}

#[test]
fn foreign_event_is_refused_in_a_capture_and_does_not_spoil_it() {
    on_each_vendor(|fake| {
        let stream = open(fake.vendor, 0).stream().unwrap();
        fake.set_device(0);
        let theirs = handle(fake, unsafe { fake.get(CREATE, &[0]) });
        let record = |stream: &offhand::Stream| unsafe {
            refused(stream.device().adopt_event(theirs), ErrorKind::NotCapturable, "event");
            refused(stream.wait_native(theirs), ErrorKind::NotCapturable, "wait_native");
            Ok(())
        };
        stream.capture(record).unwrap();
    });
}
