//! Forks, exits, and destructors that never run.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use offhand::{Buffer, ErrorKind, MemoryKind};
use offhand_fake::{Setup, Vendor};

use crate::lost::Belongings;
use crate::work::Mixer;
use crate::{in_fork, on_each_backend, shut, sized};

#[test]
fn a_forked_child_gets_errors_whatever_locks_other_threads_held() {
    on_each_backend(|[device, _], _| {
        let mut inherited = Some(Belongings::new(&device).unwrap());
        let (stream, done) = (inherited.as_ref().unwrap().stream.clone(), AtomicBool::new(false));
        let forks = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    let buffer: Buffer<u8> = stream.zeros(100).unwrap();
                    (0..20).for_each(|_| _ = device.memory_stats());
                    offhand::memory_report();
                    stream.download(&buffer).unwrap();
                }
            });
            let child = |_| {
                in_fork(|| {
                    let mut own = inherited.take().unwrap();
                    own.assert_all_refused(ErrorKind::Unavailable);
                    // These cannot fail, so they have only to return.
                    _ = (device.memory_stats(), device.cache_limit(), device.peers());
                    _ = (offhand::pointer_info(own.source.as_ptr()), offhand::memory_report());
                })
            };
            let forks = (0..60).try_for_each(child);
            done.store(true, Ordering::Relaxed);
            forks
        });
        assert_eq!(forks, Ok(()));
        assert_eq!(stream.download(&inherited.unwrap().source).unwrap(), [0; 4]);
    });
}

#[test]
fn the_process_exits_with_work_queued_and_drops_in_an_exit_handler() {
    static KEPT: Mutex<Vec<Belongings>> = Mutex::new(Vec::new());
    extern "C" fn drop_all() {
        KEPT.lock().unwrap().clear();
    }
    // Registered before any driver's own handler, so it runs after the driver has shut down.
    // SAFETY: the handler does not unwind.
    unsafe { libc::atexit(drop_all) };
    on_each_backend(|devices, _| {
        for device in devices {
            let (own, mixer) = (Belongings::new(&device).unwrap(), Mixer::new(&device).unwrap());
            let (busy, mut target) = (device.stream().unwrap(), own.stream.zeros([2, 2]).unwrap());
            (0..2000).for_each(|_| mixer.mix(&busy, own.source.view(), target.view_mut()).unwrap());
            std::mem::forget(shut(&own.stream));
            own.stream.copy(&own.source, &mut target).unwrap();
            KEPT.lock().unwrap().push(own);
        }
    });
}

#[test]
fn an_owner_that_is_dropped_just_before_exit_has_its_destructor_run() {
    struct Owner(Vec<u8>);
    impl AsMut<[u8]> for Owner {
        fn as_mut(&mut self) -> &mut [u8] {
            &mut self.0
        }
    }
    impl Drop for Owner {
        fn drop(&mut self) {
            println!("saved");
        }
    }
    for id in ["host", "cuda", "rocm"].repeat(3) {
        let body = || drop(crate::open(id).register(Owner(vec![0; 100])).unwrap());
        Setup::new(Vendor::ALL).run_and_check(body, |output| {
            assert!(output.status.success() && output.stdout.ends_with(b"saved\n"), "{output:?}");
        });
    }
}

/// Fake HIP faults on a call that is under way at its teardown, or that comes after.
#[test]
fn exits_with_work_and_frees_in_flight_are_clean() {
    let leave = |vendor: Vendor, round: usize| -> offhand::Result<()> {
        let (device, cpu) = (crate::open(vendor.name()), crate::open("host").stream()?);
        let streams = [device.stream()?, device.stream()?];
        round.is_multiple_of(3).then(|| streams[0].native()).transpose()?;
        for stream in streams.iter().cycle().take(1 + round % 17) {
            let mut managed: Buffer<u8> = stream.zeros_in(MemoryKind::Managed, 64 << 10)?;
            let registered = device.register(vec![1u8; 64 << 10])?;
            stream.copy(&cpu.upload(&stream.upload(registered.view())?)?, &mut managed)?;
            stream.host_task(|| ())?;
            device.stream()?.wait(&stream.record()?)?;
        }
        round.is_multiple_of(5).then(|| std::mem::forget(shut(&streams[1])));
        std::process::exit(0)
    };
    Setup::new(Vendor::ALL).run(|| {
        for (vendor, exits) in [(Vendor::Rocm, sized(30, 1000)), (Vendor::Cuda, sized(10, 1000))] {
            for round in 0..exits {
                assert_eq!(in_fork(|| leave(vendor, round).unwrap()), Ok(()), "round {round}");
            }
        }
    });
}

