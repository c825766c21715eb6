// The source of every image in this folder. `cargo xtask images` builds them, and `cargo xtask ptx`
// clang.ptx. IMAGE_TARGET is what an image was built for, as a string.

struct Mixture {
  float first;
  int second;
  double third;
};

__device__ char built_for[32] = IMAGE_TARGET;
__constant__ float weights[4];
namespace totals {
__device__ unsigned launches;
}

extern "C" __global__ void __launch_bounds__(96) saxpy(float a, const float* x, float* y, unsigned n) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

extern "C" __global__ void sum(signed char c, Mixture m, short s, double d, long long l, double* out) {
  *out = c + m.first + m.second + m.third + s + d + l;
}

extern "C" __global__ void count() { totals::launches += 1; }

extern "C" __global__ void weigh(float* x) { x[threadIdx.x] *= weights[threadIdx.x]; }

// Passes the block's size through the last word of dynamic shared memory.
extern "C" __global__ void far_shared(unsigned words, unsigned* out) {
  extern __shared__ unsigned memory[];
  if (threadIdx.x == 0) memory[words - 1] = blockDim.x;
  __syncthreads();
  if (threadIdx.x == blockDim.x - 1) *out = memory[words - 1];
}

template <class T> __global__ void scale(T* x, T factor) { x[threadIdx.x] *= factor; }
