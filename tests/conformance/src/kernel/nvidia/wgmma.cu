#include <cuda_fp16.h>
// Each warp group multiplies 64 by 16 ones with 16 by 8 threes, so every layout gives 48.
extern "C" __global__ void k(float* x) {
    __shared__ __align__(128) half threes[1024];
    for (int i = threadIdx.x; i < 1024; i += 256) threes[i] = __float2half(3.0f);
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    unsigned long long descriptor = __cvta_generic_to_shared(threes) >> 4 | 8ull << 16 | 16ull << 32;
    float a = 0, b = 0, c = 0, d = 0;
    asm volatile("wgmma.fence.sync.aligned;\n"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, {%4, %4, %4, %4}, %5, 1, 1, 1, 0;\n"
                 "wgmma.commit_group.sync.aligned;\n"
                 "wgmma.wait_group.sync.aligned 0;"
                 : "+f"(a), "+f"(b), "+f"(c), "+f"(d) : "r"(0x3c003c00), "l"(descriptor) : "memory");
    x[threadIdx.x] += a + b + c + d;
}
