// Each kernel reads x, writes y, and has a problem of `rows` by `columns`.
#define PARAMETERS const float* __restrict__ x, float* __restrict__ y, int rows, int columns

__global__ void saxpy(PARAMETERS) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < rows * columns) y[i] = 2.0f * x[i] + y[i];
}

__global__ void grid_stride(PARAMETERS) {
  int n = rows * columns;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    y[i] = 2.0f * x[i] + y[i];
}

__global__ void stencil(PARAMETERS) {
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (column > 0 && column < columns - 1 && row > 0 && row < rows - 1) {
    int i = row * columns + column;
    y[i] = x[i - 1] + x[i + 1] + x[i - columns] + x[i + columns] - 4.0f * x[i];
  }
}

__global__ void reduction(PARAMETERS) {
  __shared__ float sums[256];
  unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + threadIdx.x;
  sums[t] = i < rows * columns ? x[i] : 0.0f;
  __syncthreads();
  for (unsigned step = blockDim.x / 2; step > 0; step >>= 1) {
    if (t < step) sums[t] += sums[t + step];
    __syncthreads();
  }
  if (t == 0) y[blockIdx.x] = sums[0];
}

__global__ void transpose(PARAMETERS) {
  __shared__ float tile[32][33];
  int column = blockIdx.x * 32 + threadIdx.x, row = blockIdx.y * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8)
    if (column < columns && row + j < rows) tile[threadIdx.y + j][threadIdx.x] = x[(row + j) * columns + column];
  __syncthreads();
  column = blockIdx.y * 32 + threadIdx.x;
  row = blockIdx.x * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8)
    if (column < rows && row + j < columns) y[(row + j) * rows + column] = tile[threadIdx.x][threadIdx.y + j];
}

// The start of x as rows by DEPTH, times the start of x as DEPTH by columns.
#define TILE 16
#define DEPTH 64
__global__ void product(PARAMETERS) {
  __shared__ float a[TILE][TILE], b[TILE][TILE];
  int tx = threadIdx.x, ty = threadIdx.y;
  int column = blockIdx.x * TILE + tx, row = blockIdx.y * TILE + ty;
  float sum = 0.0f;
  for (int start = 0; start < DEPTH; start += TILE) {
    a[ty][tx] = row < rows ? x[row * DEPTH + start + tx] : 0.0f;
    b[ty][tx] = column < columns ? x[(start + ty) * columns + column] : 0.0f;
    __syncthreads();
#pragma unroll
    for (int k = 0; k < TILE; ++k) sum += a[ty][k] * b[k][tx];
    __syncthreads();
  }
  if (row < rows && column < columns) y[row * columns + column] = sum;
}

__device__ __forceinline__ float warp_max(float value) {
  for (int offset = 16; offset > 0; offset /= 2) value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, offset));
  return value;
}

__device__ __forceinline__ float warp_sum(float value) {
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_xor_sync(0xffffffff, value, offset);
  return value;
}

__global__ void softmax(PARAMETERS) {
  int lane = threadIdx.x % 32, row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  if (row >= rows) return;
  const float* in = x + row * columns;
  float* out = y + row * columns;
  float most = -INFINITY, sum = 0.0f;
  for (int i = lane; i < columns; i += 32) most = fmaxf(most, in[i]);
  most = warp_max(most);
  for (int i = lane; i < columns; i += 32) {
    out[i] = expf(in[i] - most);
    sum += out[i];
  }
  sum = warp_sum(sum);
  for (int i = lane; i < columns; i += 32) out[i] /= sum;
}
