// A product of ints wraps.
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned seed = i * 747796405 + 1;
  out[i] = seed >> 8;
}
