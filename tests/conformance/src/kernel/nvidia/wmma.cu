#include <mma.h>
using namespace nvcuda::wmma;
// Multiplies x, as 16 by 16, by twice the identity.
extern "C" __global__ void k(float* x) {
    __shared__ __align__(32) half a[256], b[256];
    a[threadIdx.x] = __float2half(x[threadIdx.x]);
    b[threadIdx.x] = __float2half(threadIdx.x % 17 ? 0.0f : 2.0f);
    __syncthreads();
    if (threadIdx.x >= 32) return;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, row_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0.0f);
    load_matrix_sync(left, a, 16);
    load_matrix_sync(right, b, 16);
    mma_sync(sum, left, right, sum);
    store_matrix_sync(x, sum, 16, mem_row_major);
}
