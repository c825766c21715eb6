__device__ float normal(float x) { return 0.5f * erfcf(-0.70710678f * x); }

__global__ void black_scholes(IN(float) price, IN(float) strike, IN(float) years, OUT(float) call, int n) {
  int i = GLOBAL_X;
  if (i >= n) return;
  const float rate = 0.02f, volatility = 0.3f;
  float spread = volatility * sqrtf(years[i]);
  float d = (logf(price[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
  call[i] = price[i] * normal(d) - strike[i] * expf(-rate * years[i]) * normal(d - spread);
}

__global__ void gelu(IN(float) x, OUT(float) y, int n) {
  int i = GLOBAL_X;
  if (i < n) y[i] = 0.5f * x[i] * (1.0f + tanhf(0.79788456f * (x[i] + 0.044715f * x[i] * x[i] * x[i])));
}

__global__ void double_math(IN(double) x, OUT(double) y, int n) {
  int i = GLOBAL_X;
  if (i < n) y[i] = sin(x[i]) * pow(x[i], 1.7) + exp(-x[i]);
}

__global__ void mandelbrot(OUT(int) steps, int side) {
  int column = GLOBAL_X, row = GLOBAL_Y;
  if (column >= side || row >= side) return;
  float a = 3.0f * column / side - 2.0f, b = 3.0f * row / side - 1.5f, x = 0.0f, y = 0.0f;
  int step = 0;
  while (step < 128 && x * x + y * y < 4.0f) {
    float next = x * x - y * y + a;
    y = 2.0f * x * y + b;
    x = next;
    ++step;
  }
  steps[row * side + column] = step;
}

__global__ void collatz(OUT(int) steps, int n) {
  int i = GLOBAL_X, count = 0;
  if (i >= n) return;
  for (unsigned long value = i + 1; value != 1; ++count) {
    if (value % 2 == 0) value /= 2;
    else value = 3 * value + 1;
  }
  steps[i] = count;
}

// A body is a position and a mass. Their number is a multiple of the block's size.
__global__ void n_body(IN(float4) bodies, OUT(float) pull, int n) {
  __shared__ float4 tile[256];
  int i = GLOBAL_X;
  float4 own = bodies[i];
  float ax = 0.0f, ay = 0.0f, az = 0.0f;
  for (int start = 0; start < n; start += 256) {
    tile[THREAD_X] = bodies[start + THREAD_X];
    __syncthreads();
    for (int j = 0; j < 256; ++j) {
      float dx = tile[j].x - own.x, dy = tile[j].y - own.y, dz = tile[j].z - own.z;
      float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
      float scale = tile[j].w * inverse * inverse * inverse;
      ax += dx * scale;
      ay += dy * scale;
      az += dz * scale;
    }
    __syncthreads();
  }
  pull[3 * i] = ax;
  pull[3 * i + 1] = ay;
  pull[3 * i + 2] = az;
}

// Counts the random points that fall in a circle.
__global__ void monte_carlo(OUT(int) hits, int n, int points) {
  int i = GLOBAL_X, count = 0;
  if (i >= n) return;
  unsigned state = (i * 747796405u) | 1;
  for (int point = 0; point < points; ++point) {
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    int x = state & 0x7fff, y = state >> 17;
    if (x * x + y * y < 1 << 30) ++count;
  }
  hits[i] = count;
}

__global__ void naive_product(IN(float) a, IN(float) b, OUT(float) c, int side) {
  int column = GLOBAL_X, row = GLOBAL_Y;
  if (column >= side || row >= side) return;
  float sum = 0.0f;
  for (int k = 0; k < side; ++k) sum += a[row * side + k] * b[k * side + column];
  c[row * side + column] = sum;
}

// The points are stored feature by feature.
__global__ void nearest_centre(IN(float) points, IN(float) centres, OUT(int) nearest, int n, int count, int features) {
  int i = GLOBAL_X, best = 0;
  if (i >= n) return;
  float least = 1e30f;
  for (int centre = 0; centre < count; ++centre) {
    float distance = 0.0f;
    for (int f = 0; f < features; ++f) {
      float difference = points[f * n + i] - centres[centre * features + f];
      distance += difference * difference;
    }
    if (distance < least) {
      least = distance;
      best = centre;
    }
  }
  nearest[i] = best;
}
