// Awkward kernels with warp operations. Those whose names start with `fibers` cannot be split.
#define FULL 0xffffffffu

template <class T> __device__ __forceinline__ T warp_sum(T value) {
#pragma unroll
  for (int offset = 16; offset > 0; offset >>= 1) value += __shfl_xor_sync(FULL, value, offset, 32);
  return value;
}
__device__ int block_sum(int value) {
  __shared__ int parts[32];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  value = warp_sum(value);
  if (lane == 0) parts[warp] = value;
  __syncthreads();
  value = threadIdx.x < (blockDim.x + 31) / 32 ? parts[lane] : 0;
  if (warp == 0) value = warp_sum(value);
  return value;
}

KERNEL(every_shuffle) {
  int v = in[GID];
  OUT(0) = __shfl_sync(FULL, v, n) + __shfl_sync(FULL, v, v, 8);
  OUT(1) = __shfl_up_sync(FULL, v, 3, 16) - __shfl_down_sync(FULL, char(v), TID % 5);
  OUT(2) = __shfl_xor_sync(FULL, __shfl_xor_sync(FULL, v * 0.5, 1), 20) * 2;
  OUT(3) = warp_sum(v) + warp_sum(1.0f) + warp_sum<long>(TID);
}

KERNEL(votes) {
  if (in[GID] % 5 == 0) return;
  OUT(0) = __ballot_sync(FULL, in[GID] & 1);
  OUT(1) = __any_sync(FULL, in[GID] > 990) + 2 * __all_sync(FULL, in[GID] > 20);
  OUT(2) = __activemask() ^ __ballot(TID & 2);
  OUT(3) = __shfl_down(TID, 1);
}

KERNEL(masks_that_differ) {
  unsigned half = TID % 32 < 16 ? 0xffff : 0xffff0000;
  OUT(0) = __shfl_xor_sync(half, TID, 17);
  OUT(1) = __ballot_sync(half, TID % 3);
}

KERNEL(a_block_reduction) {
  if (blockDim.y > 1) return;
  OUT(0) = block_sum(in[GID]);
}

KERNEL(shared_memory_within_a_warp) {
  __shared__ int s[1024];
  s[TID] = in[GID];
  __syncwarp();
  OUT(0) = s[TID / 32 * 32];
}

KERNEL(a_row_for_each_warp) {
  if (blockDim.x % 32) return;
  const int lane = threadIdx.x & (warpSize - 1);
  for (int row = threadIdx.x >> 5; row < 5; row += blockDim.x / 32) {
    int sum = 0;
    for (int column = lane; column < n; column += 32) sum += in[row * n + column];
    OUT(0) += warp_sum(sum);
  }
}

KERNEL(a_last_branch_that_parts_warps) { if (in[GID] % 3) OUT(0) = warp_sum(TID); }
KERNEL(lanes_that_never_come_fails) { if (threadIdx.x / 16 == 0) __syncwarp(); __syncthreads(); }

KERNEL(fibers_for_lanes_that_meet_at_two_calls) {
  if (TID % 2) OUT(0) = __shfl_xor_sync(FULL, 1, 1); else OUT(0) = __shfl_xor_sync(FULL, 2, 1);
}
KERNEL(fibers_for_lanes_that_meet_late) {
  for (int i = threadIdx.x; i < 40; i += 32) __syncwarp();
  OUT(0) = __ballot_sync(FULL, 1);
}
KERNEL(fibers_for_a_match) { OUT(0) = __match_any_sync(FULL, TID / 3); }
