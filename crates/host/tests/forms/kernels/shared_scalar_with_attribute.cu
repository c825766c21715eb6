// A shared scalar with an attribute is read where the source reads it.
__global__ void k(const int* in, int* out) {
  __shared__ int base __align__(16);
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x;
  if (t == 0) base = in[i];
  __syncthreads();
  int mine = base + t;
  __syncthreads();
  if (t == 0) base = 0;
  __syncthreads();
  out[i] = mine;
}
