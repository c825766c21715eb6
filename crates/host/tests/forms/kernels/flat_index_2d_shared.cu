// An index past the first row of an array is in the next.
__global__ void k(const int* in, int* out) {
  __shared__ int tile[16][16];
  int t = threadIdx.x, i = blockIdx.x * 256 + t;
  tile[0][t] = in[i];
  __syncthreads();
  out[i] = tile[t % 16][t / 16];
}
