// Half of a warp shuffles in a branch, and then all of it, with no masks.
#include <hip/hip_runtime.h>
__global__ void k(const int* in, int* out) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    int v = in[at];
    if (threadIdx.x % 32 < 16) v += __shfl_xor(v, 8, 32);
    out[at] = __shfl(v, 0, 32);
}
