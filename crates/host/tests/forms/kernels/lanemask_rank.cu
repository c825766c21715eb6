// HIP's __lanemask_lt gives each lane its rank among those that voted.
#include <hip/hip_runtime.h>
__global__ void k(const int* in, int* out) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    out[at] = __popcll(__ballot(in[at] > 499) & __lanemask_lt());
}
