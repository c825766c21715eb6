// A helper may declare a shared array with alignas.
__device__ int through(int v) {
  __shared__ alignas(16) int s[256];
  s[threadIdx.x] = v;
  return s[threadIdx.x];
}
__global__ void k(const int* in, int* out) { out[blockIdx.x * blockDim.x + threadIdx.x] = through(in[blockIdx.x * blockDim.x + threadIdx.x]); }
