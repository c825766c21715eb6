// Each thread gets its own block from malloc.
__global__ void k(const int* in, int* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, n = in[0];
  int* p = (int*)malloc(n * sizeof(int));
  for (int j = 0; j < n; ++j) p[j] = in[(i + j) % 4096];
  out[i] = p[0] + p[1];
  free(p);
}
