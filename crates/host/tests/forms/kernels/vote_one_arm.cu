// A vote with no mask sees the lanes of its branch, and one after the branch sees all.
#include <hip/hip_runtime.h>
__global__ void k(const int* in, int* out) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    int seen = 0;
    if (in[at] % 3 == 0) seen = __popcll(__ballot(1));
    out[at] = seen + 1000 * __popcll(__ballot(1));
}
