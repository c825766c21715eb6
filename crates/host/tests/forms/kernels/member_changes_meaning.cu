// A member alias may have the name of its own template.
template <class T> struct Loader { __device__ static T get(const T* p) { return *p; } };
struct Op { using Loader = Loader<int>; __device__ int run(const int* p) { return Loader::get(p); } };
__global__ void k(const int* in, int* out) { out[blockIdx.x * blockDim.x + threadIdx.x] = Op().run(in + blockIdx.x * blockDim.x + threadIdx.x); }
