// Each thread may wait for the one before it, through volatile pointers.
__device__ int done[4096];
__global__ void k(const int* in, int* out) {
  volatile int* ready = done; volatile int* x = out;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i > 0) while (!ready[i - 1]) {}
  x[i] = in[i] + (i ? x[i - 1] : 0);
  __threadfence();
  ready[i] = 1;
}
