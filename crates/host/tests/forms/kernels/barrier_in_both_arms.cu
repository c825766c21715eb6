// Warps meet at a barrier that is written once in each arm of a branch.
__global__ void k(const int* in, int* out) {
  __shared__ int s[128];
  int t = threadIdx.x;
  if (t >= 128) { s[t - 128] = in[blockIdx.x * blockDim.x + threadIdx.x]; __syncthreads(); }
  else { __syncthreads(); out[blockIdx.x * blockDim.x + threadIdx.x] = s[t]; }
}
