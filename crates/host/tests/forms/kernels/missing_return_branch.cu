// A function may return on one path only, if its value is not used.
__device__ bool keep(int* to, int value) { if (value > 500) { *to = value; return true; } }
__global__ void k(const int* in, int* out) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    keep(out + at, in[at]);
}
