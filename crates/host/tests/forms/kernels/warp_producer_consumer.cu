// A warp waits on a shared flag that a later warp sets.
__global__ void k(const int* in, int* out) {
  __shared__ int value, ready;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (threadIdx.x == 32) { value = in[blockIdx.x * blockDim.x + threadIdx.x]; __threadfence_block(); atomicExch(&ready, 1); }
  while (atomicAdd(&ready, 0) == 0) {}
  __threadfence_block();
  out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}
