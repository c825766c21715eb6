// An operator that is atomic runs in every thread.
struct Counter { int* p; __device__ void operator+=(int n) { atomicAdd(p, n); } };
template <class P> __device__ Counter counter_at(P p) { return {p}; }
__global__ void k(const int* in, int* out) {
  auto hits = counter_at(out);
  hits += 1;
}
