// A local array that a vector store fills keeps its values across a barrier.
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int r[6];
  *reinterpret_cast<int4*>(r) = reinterpret_cast<const int4*>(in)[i];
  __syncthreads();
  out[i] = r[0] + r[1] + r[2] + r[3];
}
