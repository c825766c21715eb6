//! The bounds on memory that `docs/memory.md` states.
#![expect(clippy::undocumented_unsafe_blocks, reason = "no uninitialised element is read")]

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use offhand::{Buffer, Device, KernelSpec, Launch, MemoryKind, Priority, Stream, ThreadBlock};
use offhand_fake::{Setup, on_each_vendor};

use crate::{eventually, on_each_backend, open, shut};

const MIB: usize = 1 << 20;
const BATCH_BYTES: usize = 8 * MIB;

fn held(device: &Device) -> usize {
    let stats = device.memory_stats();
    stats.live_bytes + stats.cached_bytes + stats.leaving_bytes + stats.registered_bytes
}

/// The most that `measure` gives while `produce` runs `rounds` times, with the consumer held shut
/// until some time after it has reached `expected`.
fn peak(
    consumer: &Stream,
    (rounds, expected): (usize, usize),
    measure: impl Fn(usize) -> usize,
    mut produce: impl FnMut(usize),
) -> usize {
    let (gate, most) = (shut(consumer), &AtomicUsize::new(0));
    std::thread::scope(|scope| {
        scope.spawn(move || {
            assert!(eventually(|| most.load(Ordering::Relaxed) >= expected));
            // Time for a producer that has no brake to run on. One that has passes however long it is.
            std::thread::sleep(Duration::from_millis(30));
            drop(gate);
        });
        for round in 0..rounds {
            produce(round);
            most.fetch_max(measure(round), Ordering::Relaxed);
        }
    });
    consumer.synchronize().unwrap();
    most.load(Ordering::Relaxed)
}

/// Makes a batch on one stream, reads it on another, and drops it.
fn hand_over(producer: &Stream, consumer: &Stream, kind: MemoryKind, sink: &mut Buffer<u8>) {
    let mut batch = unsafe { producer.uninit_in::<u8, 1>(kind, BATCH_BYTES) }.unwrap();
    producer.fill(batch.slice_mut(..1).unwrap(), 1).unwrap();
    consumer.copy(batch.slice(..1).unwrap(), sink).unwrap();
}

#[test]
fn a_producer_that_outruns_its_consumer_holds_a_bounded_backlog() {
    on_each_backend(|[device, other], _| {
        let steady = [(); 3].map(|()| device.stream().unwrap());
        let (one, in_turn) = (|_| steady[0].clone(), |round: usize| steady[round % 3].clone());
        let new = |_| device.stream().unwrap();
        let mixes: [(&dyn Fn(usize) -> Stream, _, _); 4] = [
            (&one, &device, MemoryKind::Device),
            (&in_turn, &other, MemoryKind::Device),
            (&new, &device, MemoryKind::Device),
            (&one, &device, MemoryKind::Exportable),
        ];
        for (index, (producer, consuming, kind)) in mixes.into_iter().enumerate() {
            let consumer = consuming.stream().unwrap();
            let mut sink = consumer.zeros(1).unwrap();
            let produce = |round| hand_over(&producer(round), &consumer, kind, &mut sink);
            let most = peak(&consumer, (80, 200 * MIB), |_| held(&device), produce);
            // Beside the backlog: two batches for each stream, and the segment that is being filled.
            assert!(most <= (256 + 32) * MIB + 6 * BATCH_BYTES, "mix {index}: {most} bytes");
            device.trim().unwrap();
        }
    });
}

#[test]
fn streams_that_are_dropped_with_staged_uploads_hold_a_bounded_backlog() {
    Setup::new([]).run(|| {
        let (device, batch) = (open("host"), vec![1u8; MIB]);
        let first = device.stream().unwrap();
        let mut sink = first.zeros::<u8, 1>(MIB).unwrap();
        let upload = |_| {
            let stream = device.stream().unwrap();
            stream.wait(&first.record().unwrap()).unwrap();
            (0..16).for_each(|_| stream.copy(&batch, &mut sink).unwrap());
        };
        let most = peak(&first, (32, 256 * MIB), |_| held(&device), upload);
        assert!(most <= (256 + 96) * MIB, "{most} bytes");
    });
}

#[test]
fn another_streams_backlog_delays_no_allocation() {
    on_each_backend(|[device, _], _| {
        let [stuck, free] = [(); 2].map(|()| device.stream().unwrap());
        let mut large = unsafe { stuck.uninit::<u8, 1>(300 * MIB) }.unwrap();
        let _gate = shut(&stuck);
        stuck.fill(large.slice_mut(..1).unwrap(), 1).unwrap();
        drop(large);
        let kept = [100, 5 * MIB, 300 * MIB].map(|bytes| unsafe { free.uninit::<u8, 1>(bytes) });
        assert!(kept.iter().all(Result::is_ok) && held(&device) > 600 * MIB);
    });
}

