// A warp keeps in step through a volatile array at the file's scope.
extern __shared__ volatile int s[];
__global__ void k(const int* in, int* out) {
  int t = threadIdx.x;
  s[t] = in[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  if (t < 32) { s[t] += s[t + 32]; s[t] += s[t + 16]; s[t] += s[t + 8]; s[t] += s[t + 4]; s[t] += s[t + 2]; s[t] += s[t + 1]; }
  if (t == 0) out[blockIdx.x] = s[0];
}
