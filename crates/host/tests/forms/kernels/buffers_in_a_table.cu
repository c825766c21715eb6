// A local array of pointers to shared arrays, of which clang makes a constant.
extern __shared__ int third[];

__global__ void k(const int* in, int* out) {
  __shared__ int first[256], second[260];
  int* buffers[4] = {first, second + 4, third};
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  for (int which = 0; buffers[which]; ++which) buffers[which][t] = (which + 1) * in[i];
  __syncthreads();
  out[i] = buffers[in[i] % 3][t ^ 1];
}
