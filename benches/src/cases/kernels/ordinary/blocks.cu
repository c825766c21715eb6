// Each block gives its own sum.
__global__ void dot_product(IN(double) a, IN(double) b, OUT(double) sums, int n) {
  __shared__ double partial[1024];
  int t = THREAD_X;
  partial[t] = 0.0;
  for (int i = GLOBAL_X; i < n; i += GLOBAL_SIZE) partial[t] += a[i] * b[i];
  for (int offset = 512; offset > 0; offset /= 2) {
    __syncthreads();
    if (t < offset) partial[t] += partial[t + offset];
  }
  if (t == 0) sums[BLOCK_X] = partial[0];
}

__global__ void histogram(IN(unsigned char) bytes, OUT(unsigned) counts, int n) {
  __shared__ unsigned own[256];
  own[THREAD_X] = 0;
  __syncthreads();
  for (int i = GLOBAL_X; i < n; i += GLOBAL_SIZE) atomicAdd(&own[bytes[i]], 1u);
  __syncthreads();
  atomicAdd(&counts[THREAD_X], own[THREAD_X]);
}

// Sorts each run of 256 keys.
__global__ void bitonic_sort(IN(unsigned) keys, OUT(unsigned) sorted) {
  __shared__ unsigned run[256];
  unsigned t = THREAD_X;
  run[t] = keys[GLOBAL_X];
  __syncthreads();
  for (unsigned size = 2; size <= 256; size *= 2) {
    for (unsigned stride = size / 2; stride > 0; stride /= 2) {
      unsigned other = t ^ stride;
      if (other > t) {
        unsigned a = run[t], b = run[other];
        if ((a > b) == ((t & size) == 0)) {
          run[t] = b;
          run[other] = a;
        }
      }
      __syncthreads();
    }
  }
  sorted[GLOBAL_X] = run[t];
}

// Running sums within each run of 256.
__global__ void scan(IN(unsigned) x, OUT(unsigned) y) {
  __shared__ unsigned sums[256];
  int t = THREAD_X;
  sums[t] = x[GLOBAL_X];
  __syncthreads();
  for (int offset = 1; offset < 256; offset *= 2) {
    unsigned before = t >= offset ? sums[t - offset] : 0;
    __syncthreads();
    sums[t] += before;
    __syncthreads();
  }
  y[GLOBAL_X] = sums[t];
}

// Some steps of a chip's temperature. A tile of 16 by 16 loses its rim at each step.
__global__ void hotspot(IN(float) temperature, IN(float) power, OUT(float) result, int side, int steps) {
  __shared__ float now[16][16], heat[16][16], next[16][16];
  int tx = THREAD_X, ty = THREAD_Y, inner = 16 - 2 * steps;
  int column = BLOCK_X * inner - steps + tx, row = BLOCK_Y * inner - steps + ty;
  bool inside = column >= 0 && column < side && row >= 0 && row < side, computed = false;
  if (inside) {
    now[ty][tx] = temperature[row * side + column];
    heat[ty][tx] = power[row * side + column];
  }
  __syncthreads();
  int north = row > 0 ? ty - 1 : ty, south = row < side - 1 ? ty + 1 : ty;
  int west = column > 0 ? tx - 1 : tx, east = column < side - 1 ? tx + 1 : tx;
  for (int step = 0; step < steps; ++step) {
    computed = inside && tx > step && tx < 15 - step && ty > step && ty < 15 - step;
    if (computed) {
      float own = now[ty][tx];
      next[ty][tx] = own + 0.5f * (heat[ty][tx] + 0.1f * (now[south][tx] + now[north][tx] - 2.0f * own) +
                                   0.2f * (now[ty][east] + now[ty][west] - 2.0f * own) + 0.01f * (80.0f - own));
    }
    __syncthreads();
    if (step == steps - 1) break;
    if (computed) now[ty][tx] = next[ty][tx];
    __syncthreads();
  }
  if (computed) result[row * side + column] = next[ty][tx];
}

// A block of 64 for each row of 8-bit weights, which have a scale for each 32.
__global__ void quantised_product(IN(signed char) weights, IN(float) scales, IN(float) x, OUT(float) y, int columns) {
  __shared__ float partial[64];
  int t = THREAD_X, row = BLOCK_X;
  float sum = 0.0f;
  for (int i = t; i < columns; i += 64) sum += scales[(row * columns + i) / 32] * weights[row * columns + i] * x[i];
  partial[t] = sum;
  __syncthreads();
  for (int offset = 32; offset > 0; offset /= 2) {
    if (t < offset) partial[t] += partial[t + offset];
    __syncthreads();
  }
  if (t == 0) y[row] = partial[0];
}