#[test]
fn the_status_survives_a_thread_of_ours_that_never_leaves_hip() {
    let body = || {
        let device = crate::open("rocm");
        let [shared, folded @ ..] = [(); 5].map(|()| device.stream().unwrap());
        shared.native().unwrap();
        std::mem::forget(shut(&shared));
        // One of these has the held stream's queue, and its feeder fills that.
        for stream in folded {
            let mut buffer: Buffer<u8> = stream.zeros(8).unwrap();
            (0..200).for_each(|_| stream.fill(&mut buffer, 1).unwrap());
        }
        // Time for the feeder to block. If it has not, the exit is an ordinary one.
        std::thread::sleep(std::time::Duration::from_millis(300));
        std::process::exit(7)
    };
    Setup::new([Vendor::Rocm])
        .run_and_check(body, |output| assert_eq!(output.status.code(), Some(7), "{output:?}"));
}

#[test]
fn an_exit_handler_that_runs_after_the_drivers_gets_errors() {
    static KEPT: Mutex<Option<Belongings>> = Mutex::new(None);
    extern "C" fn use_all() {
        KEPT.lock()
            .unwrap()
            .iter_mut()
            .for_each(|own| own.assert_all_refused(ErrorKind::DeviceLost));
    }
    // SAFETY: a panic in the handler aborts, which fails the test.
    unsafe { libc::atexit(use_all) };
    offhand_fake::on_each_vendor(|fake| {
        *KEPT.lock().unwrap() = Some(Belongings::new(&crate::open(&fake.device(0))).unwrap());
    });
}

#[test]
fn forgetting_every_handle_does_not_let_the_host_change_a_source_in_flight() {
    on_each_backend(|[device, _], _| {
        let stream = device.stream().unwrap();
        let mut pinned: Buffer<u32> = stream.zeros_in(MemoryKind::Pinned, 4).unwrap();
        let mut target: Buffer<u32> = stream.zeros(4).unwrap();
        let gate = shut(&stream);
        stream.copy(&pinned, &mut target).unwrap();
        std::mem::forget((stream.record().unwrap(), stream));
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| pinned.write().unwrap().fill(9));
            (0..1000).for_each(|_| std::thread::yield_now());
            assert!(!writer.is_finished());
            drop(gate);
        });
        assert_eq!(device.stream().unwrap().download(&target).unwrap(), [0; 4]);
    });
}

#[test]
fn listing_devices_with_no_driver_survives_where_a_panic_would_abort() {
    let hidden = Setup::new([]).env("CUDA_VISIBLE_DEVICES", "").env("HIP_VISIBLE_DEVICES", "");
    hidden.run(|| {
        std::panic::set_hook(Box::new(|_| std::process::abort()));
        let ids: Vec<_> = offhand::devices().iter().map(|d| d.id().to_string()).collect();
        assert_eq!(ids, ["host:0"]);
        assert_eq!(offhand::backends().iter().filter(|b| b.reason.is_some()).count(), 2);
    });
}

#[test]
fn checking_mode_makes_the_host_the_default_device_unless_one_is_named() {
    for (named, expected) in [("", "host:0"), ("cuda:1", "cuda:1")] {
        let setup = Setup::new(Vendor::ALL).env("OFFHAND_CHECK", "1").env("OFFHAND_DEVICE", named);
        let body = || assert_eq!(offhand::default_device().unwrap().id().to_string(), expected);
        setup.run_and_check(body, |output| assert!(output.status.success(), "{output:?}"));
    }
}
