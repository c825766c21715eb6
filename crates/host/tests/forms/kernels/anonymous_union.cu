// Each thread has its own copy of a local anonymous union.
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  union { float f; int bits; };
  f = in[i];
  int r = bits;
  out[i] = r;
}
