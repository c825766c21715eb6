// Kernels in the styles of inference engines. Each sums 256 ones, and then shows how far apart its
// threads' variables are, which tells split kernels from fibers.
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <stdint.h>
namespace cg = cooperative_groups;
#define WARP_SIZE 32
#define REPORT(sum) \
  int probe = 0; \
  __syncthreads(); \
  if (threadIdx.x == 0) out[2] = (sum); \
  if (threadIdx.x < 2) out[threadIdx.x] = (int64_t)&probe;

template <int width = WARP_SIZE> static __device__ __forceinline__ float warp_total(float x) {
#pragma unroll
  for (int offset = width / 2; offset > 0; offset >>= 1) x += __shfl_xor_sync(0xffffffff, x, offset, width);
  return x;
}
template <int width = WARP_SIZE> static __device__ __forceinline__ float2 warp_total(float2 a) {
#pragma unroll
  for (int offset = width / 2; offset > 0; offset >>= 1) {
    a.x += __shfl_xor_sync(0xffffffff, a.x, offset, width);
    a.y += __shfl_xor_sync(0xffffffff, a.y, offset, width);
  }
  return a;
}

template <class T, int block_size>
static __global__ void __launch_bounds__(block_size) norm(const float* __restrict__ x, int64_t* out) {
  const int64_t row = blockIdx.x * blockDim.y + threadIdx.y;
  const int tid = threadIdx.x;
  x += row * 256;
  float2 sums = make_float2(0.0f, 0.0f);
  for (int column = tid; column < 256; column += block_size) {
    const T value = (T)__ldg(&x[column]);
    sums.x += (float)value;
  }
  sums = warp_total(sums);
  if constexpr (block_size > WARP_SIZE) {
    static_assert(block_size % WARP_SIZE == 0, "whole warps");
    __shared__ float parts[32];
    const int warp = threadIdx.x / WARP_SIZE, lane = threadIdx.x % WARP_SIZE;
    if (lane == 0) parts[warp] = sums.x;
    __syncthreads();
    sums.x = warp_total(lane < block_size / WARP_SIZE ? parts[lane] : 0.0f);
  }
  REPORT(sums.x)
}

__global__ void grouped(const float* x, int64_t* out) {
  cg::thread_block block = cg::this_thread_block();
  __shared__ float sums[128];
  unsigned tid = block.thread_rank();
  sums[tid] = x[tid] + x[tid + 128];
  cg::sync(block);
  for (unsigned step = blockDim.x / 2; step > 0; step >>= 1) {
    if (tid < step) sums[tid] += sums[tid + step];
    block.sync();
  }
  REPORT(sums[0])
}

__global__ void atomic(const float* x, int64_t* out) {
  __shared__ float total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  float2 pair = reinterpret_cast<const float2*>(x)[threadIdx.x];
  float sum = pair.x + pair.y;
  for (int offset = warpSize / 2; offset; offset /= 2) sum += __shfl_down_sync(~0u, sum, offset);
  if ((threadIdx.x & (warpSize - 1)) == 0) atomicAdd(&total, sum);
  REPORT(total)
}
