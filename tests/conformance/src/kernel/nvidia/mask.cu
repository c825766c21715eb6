#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#endif
extern "C" __global__ void k(float* x) {
    x[threadIdx.x] = fmaxf(threadIdx.x % 2 ? -INFINITY : x[threadIdx.x], -1.0f);
}
