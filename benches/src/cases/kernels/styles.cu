#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/cub.cuh>

#define PARAMETERS const float* __restrict__ x, float* __restrict__ y, int columns
#define PLACE int lane = threadIdx.x % 32, row = blockIdx.x * 4 + threadIdx.x / 32

__global__ void plain(PARAMETERS) {
  PLACE;
  float sum = 0.0f;
  for (int i = lane; i < columns; i += 32) sum += x[row * columns + i];
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(0xffffffff, sum, offset);
  if (lane == 0) y[row] = sum;
}

struct Total {
  float sum = 0.0f;
  __device__ void add(float value) { sum += value; }
  __device__ float of_warp() {
    for (int offset = 16; offset > 0; offset /= 2) add(__shfl_down_sync(0xffffffff, sum, offset));
    return sum;
  }
};

__global__ void member_function(PARAMETERS) {
  PLACE;
  Total total;
  for (int i = lane; i < columns; i += 32) total.add(x[row * columns + i]);
  float sum = total.of_warp();
  if (lane == 0) y[row] = sum;
}

__device__ float from_above(const float& value, const int& offset) { return __shfl_down_sync(0xffffffff, value, offset); }
__device__ void add_to(float& sum, const float& value) { sum += value; }

__global__ void reference(PARAMETERS) {
  PLACE;
  float sum = 0.0f;
  for (int i = lane; i < columns; i += 32) add_to(sum, x[row * columns + i]);
  for (int offset = 16; offset > 0; offset /= 2) add_to(sum, from_above(sum, offset));
  if (lane == 0) y[row] = sum;
}

template <class Load, class Join> __device__ float fold(int lane, int count, Load load, Join join) {
  float value = 0.0f;
  for (int i = lane; i < count; i += 32) value = join(value, load(i));
  for (int offset = 16; offset > 0; offset /= 2) value = join(value, __shfl_down_sync(0xffffffff, value, offset));
  return value;
}

__global__ void lambda(PARAMETERS) {
  PLACE;
  float sum = fold(lane, columns, [&](int i) { return x[row * columns + i]; }, [](float a, float b) { return a + b; });
  if (lane == 0) y[row] = sum;
}

__global__ void tile(PARAMETERS) {
  namespace cg = cooperative_groups;
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  int row = blockIdx.x * warp.meta_group_size() + warp.meta_group_rank();
  float sum = 0.0f;
  for (int i = warp.thread_rank(); i < columns; i += warp.size()) sum += x[row * columns + i];
  sum = cg::reduce(warp, sum, cg::plus<float>());
  if (warp.thread_rank() == 0) y[row] = sum;
}

__global__ void with_cub(PARAMETERS) {
  using Reduce = cub::WarpReduce<float>;
  __shared__ Reduce::TempStorage storage[4];
  PLACE;
  float sum = 0.0f;
  for (int i = lane; i < columns; i += 32) sum += x[row * columns + i];
  sum = Reduce(storage[threadIdx.x / 32]).Sum(sum);
  if (lane == 0) y[row] = sum;
}

__global__ void while_loops(PARAMETERS) {
  PLACE;
  const float *next = x + row * columns + lane, *end = x + (row + 1) * columns;
  float sum = 0.0f;
  while (next < end) {
    sum += *next;
    next += 32;
  }
  int offset = 32;
  while (offset >>= 1) sum += __shfl_down_sync(0xffffffff, sum, offset);
  if (lane == 0) y[row] = sum;
}
