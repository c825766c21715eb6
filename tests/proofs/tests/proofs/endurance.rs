//! Memory stays flat over a long run, and when a producer outruns its stream.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use offhand::{Buffer, Device, MemoryKind, Result, Simulation, Stream, View};
use offhand_fake::{Control, Setup};

use crate::work::Mixer;
use crate::{eventually, on_each_backend, shut, sized};

static HEAP_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

// SAFETY: it passes each call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_BYTES.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const OPERATIONS_PER_ROUND: usize = 12;
const CHECKPOINTS: usize = 20;

/// Runs the rounds, and returns what `measure` says at each checkpoint. The streams and buffers
/// last throughout, so that whatever piles up in their records is seen.
fn soak<M>([near, far]: &[Device; 2], rounds: usize, measure: impl Fn() -> M) -> Result<Vec<M>> {
    let (main, beside, mut remote) = (near.stream()?, near.stream()?, far.stream()?);
    let mixer = Mixer::new(near)?;
    let mut total: Buffer<u32, 2> = main.zeros([1, 1])?;
    let mut table: Buffer<u32, 2> = main.zeros([1, 1000])?;
    let mut copy: Buffer<u32, 2> = remote.zeros([1, 1])?;
    let mut pinned: Buffer<u32, 2> = main.zeros_in(MemoryKind::Pinned, [1, 1])?;
    let graph = main.capture(|main| main.copy(&total, &mut pinned))?;
    let (mut expected, mut measures) = (0, Vec::with_capacity(CHECKPOINTS));
    for round in 1..=rounds {
        let cell = [0..1, round % 1000..round % 1000 + 1];
        let mut temporary: Buffer<u32, 2> = beside.zeros([1, 1 + round % 300])?;
        beside.fill(&mut temporary, round as u32)?;
        main.copy(temporary.slice([0..1, 0..1])?, table.slice_mut(cell.clone())?)?;
        drop(temporary);
        mixer.mix(&main, table.slice(cell)?, total.view_mut())?;
        expected = Mixer::model(round as u32, expected);
        remote.copy(&total, &mut copy)?;
        drop(remote.upload(&[round])?);
        beside.wait(&remote.record()?)?;
        beside.host_task(|| ())?;
        // SAFETY: no slice is alive.
        unsafe { beside.replay(&graph)? };
        if round % 25 == 0 {
            remote = far.stream()?;
            assert_eq!(pinned.index_axis(0, 0)?.read()?, [expected]);
        }
        if round % (rounds / CHECKPOINTS) == 0 {
            assert_eq!(remote.download(&copy)?, [expected]);
            measures.push(measure());
        }
    }
    Ok(measures)
}

#[test]
fn memory_stays_flat_over_a_long_run() {
    on_each_backend(|devices, vendor| {
        let rounds = sized(24_000, 1_000_000).div_ceil(OPERATIONS_PER_ROUND * 500) * 500;
        let measure = || {
            let pools = devices.iter().map(Device::memory_stats);
            let live = vendor.map(|vendor| Control::of(vendor).live()).unwrap_or_default();
            let pooled: usize = pools
                .map(|stats| stats.live_bytes + stats.cached_bytes + stats.leaving_bytes)
                .sum();
            [
                HEAP_BYTES.load(Relaxed) as usize,
                pooled,
                live.streams + live.allocations,
                live.events,
            ]
        };
        let measures = soak(&devices, rounds, measure).unwrap();
        // The pools and queues take a while to reach their sizes, and vary with the streams' lag.
        // Each of the two lasting streams keeps up to 2048 finished events for reuse.
        let (early, late) = (&measures[..CHECKPOINTS / 4], &measures[CHECKPOINTS * 3 / 4..]);
        for (figure, slack) in [512 << 10, 4 << 20, 64, 2 * 2048 + 256].into_iter().enumerate() {
            let ceiling = early.iter().map(|measure| measure[figure]).max().unwrap();
            let floor = late.iter().map(|measure| measure[figure]).min().unwrap();
            assert!(floor <= ceiling + slack, "heap, pools, handles and events: {measures:?}");
        }
    });
}

