// A default argument of threadIdx.x is the caller's.
__device__ int reversed(int* s, int v, int t = threadIdx.x) {
  s[t] = v;
  __syncthreads();
  return s[255 - t];
}
__global__ void k(const int* in, int* out) {
  __shared__ int s[256];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = reversed(s, in[i]);
}
