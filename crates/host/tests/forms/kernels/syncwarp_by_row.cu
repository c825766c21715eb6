// Two halves of a warp meet at different calls of __syncwarp.
__global__ void k(const int* in, int* out) {
  __shared__ int s[16][16];
  int x = threadIdx.x, y = threadIdx.y, i = blockIdx.x * 256 + y * 16 + x;
  if (y % 2 == 0) { s[y][x] = in[i]; __syncwarp(); out[i] = s[y + 1][x]; }
  else { s[y][x] = in[i]; __syncwarp(); out[i] = s[y - 1][x]; }
}
