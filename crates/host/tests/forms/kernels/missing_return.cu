// A function may lack its return, if its value is not used.
__device__ int store(int* p, int v) { *p = v; }
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  store(out + i, in[i]);
}
