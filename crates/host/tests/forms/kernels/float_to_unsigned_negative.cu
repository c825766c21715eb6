// A cast of a negative float to unsigned gives 0.
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned bin = (unsigned)(in[i] - 500.0f);
  out[i] = min(bin, 255u);
}
