//! Capture and replay.
#![allow(unsafe_code)]

use offhand::ErrorKind::{
    InvalidArgument, NotCapturable, ShapeMismatch, TaskFailed, TaskPanicked, Unsupported,
};
use offhand::interop::NativeTask;
use offhand::{
    Args, BackendKind, Buffer, Device, Graph, Kernel, Launch, MemoryKind, Result, Stream, View,
};

use crate::harness::{Gate, others, queue_panic, refused};

const SOURCE: &str = "__global__ void add(const int* a, const int* b, int* sum, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) sum[i] = a[i] + b[i];
}";

struct Adder(Kernel);

impl Adder {
    fn new(device: &Device) -> Result<Self> {
        device.compile(SOURCE)?.kernel("add").map(Self)
    }

    fn add(&self, stream: &Stream, a: &Buffer<i32>, b: &Buffer<i32>) -> Result<Buffer<i32>> {
        let n = a.len() as i32;
        // SAFETY: the kernel reads n elements of each operand, and writes all of the sum.
        unsafe {
            let mut sum = stream.uninit(a.len())?;
            stream.launch(&self.0, Launch::over(a.len()), (a, b, &mut sum, n)).map(|()| sum)
        }
    }
}

fn replay(stream: &Stream, graph: &Graph) -> Result<()> {
    // SAFETY: no case keeps a slice or a lease across a replay.
    unsafe { stream.replay(graph) }
}

