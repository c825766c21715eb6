//! Poison, late streams, and the plain form's shuffled orders.

use std::sync::{LazyLock, mpsc};

use offhand_host::{Allocation, Buffer, Launch, MemoryKind};

use crate::{Bench, checked, is_for_plain_form};

const SOURCE: &str = r#"
__global__ void arrivals(int* next, int* order) {
  order[atomicAdd(next, 1)] = blockIdx.x * blockDim.x + threadIdx.x;
}
__global__ void stale(int* out) {
  __shared__ int fixed[2];
  extern __shared__ int sized[];
  int t = threadIdx.x;
  out[blockIdx.x * 2 + t] = fixed[t] & sized[t];
  __syncthreads();
  fixed[t] = sized[t] = 0;
}
__global__ void shift(int* out, int barrier) {
  __shared__ int tile[64];
  int t = threadIdx.x;
  tile[t] = t;
  if (barrier) __syncthreads();
  out[t] = tile[t ? t - 1 : 0];
}
"#;
const POISON: i32 = 0xfffb_ffa5_u32 as i32;
const NAMES: &str = "arrivals stale shift";

static BENCH: LazyLock<Bench> = LazyLock::new(|| Bench::new(3, SOURCE, NAMES));

#[test]
fn unwritten_memory_is_poisoned_also_after_a_buffer_of_its_size_was_dropped() {
    let stream = &BENCH.stream;
    for kind in MemoryKind::ALL {
        for len in [1, 1000, 1 << 20] {
            drop(stream.zeros_in::<f32, 1>(Allocation::new(kind), len).unwrap());
            stream.synchronize().unwrap();
            let fresh: Buffer<f32> = unsafe { stream.uninit_in(kind, len) }.unwrap();
            let ends = [0, len - 1].map(|at| stream.download(fresh.slice(at..=at).unwrap()));
            assert!(ends.into_iter().all(|end| end.unwrap()[0].is_nan()), "{kind:?} {len}");
        }
    }
}

#[test]
fn each_block_finds_shared_memory_poisoned() {
    if !is_for_plain_form() {
        return;
    }
    let mut out: Buffer<i32> = BENCH.stream.zeros(8).unwrap();
    assert_eq!(BENCH.report("stale", Launch::new(4, 2).shared_bytes(8), (&mut out,)), None);
    assert_eq!(BENCH.stream.download(&out).unwrap(), [POISON; 8]);
}

#[test]
fn a_missing_barrier_that_rising_order_would_hide_gives_a_wrong_result() {
    if !is_for_plain_form() {
        return;
    }
    let run = |barrier: i32| {
        let mut out: Buffer<i32> = BENCH.stream.zeros(64).unwrap();
        assert_eq!(BENCH.report("shift", Launch::new(1, 64), (&mut out, barrier)), None);
        BENCH.stream.download(&out).unwrap()
    };
    assert!(!run(1).contains(&POISON));
    assert!(run(0).contains(&POISON));
}

#[test]
fn the_seed_decides_the_order_of_blocks_and_threads() {
    if !is_for_plain_form() {
        return;
    }
    let orders = |seed| {
        let bench = Bench::new(seed, SOURCE, NAMES);
        [(); 2].map(|()| {
            let [mut next, mut order] = [1, 700].map(|n| bench.stream.zeros::<i32, 1>(n).unwrap());
            assert_eq!(
                bench.report("arrivals", Launch::new(10, 70), (&mut next, &mut order)),
                None
            );
            bench.stream.download(&order).unwrap()
        })
    };
    let [first, second] = orders(5);
    assert_eq!([first.clone(), second.clone()], orders(5));
    assert!(first != second && first != orders(6)[0]);
    assert!(!first.iter().map(|id| id / 70).is_sorted(), "blocks ran in order");
    assert!(!first[..70].is_sorted(), "threads ran in order");
    let mut all = first;
    all.sort_unstable();
    assert!(all.into_iter().eq(0..700));
}

#[test]
fn small_copies_and_fills_on_an_idle_stream_are_queued() {
    let stream = checked(4).stream().unwrap();
    let source = stream.upload(&[7]).unwrap();
    let mut target: Buffer<i32> = stream.zeros(1).unwrap();
    // An event prints the number of submissions before it.
    let queued = || stream.synchronize().map(|()| format!("{:?}", stream.record())).unwrap();
    let start = queued();
    stream.copy(&source, &mut target).unwrap();
    let after_copy = queued();
    stream.fill(&mut target, 1).unwrap();
    assert!(start != after_copy && after_copy != queued());

    let (sender, receiver) = mpsc::channel();
    stream.host_task(move || sender.send(std::thread::current().id()).unwrap()).unwrap();
    stream.synchronize().unwrap();
    assert_ne!(receiver.recv().unwrap(), std::thread::current().id());
}