#[test]
fn an_allocation_only_asks_about_other_streams() {
    on_each_vendor(|fake| {
        let device = open(&fake.device(0));
        let [busy, other] = [(); 2].map(|()| device.stream().unwrap());
        drop(busy.zeros::<u8, 1>(BATCH_BYTES).unwrap());
        let calls =
            fake.calls_during(|| drop(unsafe { other.uninit::<u8, 1>(BATCH_BYTES) }.unwrap()));
        let made = |part| calls.keys().any(|name| name.contains(part));
        assert!(made("StreamQuery") && !made("EventRecord") && !made("Synchronize"), "{calls:?}");
    });
}

#[test]
fn one_large_buffer_that_is_dropped_in_use_delays_no_small_one() {
    on_each_backend(|[device, _], _| {
        let [producer, consumer] = [(); 2].map(|()| device.stream().unwrap());
        let mut large = unsafe { producer.uninit::<u8, 1>(300 * MIB) }.unwrap();
        let _gate = shut(&consumer);
        consumer.fill(large.slice_mut(..1).unwrap(), 1).unwrap();
        drop(large);
        assert_eq!(producer.download(&producer.upload(&[7u8]).unwrap()).unwrap(), [7]);
        drop(producer);
        unsafe { device.stream().unwrap().uninit::<u8, 1>(5 * MIB) }.unwrap();
    });
}

#[test]
fn one_large_owner_that_is_dropped_in_use_delays_no_small_one() {
    Setup::new([]).run(|| {
        let device = open("host");
        let (stream, mut large) = (device.stream().unwrap(), device.register(vec![0u8; 300 * MIB]));
        let _gate = shut(&stream);
        stream.fill(large.as_mut().unwrap().slice_mut(..1).unwrap(), 1).unwrap();
        drop(large);
        device.register(vec![0u8; 8]).unwrap();
    });
}

#[test]
fn registered_memory_that_is_dropped_in_use_is_counted_and_bounded() {
    Setup::new([]).run(|| {
        let device = open("host");
        let stream = device.stream().unwrap();
        let mut sink = stream.zeros::<u8, 1>(1).unwrap();
        let copied = std::sync::Arc::new(AtomicUsize::new(0));
        let in_use = |round| (round + 1 - copied.load(Ordering::Relaxed)) * BATCH_BYTES;
        let most = peak(&stream, (80, 256 * MIB), in_use, |round| {
            let (batch, copied) =
                (device.register(vec![0u8; BATCH_BYTES]).unwrap(), copied.clone());
            stream.host_task(move || _ = copied.fetch_add(1, Ordering::Relaxed)).unwrap();
            stream.copy(batch.slice(..1).unwrap(), &mut sink).unwrap();
            drop(batch);
            assert!(round > 10 || device.memory_stats().leaving_bytes == (round + 1) * BATCH_BYTES);
        });
        assert!(most <= 256 * MIB + BATCH_BYTES, "{most} bytes");
        assert!(eventually(|| device.memory_stats().leaving_bytes == 0));
    });
}

#[test]
fn a_producer_may_pass_its_bounds_behind_its_own_gate() {
    on_each_backend(|[device, _], vendor| {
        let [producer, consumer] = [(); 2].map(|()| device.stream().unwrap());
        let (mut sink, mut staged) = (consumer.zeros(1).unwrap(), consumer.zeros(MIB).unwrap());
        let (gate, slice) = (shut(&consumer), vec![3u8; MIB]);
        for _ in 0..40 {
            hand_over(&producer, &consumer, MemoryKind::Device, &mut sink);
            let batch = device.register(vec![0u8; BATCH_BYTES]).unwrap();
            consumer.copy(batch.slice(..1).unwrap(), &mut sink).unwrap();
        }
        (0..if vendor.is_none() { 80 } else { 1 })
            .for_each(|_| consumer.copy(&slice, &mut staged).unwrap());
        drop(gate);
        assert_eq!(consumer.download(&staged).unwrap(), slice);
    });
}

#[test]
fn a_producer_may_pass_its_bound_while_its_own_gate_keeps_frees_out() {
    on_each_vendor(|fake| {
        let device = open(&fake.device(0));
        let [shared, producer] = [(); 2].map(|()| device.stream().unwrap());
        shared.native().unwrap();
        let _gate = shut(&shared);
        for _ in 0..100 {
            unsafe { producer.uninit_in::<u8, 1>(MemoryKind::Exportable, BATCH_BYTES) }.unwrap();
        }
        assert_eq!(device.memory_stats().leaving_bytes, 100 * BATCH_BYTES);
    });
}

