// A barrier in a comma expression comes between its neighbours.
__device__ int reversed(int* s, int v) { return (s[threadIdx.x] = v, __syncthreads(), s[255 - threadIdx.x]); }
__global__ void k(const int* in, int* out) { __shared__ int s[256]; out[blockIdx.x * blockDim.x + threadIdx.x] = reversed(s, in[blockIdx.x * blockDim.x + threadIdx.x]); }
