// One lane takes a lock for its warp.
__device__ int mutex;
__global__ void k(const int* in, int* out) {
  int lane = threadIdx.x % 32;
  if (lane == 0) { while (atomicCAS(&mutex, 0, 1) != 0) {} __threadfence(); }
  __syncwarp();
  out[lane] += in[blockIdx.x * blockDim.x + threadIdx.x];
  __threadfence();
  __syncwarp();
  if (lane == 0) atomicExch(&mutex, 0);
}