#[test]
fn raw_views_of_ever_new_registered_ranges_leave_no_records_behind() {
    on_each_backend(|[device, _], _| {
        let stream = device.stream().unwrap();
        let mut elements: Vec<u32> = (0..4000).collect();
        let (mut oldest, mut heap_bytes) = (None, 0);
        for first in 0..3000 {
            // SAFETY: the elements outlive the test, and each is registered only once at a time.
            let (part, view) = unsafe {
                let part = std::slice::from_raw_parts_mut(elements.as_mut_ptr().add(first), 2);
                let part = device.register::<u32, &'static mut [u32]>(part).unwrap();
                let view = View::<u32>::from_raw(part.as_ptr(), 2).unwrap();
                (part, view)
            };
            // Its record stands for this range by now.
            assert_eq!(stream.download(*oldest.get_or_insert(view)).unwrap(), [0, 1]);
            assert_eq!(stream.download(view).unwrap(), [first as u32, first as u32 + 1]);
            part.unregister().unwrap();
            if first == 500 {
                heap_bytes = HEAP_BYTES.load(Relaxed);
            }
        }
        assert!(eventually(|| HEAP_BYTES.load(Relaxed) < heap_bytes + (256 << 10)));
    });
}

/// Whether a thread of this process is waiting, as opposed to running or ready to.
fn is_asleep(thread: libc::pid_t) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/self/task/{thread}/stat"));
    stat.is_ok_and(|stat| stat.rsplit_once(") ").unwrap().1.starts_with('S'))
}

/// Makes `count` calls of `produce` while the stream is shut, and opens it once the producer has
/// stopped. Returns how many calls it had finished by then.
fn lead(stream: &Stream, count: usize, mut produce: impl FnMut(usize) + Send) -> usize {
    let (gate, queued) = (shut(stream), AtomicUsize::new(0));
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        let producer = scope.spawn(|| {
            // SAFETY: the call has no precondition.
            sender.send(unsafe { libc::gettid() }).unwrap();
            for call in 1..=count {
                produce(call);
                queued.store(call, Relaxed);
            }
        });
        // Only the gate can keep it asleep for this many looks in a row.
        let thread = receiver.recv().unwrap();
        assert!(eventually(|| producer.is_finished() || (0..2000).all(|_| is_asleep(thread))));
        let ahead = queued.load(Relaxed);
        drop(gate);
        ahead
    })
}

#[test]
fn a_producer_that_outruns_its_stream_is_made_to_wait() {
    on_each_backend(|[device, _], vendor| {
        // The host's bound is 2^16 jobs, and a GPU's backlog holds 2^14.
        let (stream, fills) = (device.stream().unwrap(), vendor.map_or(80_000, |_| 20_000));
        let mut buffer: Buffer<u32> = stream.zeros(1).unwrap();
        let ahead = lead(&stream, fills, |call| stream.fill(&mut buffer, call as u32).unwrap());
        assert!((1000..fills).contains(&ahead), "{ahead} fills were queued");
        assert_eq!(stream.download(&buffer).unwrap(), [fills as u32]);
    });
}

#[test]
fn temporaries_do_not_pile_up_on_a_device_that_reuses_none() {
    Setup::new([]).run(|| {
        let stream = Simulation::new(1).build().unwrap()[0].stream().unwrap();
        let temporary = |_| {
            // SAFETY: nothing reads it.
            let mut buffer: Buffer<u8> = unsafe { stream.uninit(64 << 20) }.unwrap();
            stream.fill(buffer.slice_mut(..1).unwrap(), 1).unwrap();
        };
        let start = Instant::now();
        let ahead = lead(&stream, 20, temporary) as u64;
        // The bound gives way by 256 MiB for each second that the gate stays shut.
        assert!((5..=5 + 4 * start.elapsed().as_secs()).contains(&ahead), "{ahead} were queued");
    });
}
