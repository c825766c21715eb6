// A call of a function in parentheses runs in every thread.
#define CALL(f, x) ((f)(x))
__device__ int take(int* counter) { return atomicAdd(counter, 1); }
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int slot = CALL(take, out);
  if (slot < 0) out[i] = slot;
}
