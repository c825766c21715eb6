// <cuda/cmath> has the names that end in f.
#include <cuda/cmath>
__global__ void k(const int* in, int* out) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    out[at] = __float2int_rn(cuda::std::expf(in[at] % 8));
}
