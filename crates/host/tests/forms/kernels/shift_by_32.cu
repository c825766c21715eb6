// A shift by 32 gives 0.
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicOr((unsigned*)out + i, (1u << in[i] % 33) - 1);
}
