// Kernels in the manner of ggml: a block for each row, a template for its size, and reductions that
// go through shuffles and then through shared memory.
template <class Join> __device__ float warp_reduce(float value, Join join) {
#pragma unroll
  for (int offset = 16; offset > 0; offset >>= 1) value = join(value, __shfl_xor_sync(0xffffffff, value, offset, 32));
  return value;
}

template <class Join> __device__ float block_reduce(float value, float neutral, float* parts, Join join) {
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  value = warp_reduce(value, join);
  __syncthreads();
  if (warp == 0) parts[lane] = neutral;
  __syncthreads();
  if (lane == 0) parts[warp] = value;
  __syncthreads();
  return warp_reduce(parts[lane], join);
}

struct Sum {
  __device__ float operator()(float a, float b) const { return a + b; }
};

struct Most {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

template <int THREADS> __global__ void softmax(const float* x, float* y, const int columns) {
  __shared__ float parts[32], values[4096];
  const long long start = (long long)blockIdx.x * columns;
  float most = -INFINITY, sum = 0.0f;
  for (int first = 0; first < columns; first += THREADS) {
    const int column = first + threadIdx.x;
    if (column >= columns) break;
    values[column] = x[start + column];
    most = fmaxf(most, values[column]);
  }
  most = block_reduce(most, -INFINITY, parts, Most());
  for (int first = 0; first < columns; first += THREADS) {
    const int column = first + threadIdx.x;
    if (column >= columns) break;
    values[column] = expf(values[column] - most);
    sum += values[column];
  }
  const float scale = 1.0f / block_reduce(sum, 0.0f, parts, Sum());
  for (int first = 0; first < columns; first += THREADS) {
    const int column = first + threadIdx.x;
    if (column >= columns) return;
    y[start + column] = values[column] * scale;
  }
}

template <int THREADS> __global__ void rms_norm(const float* x, float* y, const int columns) {
  __shared__ float parts[32];
  x += (long long)blockIdx.x * columns;
  y += (long long)blockIdx.x * columns;
  float squares = 0.0f;
  for (int column = threadIdx.x; column < columns; column += THREADS) squares += x[column] * x[column];
  const float scale = rsqrtf(block_reduce(squares, 0.0f, parts, Sum()) / columns + 1e-5f);
  for (int column = threadIdx.x; column < columns; column += THREADS) y[column] = scale * x[column];
}
