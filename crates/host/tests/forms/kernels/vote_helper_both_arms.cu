// A helper that votes with no mask sees only the lanes of the arm that called it.
#include <hip/hip_runtime.h>
__device__ int company() { return __popcll(__ballot(1)); }
__global__ void k(const int* in, int* out) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (in[at] % 3 == 0) out[at] = company();
    else out[at] = 100 * company();
}
