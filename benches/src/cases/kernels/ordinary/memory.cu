__global__ void scatter_add(IN(unsigned) keys, IN(unsigned) values, OUT(unsigned) totals, int n) {
  int i = GLOBAL_X;
  if (i < n) atomicAdd(&totals[keys[i]], values[i]);
}

__global__ void sparse_rows(IN(int) starts, IN(int) columns, IN(float) values, IN(float) x, OUT(float) y, int rows) {
  int row = GLOBAL_X;
  if (row >= rows) return;
  float sum = 0.0f;
  for (int j = starts[row]; j < starts[row + 1]; ++j) sum += values[j] * x[columns[j]];
  y[row] = sum;
}

__global__ void binary_search(IN(float) table, IN(float) keys, OUT(int) places, int n, int entries) {
  int i = GLOBAL_X, low = 0, high = entries;
  if (i >= n) return;
  while (low < high) {
    int middle = (low + high) / 2;
    if (table[middle] < keys[i]) low = middle + 1;
    else high = middle;
  }
  places[i] = low;
}

// 16 bytes and a scale stand for 32 floats: the low halves of the bytes, and then the high ones.
__global__ void dequantise(IN(unsigned char) packed, IN(float) scales, OUT(float) y, int bytes) {
  int i = GLOBAL_X;
  if (i >= bytes) return;
  int group = i / 16, place = i % 16;
  y[32 * group + place] = scales[group] * ((packed[i] & 15) - 8);
  y[32 * group + place + 16] = scales[group] * ((packed[i] >> 4) - 8);
}

__global__ void half_add(IN(half) a, IN(half) b, OUT(half) c, int n) {
  int i = GLOBAL_X;
  if (i < n) STORE_HALF(c, i, LOAD_HALF(a, i) + LOAD_HALF(b, i));
}

__global__ void blur(IN(unsigned char) image, OUT(unsigned char) blurred, int side) {
  int column = GLOBAL_X, row = GLOBAL_Y, sum = 0;
  if (column >= side || row >= side) return;
  for (int dy = -2; dy <= 2; ++dy)
    for (int dx = -2; dx <= 2; ++dx)
      sum += image[min(max(row + dy, 0), side - 1) * side + min(max(column + dx, 0), side - 1)];
  blurred[row * side + column] = sum / 25;
}

__global__ void grey(IN(unsigned char) rgb, OUT(unsigned char) y, int n) {
  int i = GLOBAL_X;
  if (i < n) y[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

// From token, head, feature to head, token, feature.
__global__ void permute(IN(float) x, OUT(float) y, int tokens, int heads, int features) {
  int i = GLOBAL_X;
  if (i >= tokens * heads * features) return;
  int feature = i % features, token = i / features % tokens, head = i / (features * tokens);
  y[i] = x[(token * heads + head) * features + feature];
}
