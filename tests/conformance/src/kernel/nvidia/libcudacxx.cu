#include <cuda/atomic>
#include <cuda/std/complex>
#include <cuda_pipeline.h>
extern "C" __global__ void k(float* x) {
    __shared__ __align__(16) float copy[256];
    if (threadIdx.x < 64) __pipeline_memcpy_async(copy + 4 * threadIdx.x, x + 4 * threadIdx.x, 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    cuda::std::complex<float> z(copy[255 - threadIdx.x], 1);
    cuda::atomic_ref<float, cuda::thread_scope_device>(x[threadIdx.x]).fetch_add((z * z).imag());
}
