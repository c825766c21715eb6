// Each does the work of the kernel of the same name.
#include <algorithm>
#include <vector>

#define LOOP(name) extern "C" void name(void* const* memory, const int* sizes)
#define ARRAY(T, name, place) T* __restrict__ name = static_cast<T*>(memory[place])

LOOP(dot_product) {
  ARRAY(double, a, 0); ARRAY(double, b, 1); ARRAY(double, sums, 2);
  int n = sizes[0];
  double sum = 0.0;
#pragma omp parallel for simd reduction(+ : sum)
  for (int i = 0; i < n; ++i) sum += a[i] * b[i];
  sums[0] = sum;
}

LOOP(histogram) {
  ARRAY(unsigned char, bytes, 0); ARRAY(unsigned, counts, 1);
  int n = sizes[0];
#pragma omp parallel for reduction(+ : counts[:256])
  for (int i = 0; i < n; ++i) ++counts[bytes[i]];
}

static void heat_row(const float* __restrict__ now, const float* __restrict__ power, float* __restrict__ next, int row, int side) {
  const float* own = now + row * side;
  const float *north = now + std::max(row - 1, 0) * side, *south = now + std::min(row + 1, side - 1) * side;
  auto cell = [&](int i, int west, int east) {
    next[row * side + i] = own[i] + 0.5f * (power[row * side + i] + 0.1f * (south[i] + north[i] - 2.0f * own[i]) +
                                            0.2f * (own[east] + own[west] - 2.0f * own[i]) + 0.01f * (80.0f - own[i]));
  };
  cell(0, 0, 1);
#pragma omp simd
  for (int i = 1; i < side - 1; ++i) cell(i, i - 1, i + 1);
  cell(side - 1, side - 2, side - 1);
}

LOOP(hotspot) {
  ARRAY(float, temperature, 0); ARRAY(float, power, 1); ARRAY(float, result, 2);
  int side = sizes[0], steps = sizes[1];
  static std::vector<float> spare;
  spare.resize(side * side);
  const float* now = temperature;
  for (int left = steps; left > 0; --left) {
    float* next = left % 2 ? result : spare.data();
#pragma omp parallel for
    for (int row = 0; row < side; ++row) heat_row(now, power, next, row, side);
    now = next;
  }
}

LOOP(sparse_rows) {
  ARRAY(int, starts, 0); ARRAY(int, columns, 1); ARRAY(float, values, 2); ARRAY(float, x, 3); ARRAY(float, y, 4);
  int rows = sizes[0];
#pragma omp parallel for
  for (int row = 0; row < rows; ++row) {
    float sum = 0.0f;
    for (int j = starts[row]; j < starts[row + 1]; ++j) sum += values[j] * x[columns[j]];
    y[row] = sum;
  }
}

LOOP(saxpy) {
  ARRAY(float, x, 0); ARRAY(float, y, 1);
  int n = sizes[0] * sizes[1];
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i) y[i] = 2.0f * x[i] + y[i];
}

LOOP(stencil) {
  ARRAY(float, x, 0); ARRAY(float, y, 1);
  int rows = sizes[0], columns = sizes[1];
#pragma omp parallel for
  for (int row = 1; row < rows - 1; ++row) {
#pragma omp simd
    for (int i = row * columns + 1; i < (row + 1) * columns - 1; ++i)
      y[i] = x[i - 1] + x[i + 1] + x[i - columns] + x[i + columns] - 4.0f * x[i];
  }
}
