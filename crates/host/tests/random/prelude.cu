// What every random kernel may use. `in` has 16 KiB, with no memory on either side.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;

#define PARAMETERS const u32* in, u8* out, u32 n, u32 m
#define ARGUMENTS in, out, n, m

struct State {
  u32 x;
  u16 h;
  u8 b;
  u64 q;
  __device__ void stir(const u32& by) { x = x * 3 + by, h += (u16)x, q += (u64)by << 20; }
  __device__ u32 sum() const { return x + h * 5u + b * 7u + (u32)(q >> 32) + (u32)q * 9; }
};

// t counts the B threads of a block, and g the T of the grid. ty and gy count rows.
#define VARIABLES(seed)                                                                              \
  const u32 tx = threadIdx.x, ty = threadIdx.z * blockDim.y + threadIdx.y, H = blockDim.y * blockDim.z; \
  const u32 gx = blockIdx.x * blockDim.x + tx, gy = blockIdx.y * H + ty, W = gridDim.x * blockDim.x;    \
  const u32 B = blockDim.x * H, t = ty * blockDim.x + tx, lane = t % 32;                             \
  const u32 T = gridDim.x * gridDim.y * B, g = (blockIdx.y * gridDim.x + blockIdx.x) * B + t;        \
  const u32 u1 = in[m % 4096] % 97, u2 = in[blockIdx.x + 1] % 8 * 32;                                 \
  u32 a0 = seed, a1 = 1, a2 = t, a3 = 0, u = in[blockIdx.x] % 200;                                   \
  bool p = false;                                                                                    \
  State s = {0, 1, 2, 3}
#define RESULT (a0 + 3 * a1 + 5 * a2 + 7 * a3 + 11 * u + 13 * p + s.sum())

// The output is regions of 100,000 bytes: each thread's result, the totals, and one for each store.
#define REGION(T, number) ((T*)(out + 100000 * (number)))

// Any thread may read the cells, except between two barriers where each writes its own.
__shared__ __align__(16) u32 cells[8192];
__shared__ __align__(16) u32 block_totals[1024];
__shared__ u32 of_lane[1024];

template <class T> __device__ u32 digest(T x) { return (u32)x + (u32)((i64)x >> 32); }
template <class T> __device__ T make(u32 x) { return (T)(x * 0x100000003ull); }
#define PAIR(T, E)                                                      \
  template <> __device__ u32 digest(T x) { return x.x + 3u * x.y; }     \
  template <> __device__ T make(u32 x) { return {(E)x, (E)(x >> 3)}; }
#define QUAD(T, E)                                                                              \
  template <> __device__ u32 digest(T x) { return x.x + 3u * x.y + 5u * x.z + 7u * x.w; }       \
  template <> __device__ T make(u32 x) { return {(E)x, (E)(x >> 3), (E)(x + 1), (E)~x}; }
PAIR(uchar2, u8) PAIR(ushort2, u16) PAIR(uint2, u32) PAIR(ulonglong2, u64)
QUAD(uchar4, u8) QUAD(ushort4, u16) QUAD(uint4, u32)

template <class T> __device__ T least(T a, T b) { return a < b ? a : b; }
template <class T> __device__ T most(T a, T b) { return a > b ? a : b; }
template <class T, class I> __device__ u32 read_within(const T* array, I index, I from, I to) {
  return index >= from && index < to ? digest(array[index]) : 77;
}

// Each of these adds to a total. The plain form cannot do it this way, so it uses one atomic.
__device__ void add_by_leader(u32* total, u32 lane) {
#ifdef __OFFHAND_PLAIN__
  atomicAdd(total, 1);
#else
  u32 active = __activemask();
  u32 count = __shfl_sync(active, __popc(active), __ffs(active) - 1);
  if (lane == 31 - __clz(active)) atomicAdd(total, count);
#endif
}

__device__ void add_by_swaps(u32* total, u32 value) {
#ifdef __OFFHAND_PLAIN__
  atomicAdd(total, value);
#else
  for (u32 old = 0, seen; (seen = atomicCAS(total, old, old + value)) != old;) old = seen;
#endif
}

__device__ void add_under_lock(u32* total, u32* lock, u32 value) {
#ifdef __OFFHAND_PLAIN__
  atomicAdd(total, value);
#else
  while (atomicCAS(lock, 0u, 1u) != 0) {}
  __threadfence();
  *total += value;
  __threadfence();
  atomicExch(lock, 0u);
#endif
}
