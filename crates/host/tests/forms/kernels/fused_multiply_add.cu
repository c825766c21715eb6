// a * b + c is fused.
__global__ void k(const int* in, int* out) { int i = blockIdx.x * blockDim.x + threadIdx.x; out[i] = __float_as_int(in[i] * 0.1f - 50.0f); }
