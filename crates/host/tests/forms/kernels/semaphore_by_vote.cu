// Blocks take turns from the last. One thread polls, and the rest learn of it from a barrier's vote.
__device__ int turn;
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, own = gridDim.x - 1 - blockIdx.x, seen = -1;
  while (__syncthreads_and(seen != own))
    if (threadIdx.x == 0) seen = atomicAdd(&turn, 0);
  __threadfence();
  out[i] = in[i] + (own ? out[i + blockDim.x] : 0);
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(&turn, 1);
}
