#include <curand_kernel.h>
// Philox4x32-10 starts with 0x6627e8d5 when its key and its counter are zero.
extern "C" __global__ void k(float* x) {
    curandStatePhilox4_32_10_t state;
    curand_init(x[0] * 0, 0, 0, &state);
    __syncthreads();
    x[threadIdx.x] = curand(&state) >> 16;
}
