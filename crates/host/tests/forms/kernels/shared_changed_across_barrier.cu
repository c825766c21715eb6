// A thread reads what another wrote over its own store, between two barriers.
__global__ void k(const int* in, int* out) {
  __shared__ int s[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  s[t] = -1;
  __syncthreads();
  s[255 - t] = in[i];
  __syncthreads();
  int mirrored = s[t];
  __syncthreads();
  s[t] = 0;
  __syncthreads();
  if (t == 0) for (int other = 0; other < 256; ++other) s[other] = other;
  __syncthreads();
  __shared__ int flag;
  flag = 0;
  __syncthreads();
  if (t == 5) flag = 1000;
  __syncthreads();
  out[i] = mirrored + s[t] + flag;
}
