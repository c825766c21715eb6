// A cast of a large float to int saturates.
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = max(0, min((int)(in[i] * 1e7f), 1000));
}
