//! The ways in which a driver blocks its caller. Each is made to last, and must be named.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use offhand_fake::{Setup, VIOLATION_STATUS, Vendor, Waste};

use super::*;

const HIP: &[Vendor] = &[Vendor::Rocm];
const RECORD: Symbols = ["cuEventRecord", "hipEventRecord"];
const WAIT_FOR_EVENT: Symbols = ["cuEventSynchronize", "hipEventSynchronize"];
const ALLOCATE_PINNED: Symbols = ["cuMemHostAlloc", "hipHostMalloc"];

/// Runs `body` with a stream that is held for good, and checks that the report has `line`.
fn hangs(vendors: &[Vendor], line: &str, body: impl Fn(Raw, usize)) {
    for &vendor in vendors {
        let body = || {
            let raw = Raw::on_first_device(Control::of(vendor));
            let held = raw.stream();
            let _gate = raw.gate(held);
            body(raw, held);
        };
        Setup::new([vendor]).patience(Duration::from_secs(1)).run_and_check(body, |output| {
            let report = String::from_utf8_lossy(&output.stderr);
            assert_eq!(output.status.code(), Some(VIOLATION_STATUS), "{output:?}");
            assert!(
                report.contains("waits for a host function") && report.contains(line),
                "{report}"
            );
        });
    }
}

fn event(raw: Raw) -> usize {
    raw.get(["cuEventCreate", "hipEventCreateWithFlags"], &[2])
}

/// Makes `call` until it sticks.
fn keep(call: impl Fn()) {
    loop {
        call();
        std::thread::yield_now();
    }
}

fn beside(raw: Raw, call: impl FnOnce() + Send + 'static) {
    let run = move || {
        raw.0.set_device(0);
        call();
    };
    std::thread::Builder::new().name("other".into()).spawn(run).unwrap();
}

#[test]
fn a_full_queue_blocks_even_a_record() {
    hangs(&Vendor::ALL, "EventRecord, waits for room in queue", |raw, held| {
        (0..64).for_each(|_| raw.must(RECORD, &[event(raw), held]));
    });
}

#[test]
fn a_free_keeps_the_context_locked_while_it_waits() {
    hangs(&Vendor::ALL, "waits for the context's lock, which other holds", |raw, _| {
        let (memory, free) = (raw.0.allocate(0, 8), raw.stream());
        beside(raw, move || _ = raw.0.free(memory));
        keep(|| raw.must(SYNCHRONIZE, &[free]));
    });
}

#[test]
fn host_functions_take_turns_and_keep_pinned_memory_from_being_allocated() {
    hangs(&Vendor::ALL, "waits for the turn of host functions", |raw, _| {
        let other = raw.stream();
        keep(|| {
            drop(raw.gate(other));
            raw.must(SYNCHRONIZE, &[other]);
        });
    });
    hangs(&Vendor::ALL, "lloc, waits for the turn of host functions", |raw, _| {
        keep(|| _ = raw.get(ALLOCATE_PINNED, &[8, 0]));
    });
}

#[test]
fn hip_locks_an_event_that_is_being_waited_for() {
    hangs(HIP, "in hipEventQuery, waits for the event's lock, which other holds", |raw, held| {
        let event = event(raw);
        raw.must(RECORD, &[event, held]);
        beside(raw, move || raw.must(WAIT_FOR_EVENT, &[event]));
        keep(|| assert_eq!(raw.call(["", "hipEventQuery"], &[event]), 600));
    });
}

#[test]
fn hips_fifth_stream_shares_a_queue() {
    hangs(HIP, "in hipStreamSynchronize, waits for queue", |raw, _| {
        let memory = raw.0.allocate(0, 1);
        for stream in [(); 7].map(|()| raw.stream()) {
            raw.must(FILL, &[memory, 0, 1, stream]);
            raw.must(SYNCHRONIZE, &[stream]);
        }
    });
}

#[test]
fn hip_waits_for_the_stream_before_it_fills_host_memory() {
    hangs(HIP, "in hipMemsetD8Async, waits for queue", |raw, held| {
        let mut host = [0u8; 8];
        raw.must(["", "hipHostRegister"], &[host.as_mut_ptr() as _, 8, 0]);
        raw.must(FILL, &[host.as_mut_ptr() as _, 0, 8, held]);
    });
}

#[test]
fn a_call_after_hips_teardown_is_a_segmentation_fault() {
    extern "C" fn late() {
        Raw(Control::of(Vendor::Rocm)).call(SYNCHRONIZE, &[0]);
    }
    let body = || {
        // SAFETY: the handler is a plain function.
        unsafe { libc::atexit(late) };
        Raw::on_first_device(Control::of(Vendor::Rocm));
    };
    Setup::new([Vendor::Rocm]).run_and_check(body, |output| {
        assert_eq!(output.status.signal(), Some(libc::SIGSEGV), "{output:?}");
    });
}

#[test]
fn a_wait_that_would_spin_is_noted() {
    passes(|raw| {
        let (stream, event) = (raw.stream(), event(raw));
        let gate = raw.gate(stream);
        raw.must(RECORD, &[event, stream]);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while raw.0.take_waste() != [Waste::SpinningWait] {
                    std::thread::yield_now();
                }
                drop(gate);
            });
            raw.must(WAIT_FOR_EVENT, &[event]);
        });
    });
}
