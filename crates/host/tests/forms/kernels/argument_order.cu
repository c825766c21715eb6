// Arguments are evaluated from left to right, as NVIDIA's and AMD's compilers do.
__device__ int next(const int* in, int& at) { return in[at++ % 4096]; }
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, at = i;
  int2 p = make_int2(next(in, at), next(in, at));
  out[i] = p.x - p.y;
}
