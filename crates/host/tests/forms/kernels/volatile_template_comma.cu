// A volatile element may be an argument of a call with template arguments.
template <class T, int Op> __device__ T combine(T a, T b) { return a + b; }
__global__ void k(const int* in, int* out) {
  __shared__ volatile int s[64];
  int t = threadIdx.x;
  s[t] = in[blockIdx.x * blockDim.x + threadIdx.x];
  for (int o = 32; o; o /= 2) { __syncthreads(); if (t < o) s[t] = s[t] + combine<int, 0>(0, s[t + o]); }
  if (t == 0) out[blockIdx.x] = s[0];
}
