// Lanes meet again after a branch, for a shuffle with no mask.
#include <hip/hip_runtime.h>
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, v = in[i];
  if (threadIdx.x % 32 < 16) v += __shfl_down(v, 1, 16);
  out[i] = __shfl(v, 0, 32);
}
