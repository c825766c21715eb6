//! Faulty accesses are reported, and the nearest correct one is not.

use std::sync::LazyLock;

use offhand_host::{Args, Buffer, Launch, Null, Untyped, pointer_info};

use crate::{Bench, assert_says, is_plain};

const SOURCE: &str = r#"
__global__ void get(const int* x, int* out, int at) { *out = x[at]; }
__global__ void put(int* x, int at) { x[at] = 1; }
__global__ void bytes(char* x, int at) { x[at] = 1; }
__global__ void unguarded(int* x) { x[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
__global__ void wide(const float* x, float4* out, int at) { *out = *(const float4*)(x + at); }
__global__ void skewed(float* x, int at) { *(double*)(x + at) = 1; }
__global__ void move(const int* x, int* y, int count) { __builtin_memcpy(y, x, 4 * count); }
__global__ void clear(int* x, int count) { __builtin_memset(x, 0, 4 * count); }
__global__ void count(int* x, int at) { atomicAdd(x + at, 1); }
__global__ void through(int* const* table, int at) { table[0][at] = 1; }
__global__ void tiles(int* out, int first, int second) {
  __shared__ int left[64], right[64];
  left[first] = 1;
  right[second] = 2;
  __syncthreads();
  *out = left[63 - threadIdx.x] + right[threadIdx.x];
}
__global__ void dynamic(int* out, int at) {
  extern __shared__ int all[];
  *out = all[at];
}
"#;

static BENCH: LazyLock<Bench> = LazyLock::new(|| {
    let names = "get put bytes unguarded wide skewed move clear count through tiles dynamic";
    Bench::new(1, SOURCE, names)
});

fn one() -> Launch {
    Launch::new(1, 1)
}

fn ints(len: usize) -> Buffer<i32> {
    BENCH.stream.zeros(len).unwrap()
}

#[test]
fn a_report_names_the_kernel_block_thread_buffer_and_offset() {
    let mut x = ints(95);
    let sequence = pointer_info(x.as_ptr()).unwrap().sequence;
    let (element, end) = match is_plain() {
        true => ("", " (seed 1)"),
        false => (" (x[95])", "\n --> kernel.cu:5\n5 | __global__ void unguarded(int* x) {"),
    };
    let expected = format!(
        "unguarded: block [2, 0, 0], thread [31, 0, 0] writes 4 bytes out of bounds, at offset 380 \
         of argument 0{element}, which spans 380 bytes; that is offset 380 of buffer #{sequence}, of \
         380 bytes{end}"
    );
    assert_says(BENCH.report("unguarded", Launch::new(3, 32), (&mut x,)), &expected);
}

#[test]
fn one_element_outside_a_buffer_is_caught_where_a_pool_would_put_another_argument() {
    let (x, mut out) = (ints(64), ints(64));
    assert_eq!(BENCH.report("get", one(), (&x, &mut out, 63)), None);
    for (at, place) in [(64, "offset 256 of argument 0"), (-1, "offset -4 of argument 0")] {
        let report = BENCH.report("get", one(), (&x, &mut ints(64), at));
        assert_says(report, &format!("reads 4 bytes out of bounds, at {place}"));
    }
    let mut odd: Buffer<i8> = BENCH.stream.zeros(3).unwrap();
    assert_says(
        BENCH.report("bytes", one(), (Untyped(&mut odd), 3)),
        "writes 1 byte out of bounds",
    );
}

#[test]
fn a_view_does_not_open_the_rest_of_its_buffer() {
    for (at, offset) in [(4, 24), (-1, 4)] {
        let mut x = ints(10);
        let report = BENCH.report("put", one(), (x.slice_mut(2..6).unwrap(), at));
        assert_says(report, &format!("which spans 16 bytes; that is offset {offset} of buffer"));
        let untouched = x.slice(offset / 4..=offset / 4).unwrap();
        assert_eq!(BENCH.stream.download(untouched).unwrap(), [0]);
    }
}

#[test]
fn a_box_does_not_open_the_bytes_between_its_rows() {
    for at in 0..40 {
        let mut grid: Buffer<i32, 3> = BENCH.stream.zeros([4, 4, 4]).unwrap();
        let report = BENCH.report("put", one(), (grid.slice_mut([1..3, 1..3, 1..3]).unwrap(), at));
        assert_eq!(report.is_none(), [0, 1, 4, 5, 16, 17, 20, 21].contains(&at), "{at}");
    }
}

#[test]
fn wide_loads_atomics_and_library_calls_are_checked() {
    let x: Buffer<f32> = BENCH.stream.zeros(11).unwrap();
    let out = || BENCH.stream.zeros::<f32, 1>(4).unwrap();
    assert_eq!(BENCH.report("wide", one(), (&x, Untyped(&mut out()), 4)), None);
    assert_says(BENCH.report("wide", one(), (&x, Untyped(&mut out()), 8)), "out of bounds");
    assert_eq!(BENCH.report("skewed", one(), (&mut out(), 2)), None);
    let report = BENCH.report("skewed", one(), (&mut out(), 1));
    assert_says(report.clone(), "must be aligned to 8 bytes, at offset 4 of argument 0");
    assert_says(report, "kernel.cu:7");
    for (report, action, argument) in [
        (BENCH.report("move", one(), (&ints(8), &mut ints(9), 9)), "] reads", "of argument 0"),
        (BENCH.report("move", one(), (&ints(9), &mut ints(8), 9)), "] writes", "of argument 1"),
        (BENCH.report("clear", one(), (&mut ints(8), 9)), "] writes", "of argument 0"),
    ] {
        [action, "out of bounds", argument].iter().for_each(|it| assert_says(report.clone(), it));
    }
    assert_says(BENCH.report("count", one(), (&mut ints(8), 8)), "4 bytes out of bounds");
}

#[test]
fn a_pointer_table_opens_only_what_is_declared() {
    let report = |declare: fn(&mut Args<'_>, &'static mut Buffer<i32>), at: i32| {
        let target = Box::leak(Box::new(ints(4)));
        let table = BENCH.stream.upload(&[target.as_ptr() as usize]).unwrap();
        let mut args = Args::new();
        declare(args.push(&table).push(at), target);
        BENCH.report("through", one(), args)
    };
    assert_eq!(report(|args, target| _ = args.writes(target), 3), None);
    assert_says(report(|args, target| _ = args.writes(target), 4), "offset 16 of a declared view");
    assert_says(report(|args, target| _ = args.reads(&*target), 3), "of read-only memory");
    assert_says(report(|_, _| (), 3), "neither passed nor declared");
}

#[test]
fn null_and_wild_pointers_are_reported_without_a_crash() {
    assert_says(BENCH.report("put", one(), (Null, 2)), "offset 8 of a null pointer");
    assert_says(BENCH.report("put", one(), (&mut ints(0), 0)), "an empty buffer");
    let table = BENCH.stream.upload(&[usize::MAX - 3]).unwrap();
    assert_says(BENCH.report("through", one(), (&table, 0)), "nothing that the launch may write");
}

#[test]
fn one_element_outside_a_shared_array_is_caught() {
    let tiles = |first, second| BENCH.report("tiles", one(), (&mut ints(1), first, second));
    assert_eq!(tiles(63, 0), None);
    assert_says(tiles(64, 0), "offset 256 of the shared variable left");
    assert_says(tiles(-1, 0), "offset -4 of the shared variable left");
    assert_says(tiles(0, 64), "offset 256 of the shared variable right");
    assert_says(tiles(0, -1), "offset -4 of the shared variable right");

    let dynamic = |at: i32| BENCH.report("dynamic", one().shared_bytes(40), (&mut ints(1), at));
    assert_eq!(dynamic(9), None);
    assert_says(dynamic(10), "offset 40 of dynamic shared memory");
    assert_says(dynamic(-1), "offset -4 of dynamic shared memory");
}

#[test]
fn one_element_outside_a_module_variable_is_caught() {
    let source = "__device__ int odd[4] = {1, 3, 5, 7}, even[4] = {0, 2, 4, 6};
        __global__ void move(int to, int from) { odd[to] = even[from]; }";
    // A failed launch spoils its module's variables, so each gets a module of its own.
    let report =
        |to: i32, from: i32| Bench::new(1, source, "move").report("move", one(), (to, from));
    assert_eq!(report(3, 3), None);
    assert_says(report(4, 0), "offset 16 of the variable odd");
    assert_says(report(0, 4), "offset 16 of the variable even");
}
