// An object that is alike in every thread is still not const.
struct Mat { int2 a, b;
  __device__ int2& operator[](int r) { return r ? b : a; }
  __device__ int2 operator[](int r) const { return r ? b : a; } };
__device__ Mat identity() { return {{1, 0}, {0, 1}}; }
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  auto m = identity();
  m[0] = make_int2(in[i], 0);
  out[i] = m.a.x;
}
