// Lets one text be CUDA or OpenCL C, with each language's own way of saying these things.
#ifdef __OPENCL_VERSION__
#define IN(T) global const T* restrict
#define OUT(T) global T* restrict
#define GLOBAL_X get_global_id(0)
#define GLOBAL_Y get_global_id(1)
#define GLOBAL_SIZE get_global_size(0)
#define THREAD_X get_local_id(0)
#define THREAD_Y get_local_id(1)
#define BLOCK_X get_group_id(0)
#define BLOCK_Y get_group_id(1)
#define LOAD_HALF(array, i) vload_half(i, array)
#define STORE_HALF(array, i, value) vstore_half(value, i, array)
#define __global__ kernel
#define __device__ static
#define __shared__ local
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)
#define atomicAdd atomic_add
#define erfcf erfc
#define expf exp
#define logf log
#define rsqrtf rsqrt
#define sqrtf sqrt
#define tanhf tanh
#else
#define IN(T) const T* __restrict__
#define OUT(T) T* __restrict__
#define GLOBAL_X (blockIdx.x * blockDim.x + threadIdx.x)
#define GLOBAL_Y (blockIdx.y * blockDim.y + threadIdx.y)
#define GLOBAL_SIZE (gridDim.x * blockDim.x)
#define THREAD_X threadIdx.x
#define THREAD_Y threadIdx.y
#define BLOCK_X blockIdx.x
#define BLOCK_Y blockIdx.y
#define LOAD_HALF(array, i) __half2float(array[i])
#define STORE_HALF(array, i, value) (array[i] = __float2half(value))
#endif