cases! {
    fn work_runs_at_each_replay_and_not_in_the_capture(device) {
        let (stream, adder) = (device.stream()?, Adder::new(device)?);
        let (mut total, mut step) = (stream.upload(&[1, 2, 3])?, stream.upload(&[0; 3])?);
        let graph = stream.capture(|s| {
            s.fill(step.slice_mut(1..)?, 10)?;
            s.copy(&adder.add(s, &total, &step)?, &mut total)
        })?;
        assert_eq!(stream.download(&total)?, [1, 2, 3]);
        replay(&stream, &graph)?;
        replay(&device.stream()?, &graph)?;
        assert_eq!(stream.download(&total)?, [1, 22, 23]);
    }

    fn slices_are_snapshots_and_pinned_sources_are_read_again(device) {
        let stream = device.stream()?;
        let mut pinned: Buffer<i32> = stream.zeros_in(MemoryKind::Pinned, 2)?;
        let mut back: Buffer<i32> = stream.zeros_in(MemoryKind::Pinned, 6)?;
        let (mut plain, mut out) = (vec![1, 2], stream.zeros::<i32, 1>(4)?);
        let graph = stream.capture(|s| {
            s.copy(&plain, out.slice_mut(..2)?)?;
            // These must not take over the snapshot's memory.
            s.fill(&mut s.zeros_in::<i32, 1>(MemoryKind::Pinned, 2)?, -1)?;
            s.copy(&pinned, out.slice_mut(2..)?)?;
            s.copy(&out, back.slice_mut(..4)?)?;
            s.copy(&pinned, back.slice_mut(4..)?)
        })?;
        for round in 5..8 {
            plain.fill(0);
            pinned.write()?.fill(round);
            replay(&stream, &graph)?;
            assert_eq!(back.read()?, [1, 2, round, round, round, round]);
        }
    }

    fn boxes_and_scattered_pieces_are_recorded(device) {
        let stream = device.stream()?;
        let data: Vec<u16> = (0..4000).collect();
        let mut pinned: Buffer<u16, 2> = stream.zeros_in(MemoryKind::Pinned, [2000, 3])?;
        let mut grid: Buffer<u16, 2> = stream.pitched([2000, 4])?;
        let mut pages = stream.upload(&[1, 2, 3, 4])?;
        let graph = stream.capture(|s| {
            s.fill(&mut grid, 9)?;
            s.copy(View::from_slice(&data, [2000, 2])?, grid.slice_mut((.., 1..3))?)?;
            s.copy(grid.slice((..2, ..3))?, pinned.slice_mut((..2, ..))?)?;
            s.copy(grid.slice((2.., 1..3))?, pinned.slice_mut((2.., 1..))?)?;
            let [a, b, c, d] = pages.slices_mut([0..1, 1..2, 2..3, 3..4])?;
            s.copy_many([(a, d), (b, c)])
        })?;
        assert_eq!(stream.download(&pinned)?, [0; 6000]);
        replay(&stream, &graph)?;
        let row = |row: u16| [if row < 2 { 9 } else { 0 }, 2 * row, 2 * row + 1];
        assert_eq!(stream.download(&pinned)?, (0..2000).flat_map(row).collect::<Vec<_>>());
        assert_eq!(stream.download(&pages)?, [1, 2, 2, 1]);
    }

    fn other_streams_join_by_event_or_by_data(device) {
        let (main, left, right) = (device.stream()?, device.stream()?, device.stream()?);
        let adder = Adder::new(device)?;
        let (mut x, mut out, mut aside) = (main.upload(&[0])?, main.upload(&[0])?, main.upload(&[0])?);
        let graph = main.capture(|main| {
            let double = adder.add(main, &x, &x)?;
            left.wait(&main.record()?)?;
            let triple = adder.add(&left, &double, &x)?;
            let quadruple = adder.add(&right, &double, &double)?;
            main.copy(&adder.add(main, &triple, &quadruple)?, &mut out)?;
            right.copy(&triple, &mut aside)
        })?;
        for value in [1, 5] {
            left.fill(&mut x, value)?;
            replay(&main, &graph)?;
            assert_eq!([right.download(&out)?, left.download(&aside)?], [[7 * value], [3 * value]]);
        }
    }

    fn side_streams_may_wait_for_each_other_in_a_circle(device) {
        let (main, sides) = (device.stream()?, [device.stream()?, device.stream()?, device.stream()?]);
        let mut cells = main.upload(&[7, 0, 0, 0, 0, 0, 0])?;
        let mut pass_on = |at: usize| sides[at % 3].copy_within(&mut cells, at..at + 1, at + 1..at + 2);
        let graph = main.capture(|_| (0..6).try_for_each(&mut pass_on))?;
        replay(&main, &graph)?;
        assert_eq!(main.download(&cells)?, [7; 7]);
    }

    fn a_graph_keeps_its_buffers_and_kernels_alive(device) {
        let stream = device.stream()?;
        let live_bytes = device.memory_stats().live_bytes;
        let (adder, x) = (Adder::new(device)?, stream.upload(&[4; 100])?);
        let mut out = stream.zeros::<i32, 1>(100)?;
        let graph = stream.capture(|s| s.copy(&adder.add(s, &x, &x)?, &mut out))?;
        drop((adder, x));
        device.trim()?;
        let gate = Gate::shut(&stream)?;
        replay(&stream, &graph)?;
        drop(graph);
        // Had any memory gone back too soon, these would be in it.
        let other = device.stream()?;
        let bystanders = [(); 4].map(|()| other.upload(&[-1; 100]).unwrap());
        other.synchronize()?;
        drop(gate);
        assert_eq!(stream.download(&out)?, [8; 100]);
        bystanders.iter().for_each(|it| assert_eq!(other.download(it).unwrap(), [-1; 100]));
        drop((bystanders, out));
        assert_eq!(device.memory_stats().live_bytes, live_bytes);
    }

    fn temporaries_do_not_add_up(device) {
        const LEN: usize = 64 << 10;
        let (stream, adder) = (device.stream()?, Adder::new(device)?);
        let (one, mut kept) = (stream.upload(&vec![1; LEN])?, None);
        let live_bytes = device.memory_stats().live_bytes;
        let graph = stream.capture(|s| {
            let mut sum = s.zeros(LEN)?;
            for layer in 0..20 {
                drop(s.zeros::<i32, 1>(LEN - 1000 * layer)?);
                sum = adder.add(s, &sum, &one)?;
            }
            kept = Some(sum);
            Ok(())
        })?;
        assert!(device.memory_stats().live_bytes - live_bytes <= 3 * 4 * LEN);
        let kept = kept.expect("the capture ran");
        assert!(refused(stream.download(&kept), InvalidArgument).contains("until its graph is replayed"));
        for _ in 0..2 {
            replay(&stream, &graph)?;
            assert_eq!(stream.download(&kept)?, vec![20; LEN]);
        }
    }

    fn a_replay_is_ordered_against_other_streams(device) {
        let (writer, runner, later) = (device.stream()?, device.stream()?, device.stream()?);
        let (mut x, mut y) = (writer.upload(&[0])?, writer.upload(&[0])?);
        let graph = runner.capture(|s| s.copy(&x, &mut y))?;
        let gate = Gate::shut(&writer)?;
        writer.fill(&mut x, 1)?;
        replay(&runner, &graph)?;
        later.fill(&mut x, 2)?;
        assert!(!runner.is_idle()? && !later.is_idle()?);
        drop(gate);
        assert_eq!([later.download(&y)?, later.download(&x)?], [[1], [2]]);
    }

    fn a_replay_follows_the_outside_events_that_the_capture_waited_for(device) {
        let (outside, stream) = (device.stream()?, device.stream()?);
        let mut x = stream.upload(&[0])?;
        let gate = Gate::shut(&outside)?;
        queue_panic(&outside)?;
        let event = outside.record()?;
        let graph = stream.capture(|s| s.wait(&event).and_then(|()| s.fill(&mut x, 1)))?;
        replay(&stream, &graph)?;
        assert!(!stream.is_idle()?);
        drop(gate);
        refused(stream.synchronize(), TaskPanicked);
    }

    fn what_cannot_be_captured_is_refused_and_the_capture_goes_on(device) {
        let stream = device.stream()?;
        let mut x: Buffer<u8> = stream.zeros_in(MemoryKind::Pinned, 2 << 20)?;
        let (empty, mut event) = (stream.capture(|_| Ok(()))?, None);
        let graph = stream.capture(|s| {
            s.fill(&mut x, 1)?;
            let mut plain = vec![0; x.len()];
            refused(s.synchronize(), NotCapturable);
            refused(s.is_idle(), NotCapturable);
            refused(s.download(&x), NotCapturable);
            refused(s.copy(x.slice(..1)?, &mut plain[..1]), NotCapturable);
            refused(s.copy_many([(x.slice(..1)?, &mut plain[..1])]), NotCapturable);
            assert!(refused(s.copy(&plain, &mut x), NotCapturable).contains("1 MiB"));
            let (small, large) = x.split_at_mut(1)?;
            refused(s.copy_many([(&plain[..1], small), (&plain[1..], large)]), NotCapturable);
            refused(device.copy(&plain, &mut x), NotCapturable);
            refused(x.read(), NotCapturable);
            refused(s.host_task(|| ()), NotCapturable);
            refused(s.record_timed(), NotCapturable);
            refused(s.capture(|_| Ok(())), NotCapturable);
            refused(replay(s, &empty), NotCapturable);
            refused(event.insert(s.record()?).synchronize(), NotCapturable);
            s.fill(x.slice_mut(..1)?, 2)
        })?;
        let event = event.expect("the capture ran");
        refused(event.is_done(), NotCapturable);
        refused(stream.wait(&event), NotCapturable);
        refused(stream.capture(|s| s.wait(&event)), NotCapturable);
        replay(&stream, &empty)?;
        replay(&stream, &graph)?;
        assert_eq!(x.read()?[..3], [2, 1, 1]);
    }

    fn work_on_another_device_is_refused(device) {
        let stream = device.stream()?;
        for other in others(device)? {
            let far = other.stream()?;
            let graph = stream.capture(|_| {
                assert!(refused(far.zeros::<u8, 1>(1), NotCapturable).contains(&other.id().to_string()));
                Ok(())
            })?;
            refused(replay(&far, &graph), InvalidArgument);
        }
    }

    fn a_capture_that_fails_or_panics_leaves_everything_usable(device) {
        let (stream, side) = (device.stream()?, device.stream()?);
        let mut x = stream.upload(&[1, 2])?;
        let live_bytes = device.memory_stats().live_bytes;
        refused(stream.capture(|s| side.copy(&s.upload(&[3, 4])?, &mut x).and(s.copy(&[5], &mut x))), ShapeMismatch);
        let panics = || stream.capture(|s| {
            s.fill(&mut x, 6)?;
            std::panic::resume_unwind(Box::new("on purpose"))
        });
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(panics)).is_err());
        assert_eq!(device.memory_stats().live_bytes, live_bytes);
        assert_eq!(side.download(&x)?, [1, 2]);
        drop(x);
        assert_eq!(stream.download(&stream.upload(&[7, 8])?)?, [7, 8]);
    }

    fn a_native_tasks_host_work_runs_at_each_replay_and_can_fail_it(device) {
        let stream = device.stream()?;
        let mut x = stream.upload(&[0])?;
        let count_to_two = |task: &NativeTask<'_>| {
            // SAFETY: the task declares this element.
            let count = unsafe { &mut *task.mut_ptr::<i32>(0)? };
            *count += 1;
            if *count > 2 { Err("too many".into()) } else { Ok(()) }
        };
        // SAFETY: as above.
        let mut queue = |s: &Stream| unsafe {
            s.native_task(Args::new().writes(&mut x), |task| task.on_host(count_to_two))
        };
        if device.id().backend != BackendKind::Host {
            refused(queue(&stream), Unsupported);
            return Ok(());
        }
        queue(&stream)?;
        let graph = stream.capture(queue)?;
        // SAFETY: the task is refused its pointer.
        refused(stream.capture(|s| unsafe { s.native_task(Args::new().writes(&mut x), count_to_two) }), NotCapturable);
        replay(&stream, &graph)?;
        assert_eq!(stream.download(&x)?, [2]);
        replay(&stream, &graph)?;
        assert!(refused(stream.download(&x), TaskFailed).contains("too many"));
    }

    fn other_threads_are_refused_the_captured_streams_and_no_others(device) {
        let stream = device.stream()?;
        let (side, other) = (device.stream()?, device.stream()?);
        let (mut x, mut y) = (stream.upload(&[1])?, stream.upload(&[1])?);
        let graph = stream.capture(|s| {
            side.fill(&mut x, 2)?;
            let elsewhere = || {
                for captured in [s, &side] {
                    refused(captured.fill(&mut y, 3), NotCapturable);
                    captured.synchronize().and(captured.is_idle())?;
                }
                other.download(&x)
            };
            assert_eq!(std::thread::scope(|scope| scope.spawn(elsewhere).join().unwrap())?, [1]);
            Ok(())
        })?;
        assert_eq!(side.download(&y)?, [1]);
        replay(&stream, &graph)?;
        assert_eq!(stream.download(&x)?, [2]);
    }
}
