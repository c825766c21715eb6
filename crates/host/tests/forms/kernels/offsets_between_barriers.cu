// `first` is last read between the barriers, just before `offset` is computed and used in addresses.
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, t = threadIdx.x;
  int first = in[1], second = in[2];
  __syncthreads();
  out[i] = first;
  int offset = second * second % 1000;
  int sum = in[offset + t] + in[(offset ^ 1) + t];
  __syncthreads();
  out[i] += sum + offset;
}
