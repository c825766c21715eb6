//! Programs that deadlock if a GPU waits for the host while the host needs the driver.

use std::time::Duration;

use offhand::{Buffer, Launch, MemoryKind, Result, Stream};
use offhand_fake::{Setup, Vendor, on_each_vendor};

use crate::work::Mixer;
use crate::{eventually, open, shut, sized};

/// Runs `body` with a GPU's stream and a CPU's: once as they are, and once with the GPU's shared,
/// so that its driver has to do the waiting.
fn on_each_pipeline(body: impl Fn(Stream, Stream) -> Result<()>) {
    for is_shared in [false, true] {
        on_each_vendor(|fake| {
            let gpu = open(&fake.device(0)).stream().unwrap();
            is_shared.then(|| gpu.native().unwrap());
            body(gpu, open("host").stream().unwrap()).unwrap();
        });
    }
}

#[test]
fn a_producer_may_outrun_a_pipeline_through_the_cpu() {
    on_each_pipeline(|gpu, cpu| {
        let bytes = sized(256 << 10, 4 << 20);
        let mut pinned: Buffer<u8> = gpu.zeros_in(MemoryKind::Pinned, bytes)?;
        let (mut on_gpu, mut on_cpu) = (gpu.upload(&[7u8; 64])?, cpu.zeros::<u8, 1>(bytes)?);
        for round in 0..sized(100, 1500) {
            (0..20).try_for_each(|_| gpu.fill(pinned.slice_mut(..64)?, round as u8))?;
            gpu.copy(&on_gpu, pinned.slice_mut(..64)?)?;
            cpu.copy(&pinned, &mut on_cpu)?;
            cpu.copy(&on_cpu, &mut pinned)?;
            gpu.copy(pinned.slice(..64)?, &mut on_gpu)?;
        }
        gpu.download(&on_gpu).map(|found| assert_eq!(found, [7; 64]))
    });
}

#[test]
fn memory_and_modules_may_be_dropped_during_a_pipeline_through_the_cpu() {
    on_each_pipeline(|gpu, cpu| {
        let bytes = sized(1 << 20, 8 << 20);
        let mut on_gpu: Buffer<u8> = gpu.zeros(bytes)?;
        let (mut first, mut second): (Buffer<u8>, Buffer<u8>) =
            (cpu.zeros(bytes)?, cpu.zeros(bytes)?);
        for round in 0..sized(8, 20) as u8 {
            let managed: Buffer<u8> = gpu.zeros_in(MemoryKind::Managed, 4096)?;
            let kernel = Mixer::new(&gpu.device())?;
            gpu.synchronize()?;
            for _ in 0..3 {
                gpu.fill(&mut on_gpu, round)?;
                gpu.copy(&on_gpu, &mut first)?;
                cpu.copy(&first, &mut second)?;
                gpu.copy(&second, &mut on_gpu)?;
            }
            drop((managed, kernel));
            assert_eq!(gpu.download(on_gpu.slice(bytes - 1..)?)?, [round]);
        }
        Ok(())
    });
}

#[test]
fn a_host_task_holds_up_nothing_but_its_own_stream() {
    on_each_vendor(|fake| {
        let device = open(&fake.device(0));
        let streams = [(); 12].map(|()| device.stream().unwrap());
        let mut counter: Buffer<u32> = streams[0].zeros(1).unwrap();
        let gate = shut(&streams[0]);
        // Far more than the driver's queue takes.
        (1..=1000).for_each(|count| streams[0].fill(&mut counter, count).unwrap());
        for other in &streams[1..] {
            drop(shut(other));
            let pinned = other.zeros_in::<u8, 1>(MemoryKind::Pinned, 3 << 20).unwrap();
            assert_eq!(other.download(pinned.slice(..2).unwrap()).unwrap(), [0, 0]);
            drop(pinned);
            device.trim().unwrap();
        }
        drop(Mixer::new(&device).unwrap());
        device.register(vec![0u8; 8]).unwrap().unregister().unwrap();
        drop(gate);
        assert_eq!(streams[1].download(&counter).unwrap(), [1000]);
    });
}

#[test]
fn a_shared_stream_that_is_always_held_does_not_keep_frees_out() {
    on_each_vendor(|fake| {
        let device = open(&fake.device(0));
        let (shared, registered) = (device.stream().unwrap(), device.register(vec![0u8]).unwrap());
        shared.native().unwrap();
        // Each is queued long before the last has ended.
        let hold = || shared.host_task(|| std::thread::sleep(Duration::from_millis(10))).unwrap();
        (0..4).for_each(|_| hold());
        let unpinning = std::thread::spawn(|| registered.unregister().unwrap());
        assert!(eventually(|| {
            hold();
            unpinning.is_finished()
        }));
    });
}

