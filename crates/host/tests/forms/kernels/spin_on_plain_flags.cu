// Neither flag is volatile. The barriers make each loop load it again.
__device__ int last_block;
__global__ void k(const int* in, int* out) {
  __shared__ int last_warp;
  if (threadIdx.x == 0) last_warp = 0;
  __syncthreads();
  if (threadIdx.x / 32 < blockDim.x / 32 - 1) while (!last_warp) __syncwarp();
  else if (threadIdx.x % 32 == 0) last_warp = 3;
  __syncthreads();
  if (blockIdx.x < gridDim.x - 1) while (!last_block) __syncwarp();
  else if (threadIdx.x == 0) last_block = 4;
  __syncthreads();
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i] + last_warp * last_block;
}
