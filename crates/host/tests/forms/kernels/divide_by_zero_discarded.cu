// An integer division by zero does not trap.
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, count = in[i] % 4;
  int mean = 1000 / count;
  __syncthreads();
  out[i] = count ? mean : 0;
}