#[test]
fn registered_memory_is_bounded_when_giving_it_back_is_the_slow_part() {
    static ALIVE: AtomicUsize = AtomicUsize::new(0);
    struct Slow(Vec<u8>);
    impl AsMut<[u8]> for Slow {
        fn as_mut(&mut self) -> &mut [u8] {
            &mut self.0
        }
    }
    impl Drop for Slow {
        fn drop(&mut self) {
            std::thread::sleep(Duration::from_millis(5));
            ALIVE.fetch_sub(BATCH_BYTES, Ordering::Relaxed);
        }
    }
    Setup::new([]).run(|| {
        for _ in 0..100 {
            drop(open("host").register(Slow(vec![0; BATCH_BYTES])).unwrap());
            let alive = ALIVE.fetch_add(BATCH_BYTES, Ordering::Relaxed) as isize;
            assert!(alive <= (256 * MIB) as isize, "{alive} bytes");
        }
    });
}

#[test]
fn the_memory_that_kernels_run_in_is_counted() {
    Setup::new([]).run(|| {
        let device = open("host");
        let stream = device.stream().unwrap();
        assert_eq!(device.memory_stats().workspace_bytes, 0);
        let source = "__global__ void k() { extern __shared__ volatile char s[]; s[99999] = 1; }";
        let kernel = device.compile(source).unwrap().kernel("k").unwrap();
        unsafe { stream.launch(&kernel, Launch::new(1, 1).shared_bytes(100_000), ()) }.unwrap();
        stream.synchronize().unwrap();
        assert!(device.memory_stats().workspace_bytes >= 100_000);
    });
}

#[test]
fn large_arguments_fill_a_queue_sooner() {
    static RUN: AtomicUsize = AtomicUsize::new(0);
    Setup::new([]).run(|| {
        let device = open("host");
        let count = |_: ThreadBlock, _: [u64; 512]| _ = RUN.fetch_add(1, Ordering::Relaxed);
        let kernel = unsafe { device.load_kernel(&KernelSpec::new("count").host(count)) }.unwrap();
        let stream = device.stream().unwrap();
        let queued = |round| (round + 1 - RUN.load(Ordering::Relaxed)) * 4096;
        let launch =
            |_| unsafe { stream.launch(&kernel, Launch::new(1, 1), ([0u64; 512],)) }.unwrap();
        assert!(peak(&stream, (20_000, 64 * MIB), queued, launch) <= 64 * MIB + 4096);
    });
}

#[test]
fn a_buffer_that_keeps_growing_leaves_little_behind() {
    on_each_backend(|[device, _], _| {
        let stream = device.stream().unwrap();
        let (mut buffer, mut small) = (stream.zeros::<u8, 1>(MIB).unwrap(), Vec::new());
        while buffer.len() < 400 * MIB {
            let larger = unsafe { stream.uninit(buffer.len() / 10 * 11) }.unwrap();
            let (live, cached) = (buffer.len() + larger.len(), device.memory_stats().cached_bytes);
            assert!(cached <= live / 4 + 96 * MIB, "{cached} bytes cached beside {live}");
            buffer = larger;
            small.push(stream.zeros::<u8, 1>(100 << 10).unwrap());
        }
    });
}

#[test]
fn a_small_buffer_keeps_no_large_segment_unless_nothing_else_is_left() {
    on_each_vendor(|fake| {
        let stream = open(&fake.device(0)).stream().unwrap();
        fake.set_memory(0, 1024 * MIB);
        let new = |bytes| unsafe { stream.uninit::<u8, 1>(bytes) }.unwrap();
        drop(new(240 * MIB));
        let small = new(100 << 10);
        drop((new(990 * MIB), small));

        stream.device().trim().unwrap();
        drop(new(1024 * MIB));
        let _filling = [new(512 * MIB), new(MIB)];
    });
}

#[test]
fn an_exportable_buffer_has_the_drivers_block_to_itself() {
    on_each_vendor(|fake| {
        let stream = open(&fake.device(0)).stream().unwrap();
        let buffer = stream.zeros_in::<u8, 1>(MemoryKind::Exportable, 100).unwrap();
        assert_eq!(offhand::pointer_info(buffer.as_ptr()).unwrap().backing.len(), 2 * MIB);
    });
}

#[test]
fn shared_threads_do_not_inherit_a_streams_low_priority() {
    Setup::new([]).run(|| {
        let low = open("host").stream_with_priority(Priority::Low).unwrap();
        let _large = low.zeros::<u8, 1>(8 * MIB).unwrap();
        let registered = low.device().register(vec![0u8; 8]).unwrap();
        low.host_task(move || drop(registered)).unwrap();
        assert!(eventually(|| low.is_idle().unwrap()));
        let niceness = |task: std::fs::DirEntry| {
            let id = task.file_name().to_str().unwrap().parse().unwrap();
            unsafe { libc::getpriority(libc::PRIO_PROCESS, id) }
        };
        let own = unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) };
        let tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten().map(niceness);
        assert_eq!(tasks.filter(|&it| it != own).count(), usize::from(own < 19), "only its worker");
    });
}
