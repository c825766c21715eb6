// A macro may have a counter with a reserved name.
#define REPEAT(n, x) for (int __k = 0; __k < n; ++__k) x
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  REPEAT(3, out[i] += in[i]);
}
