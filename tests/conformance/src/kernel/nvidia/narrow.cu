#include <cuda_fp16.h>
#include <cuda_fp8.h>
extern "C" __global__ void k(float* x) {
    float4 small = float4(__nv_fp8x4_e4m3(make_float4(threadIdx.x % 8, 2, 0, 0)));
    half2 pair = __hfma2_relu(__floats2half2_rn(small.x, 0), __float2half2_rn(small.y), __float2half2_rn(-4));
    x[threadIdx.x] = __low2float(pair);
}
