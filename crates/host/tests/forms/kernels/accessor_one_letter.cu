// A load through a small accessor stays on its own side of a barrier.
struct View { int* p; __device__ int& operator()(int i) const { return p[i]; } };
template <class P> __device__ View view(P p) { return {p}; }
__device__ int right(View u, int t) { return u((t + 1) % 256); }
__global__ void k(const int* in, int* out) {
  auto u = view(out + blockIdx.x * 256);
  u(threadIdx.x) = in[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  int v = right(u, threadIdx.x);
  __syncthreads();
  u(threadIdx.x) = v;
}
