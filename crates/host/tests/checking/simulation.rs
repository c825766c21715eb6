//! Simulated devices.

use offhand_host::{Buffer, Device, ErrorKind, Fault, Kernel, Launch, MemoryKind, Simulation};

fn increment(device: &Device) -> Kernel {
    device.compile("__global__ void add(int* x) { ++*x; }").unwrap().kernel("add").unwrap()
}

#[test]
fn memory_runs_out_at_the_chosen_size_and_comes_back_when_dropped() {
    let devices = Simulation::new(2).memory_bytes(10 << 20).build().unwrap();
    assert_eq!(devices[0].info().memory_bytes, 10 << 20);
    let stream = devices[0].stream().unwrap();
    let all: Buffer<u8> = stream.zeros(10 << 20).unwrap();
    let error = stream.zeros::<u8, 1>(1).unwrap_err();
    assert_eq!(error.shortage().unwrap().requested_bytes, 1);
    stream.zeros_in::<u8, 1>(MemoryKind::Pinned, 11 << 20).unwrap();
    devices[1].stream().unwrap().zeros::<u8, 1>(10 << 20).unwrap();
    drop(all);
    stream.zeros::<u8, 1>(10 << 20).unwrap();
}

#[test]
fn kernels_reach_only_peers_and_copies_reach_all() {
    let devices = Simulation::new(3).peers([(1, 0)]).build().unwrap();
    let stranger = Simulation::new(2).build().unwrap().remove(1);
    assert_eq!(devices[0].peers(), [devices[1].clone()]);
    assert!(devices[1].can_access(&devices[0]) && devices[2].peers().is_empty());
    for other in [&devices[2], &stranger] {
        assert_eq!(devices[0].enable_access(other).unwrap_err().kind(), ErrorKind::Inaccessible);
    }

    devices[0].enable_access(&devices[1]).unwrap();
    let (stream, add) = (devices[0].stream().unwrap(), increment(&devices[0]));
    for (owner, reached) in [(&devices[1], true), (&devices[2], false), (&stranger, false)] {
        let mut x = owner.stream().unwrap().upload(&[1]).unwrap();
        assert_eq!(unsafe { stream.launch(&add, Launch::new(1, 1), (&mut x,)) }.is_ok(), reached);
        let copy = stream.upload(&x).unwrap();
        assert_eq!(stream.download(&copy).unwrap(), [1 + i32::from(reached)]);
    }
}

#[test]
fn a_refusal_tells_apart_devices_with_one_id() {
    let (plain, checked) = (offhand_host::devices().remove(0), crate::checked(1));
    let simulated = Simulation::new(1).build().unwrap().remove(0);
    for (home, here, name) in [
        (&checked, &plain, "host:0 with checking on"),
        (&plain, &checked, "host:0 with checking off"),
        (&simulated, &plain, "another host:0"),
    ] {
        let (theirs, ours) = (home.stream().unwrap(), here.stream().unwrap());
        let (mut x, one) = (theirs.upload(&[1]).unwrap(), Launch::new(1, 1));
        let graph = theirs.capture(|_| Ok(())).unwrap();
        let (start, end) = (theirs.record_timed().unwrap(), ours.record_timed().unwrap());
        for outcome in [
            unsafe { ours.launch(&increment(home), one, (&mut x,)) },
            unsafe { ours.launch(&increment(here), one, (&mut x,)) },
            unsafe { ours.replay(&graph) },
            end.elapsed_since(&start).map(drop),
            here.enable_access(home),
        ] {
            crate::assert_says(outcome.err().map(|error| error.to_string()), name);
        }
    }
}

#[test]
fn an_injected_kernel_failure_fails_one_stream_once() {
    let fault = Fault::KernelFails { after_launches: 1 };
    let device = Simulation::new(1).fault(0, fault).build().unwrap().remove(0);
    let add = increment(&device);
    let outcomes = [(); 3].map(|()| {
        let stream = device.stream().unwrap();
        let mut x = stream.upload(&[1]).unwrap();
        unsafe { stream.launch(&add, Launch::new(1, 1), (&mut x,)) }.unwrap();
        stream.download(&x).map_err(|error| error.kind())
    });
    assert_eq!(outcomes, [Ok(vec![2]), Err(ErrorKind::KernelFailed), Ok(vec![2])]);
}

#[test]
fn an_injected_loss_ends_one_device_and_what_depends_on_it() {
    let fault = Fault::DeviceLost { after_launches: 0 };
    let devices = Simulation::new(2).fault(1, fault).build().unwrap();
    let [spared, doomed, bystander] = [0, 1, 1].map(|at| devices[at].stream().unwrap());
    let (mut x, mut y) = (doomed.upload(&[1]).unwrap(), spared.upload(&[0]).unwrap());
    unsafe { doomed.launch(&increment(&devices[1]), Launch::new(1, 1), (&mut x,)) }.unwrap();
    let copied = spared.copy(&x, &mut y).and_then(|()| spared.download(&y));
    for error in [copied.err(), doomed.synchronize().err(), bystander.upload(&[1]).err()] {
        assert_eq!(error.map(|error| error.kind()), Some(ErrorKind::DeviceLost));
    }
    let fresh = devices[0].stream().unwrap();
    assert_eq!(fresh.download(&fresh.upload(&[5]).unwrap()).unwrap(), [5]);
}

#[test]
fn a_simulation_that_makes_no_sense_is_refused() {
    let fault = Fault::KernelFails { after_launches: 0 };
    let two = || Simulation::new(2);
    for bad in
        [Simulation::new(0), Simulation::new(65), two().peers([(0, 2)]), two().fault(2, fault)]
    {
        assert_eq!(bad.build().unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
}
