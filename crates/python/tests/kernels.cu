#include <cuda_fp16.h>

__global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

enum Mode { off, on };
__global__ void numbers(signed char a, unsigned long long b, bool c, Mode d, float e, double f,
                        __half g, long long* integers, double* floats) {
    integers[0] = a; integers[1] = b; integers[2] = c; integers[3] = d;
    floats[0] = e; floats[1] = f; floats[2] = __half2float(g);
}

struct Point { float x, y, z; };
__global__ void wide(float2 s, Point p, float2* z, Point* points, bool* flags, int* optional) {
    z[1] = s;
    points[1] = p;
    flags[1] = optional == nullptr;
}

// It shows whether its two arrays share memory.
__global__ void write_then_read(int* a, int* b) {
    a[1] = 7;
    b[1] = b[0] + 1;
}

__global__ void places(int* out) {
    extern __shared__ int tile[];
    int t = threadIdx.y * blockDim.x + threadIdx.x, size = blockDim.x * blockDim.y;
    tile[t] = t;
    __syncthreads();
    out[blockIdx.z * size + t] = 100 * blockIdx.z + tile[size - 1 - t];
}

// It says that it has begun, and ends when the host says so.
__global__ void spin(volatile int* flags) {
    flags[1] = 1;
    while (!flags[0]) {}
    flags[2] = 1;
}

__constant__ int step;
__device__ int total = 40;
__global__ void add_step() { total += step; }
