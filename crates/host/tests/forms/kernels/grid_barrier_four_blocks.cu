// Blocks that a GPU would hold at once may wait for each other.
__device__ int arrived, stage[4096];
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  stage[i] = in[i];
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) { atomicAdd(&arrived, 1); while (atomicAdd(&arrived, 0) < gridDim.x) {} __threadfence(); }
  __syncthreads();
  out[i] = stage[4095 - i];
}
