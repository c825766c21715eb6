// The kernels of textbook.cu, with the same algorithms and the same groups.
#define PARAMETERS global const float* restrict x, global float* restrict y, int rows, int columns

kernel void saxpy(PARAMETERS) {
  int i = get_global_id(0);
  if (i < rows * columns) y[i] = 2.0f * x[i] + y[i];
}

kernel void grid_stride(PARAMETERS) {
  int n = rows * columns;
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) y[i] = 2.0f * x[i] + y[i];
}

kernel void stencil(PARAMETERS) {
  int column = get_global_id(0), row = get_global_id(1);
  if (column > 0 && column < columns - 1 && row > 0 && row < rows - 1) {
    int i = row * columns + column;
    y[i] = x[i - 1] + x[i + 1] + x[i - columns] + x[i + columns] - 4.0f * x[i];
  }
}

kernel void reduction(PARAMETERS) {
  local float sums[256];
  size_t t = get_local_id(0), i = get_global_id(0);
  sums[t] = i < rows * columns ? x[i] : 0.0f;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (size_t step = get_local_size(0) / 2; step > 0; step >>= 1) {
    if (t < step) sums[t] += sums[t + step];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (t == 0) y[get_group_id(0)] = sums[0];
}

kernel void transpose(PARAMETERS) {
  local float tile[32][33];
  int tx = get_local_id(0), ty = get_local_id(1);
  int column = get_group_id(0) * 32 + tx, row = get_group_id(1) * 32 + ty;
  for (int j = 0; j < 32; j += 8)
    if (column < columns && row + j < rows) tile[ty + j][tx] = x[(row + j) * columns + column];
  barrier(CLK_LOCAL_MEM_FENCE);
  column = get_group_id(1) * 32 + tx;
  row = get_group_id(0) * 32 + ty;
  for (int j = 0; j < 32; j += 8)
    if (column < rows && row + j < columns) y[(row + j) * rows + column] = tile[tx][ty + j];
}

#define TILE 16
#define DEPTH 64
kernel void product(PARAMETERS) {
  local float a[TILE][TILE], b[TILE][TILE];
  int tx = get_local_id(0), ty = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0.0f;
  for (int start = 0; start < DEPTH; start += TILE) {
    a[ty][tx] = row < rows ? x[row * DEPTH + start + tx] : 0.0f;
    b[ty][tx] = column < columns ? x[(start + ty) * columns + column] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int k = 0; k < TILE; ++k) sum += a[ty][k] * b[k][tx];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < rows && column < columns) y[row * columns + column] = sum;
}

// A group of 32 stands for a warp, and its reductions for the shuffles.
kernel void softmax(PARAMETERS) {
  local float parts[32], total;
  int lane = get_local_id(0);
  global const float* in = x + get_group_id(0) * columns;
  global float* out = y + get_group_id(0) * columns;
  float most = -INFINITY, sum = 0.0f;
  for (int i = lane; i < columns; i += 32) most = fmax(most, in[i]);
  parts[lane] = most;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane == 0) {
    for (int other = 1; other < 32; ++other) most = fmax(most, parts[other]);
    total = most;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  most = total;
  for (int i = lane; i < columns; i += 32) {
    out[i] = exp(in[i] - most);
    sum += out[i];
  }
  parts[lane] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane == 0) {
    for (int other = 1; other < 32; ++other) sum += parts[other];
    total = sum;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  sum = total;
  for (int i = lane; i < columns; i += 32) out[i] /= sum;
}