#[test]
fn an_event_may_be_waited_for_by_the_host_and_by_two_devices_behind_the_cpu() {
    for vendor in Vendor::ALL {
        Setup::new([vendor]).run(|| {
            let ids = ["host".into(), vendor.device(0), vendor.device(1)];
            let [cpu, first, second] = ids.map(|id| open(&id).stream().unwrap());
            first.native().unwrap();
            let gate = shut(&cpu);
            first.wait(&cpu.record().unwrap()).unwrap();
            let event = first.record().unwrap();
            second.wait(&event).unwrap();
            std::thread::scope(|scope| {
                scope.spawn(|| event.synchronize().unwrap());
                for _ in 0..1000 {
                    assert!(!event.is_done().unwrap());
                    std::thread::yield_now();
                }
                drop(gate);
            });
            second.synchronize().unwrap();
        });
    }
}

#[test]
fn a_loop_that_drops_streams_does_not_outrun_the_reaper() {
    on_each_vendor(|fake| {
        let device = open(&fake.device(0));
        let live_after_one_more = |_| {
            device.stream().unwrap();
            fake.live().streams
        };
        let most = (0..2000).map(live_after_one_more).max().unwrap();
        assert!(most < 300, "{most} streams were alive at once");
    });
}

#[test]
fn a_devices_first_strided_call_may_follow_a_hold_that_waits_for_the_caller() {
    on_each_vendor(|fake| {
        let new = |ordinal| open(&fake.device(ordinal)).stream().unwrap();
        let (held, earlier) = (new(0), new(1));
        held.native().unwrap();
        let gate = shut(&held);
        let streams = [held, earlier, new(2)];
        let grids = streams.each_ref().map(|stream| {
            stream.native().unwrap();
            let mut grid: Buffer<u32, 2> = stream.zeros([2, 2]).unwrap();
            stream.fill(grid.slice_mut((.., 1..)).unwrap(), 7).unwrap();
            grid
        });
        drop(gate);
        for (stream, grid) in streams.iter().zip(&grids) {
            assert_eq!(stream.download(grid).unwrap(), [0, 7, 0, 7]);
        }
    });
}

#[test]
fn a_kernel_that_polls_for_the_caller_delays_no_hold_or_first_strided_call() {
    const SOURCE: &str = "__global__ void poll(unsigned long long flag) {
      while (!*(volatile unsigned*)flag) {}
    }";
    for is_shared in [false, true] {
        on_each_vendor(|fake| {
            let device = open(&fake.device(0));
            let (polling, other) = (device.stream().unwrap(), device.stream().unwrap());
            let poll = device.compile(SOURCE).unwrap().kernel("poll").unwrap();
            let flag: Buffer<u32> = polling.zeros_in(MemoryKind::Coherent, 1).unwrap();
            let mut grid: Buffer<u32, 2> = other.zeros([2, 2]).unwrap();
            [&polling, &other].iter().for_each(|stream| stream.synchronize().unwrap());
            let flag = flag.read().unwrap().as_ptr().cast_mut();
            // SAFETY: the kernel reads only the flag, which outlives it.
            unsafe { polling.launch(&poll, Launch::new(1, 1), (flag.addr() as u64,)) }.unwrap();

            is_shared.then(|| other.native().unwrap());
            other.host_task(|| ()).unwrap();
            other.fill(grid.slice_mut((.., 1..)).unwrap(), 7).unwrap();
            assert_eq!(other.download(&grid).unwrap(), [0, 7, 0, 7]);
            // SAFETY: the buffer is alive, and no slice of it is.
            unsafe { flag.write_volatile(1) };
            polling.synchronize().unwrap();
        });
    }
}

#[test]
fn a_module_that_waits_for_a_hold_does_not_delay_its_devices_first_stream() {
    on_each_vendor(|fake| {
        let (held, other) = (open(&fake.device(0)).stream().unwrap(), open(&fake.device(1)));
        drop(Mixer::new(&held.device()).unwrap());
        held.native().unwrap();
        std::thread::scope(|scope| {
            let gate = shut(&held);
            scope.spawn(|| drop(Mixer::new(&other).unwrap()));
            // Nothing shows when the load has begun to wait.
            std::thread::sleep(Duration::from_millis(500));
            let first = scope.spawn(|| drop(other.stream().unwrap()));
            assert!(eventually(|| first.is_finished()));
            drop(gate);
        });
    });
}
