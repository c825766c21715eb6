// A type may be marked __device_builtin__.
#include <cuda_runtime.h>
struct __device_builtin__ Couple { int first, second; };
__global__ void k(const int* in, int* out) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    Couple c = {in[at], 1};
    out[at] = c.first + c.second;
}
