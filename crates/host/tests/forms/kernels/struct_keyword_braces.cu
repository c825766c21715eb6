// `struct Acc a{};` declares a variable for each thread.
struct Acc { int sum; };
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  struct Acc a{};
  a.sum += in[i];
  out[i] = a.sum;
}
