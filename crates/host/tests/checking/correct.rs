//! Whatever a correct kernel may touch is not reported.

use offhand_host::{Buffer, Launch, Untyped};

use crate::{Bench, is_plain};

const SOURCE: &str = r#"
extern "C" void *malloc(size_t) noexcept, free(void*) noexcept;
struct Big { int values[100]; };
struct Shape { __device__ virtual int corners() const { return 0; } };
struct Square : Shape { __device__ int corners() const override { return 4; } };
__constant__ int weights[3] = {1, 2, 3};
__device__ const int primes[4] = {2, 3, 5, 7};
__device__ const char* const words[2] = {"no", "yes"};
__device__ int calls;
extern __shared__ int everywhere[];

__attribute__((noinline)) __device__ int depth(int* above, int n) {
  int own[40] = {};
  own[n] = *above + 1;
  return n ? depth(own + n, n - 1) : own[0];
}
__attribute__((noinline)) __device__ int corners(const Shape& shape) { return shape.corners(); }

__global__ void everything(int* out, Big big, int one) {
  static int visits;
  __shared__ char raw[64 * 16];
  int local[64], t = threadIdx.x + 8 * threadIdx.y;
  for (int i = 0; i < 64; ++i) local[i] = i;
  Big copy = big;
  copy.values[t] += one;
  ((int4*)raw)[t] = make_int4(t, 0, 0, 0);
  everywhere[t] = t;
  __syncthreads();
  atomicAdd(&calls, 1), atomicAdd(&visits, 1);
  if (one == 2) printf("%s %d\n", words[one - 1], t);
  printf("%.0s", words[one]);
  int* block = (int*)malloc(8);
  block[one] = __shfl_xor_sync(~0u, t, 1);
  out[blockIdx.x * 64 + t] = ((int4*)raw)[63 - t].x + everywhere[63 - t] + local[t] + block[1] +
      copy.values[t] + weights[one] + primes[one] + words[one][2] + depth(local, 5) + corners(Square());
  free(block);
}

__global__ void across(const int* low, const int*, int4* out) { *out = *(const int4*)low; }
__global__ void rows(float4* image) { image[threadIdx.x * 16 + 2] = make_float4(1, 1, 1, 1); }
"#;

#[test]
fn locals_constants_variables_the_heap_printf_and_wide_loads_pass() {
    let bench = Bench::new(2, SOURCE, "everything across rows");
    let mut out: Buffer<i32> = bench.stream.zeros(3 * 64).unwrap();
    let launch = Launch::new(3, [8, 8]).shared_bytes(256);
    assert_eq!(bench.report("everything", launch, (&mut out, Untyped([10; 100]), 1)), None);
    let value = |t: i32| 2 * (63 - t) + t + (t ^ 1) + 11 + 2 + 3 + i32::from(b's') + 6 + 4;
    let expected: Vec<_> = (0..3 * 64).map(|index| value(index % 64)).collect();
    assert_eq!(bench.stream.download(&out).unwrap(), expected);

    // The padding of a whole pitched buffer is its own, and a row's last vector may run into it.
    let mut image: Buffer<f32, 2> = bench.stream.pitched([2, 10]).unwrap();
    assert_eq!(image.pitches()[0], 256);
    assert_eq!(bench.report("rows", Launch::new(1, 2), (Untyped(&mut image),)), None);

    let x = bench.stream.upload(&[1, 2, 3, 4]).unwrap();
    let halves = (x.slice(..2).unwrap(), x.slice(2..).unwrap(), Untyped(&mut out));
    // Only the warp form knows which argument a pointer was made from.
    assert_eq!(bench.report("across", Launch::new(1, 1), halves).is_none(), is_plain());
}
