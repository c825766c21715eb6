// A const method changes a mutable member of each thread's own object.
struct Rng { mutable int state; __device__ int next() const { return ++state; } };
__device__ Rng seeded(int s) { return {s}; }
__global__ void k(const int* in, int* out) {
  auto r = seeded(0);
  out[blockIdx.x * blockDim.x + threadIdx.x] = r.next();
}
