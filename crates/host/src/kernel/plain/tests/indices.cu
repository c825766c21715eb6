// Kernels with no barrier, whose guards, loops and subscripts are easy to get wrong in bulk.
#define ROW (blockIdx.y * blockDim.y + threadIdx.y + gridDim.y * blockDim.y * (blockIdx.z * blockDim.z + threadIdx.z))
#define AT(x) out[(ROW * gridDim.x * blockDim.x + (x)) * 4]
typedef unsigned char Byte;
__device__ int halves(int a, int b) { return (a + b - 1) / b; }
template <class Index> __device__ int typed(const int* in) { Index i = threadIdx.x; return in[i]; }

KERNEL(empty) {}

KERNEL(joined) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = ROW;
  if (x > 0 && x < n - 1 && y != 1) out[y * gridDim.x * blockDim.x + x] = in[x - 1] + in[x + 1] + y;
}
KERNEL(joined_and_wide) {
  size_t x = threadIdx.x + (size_t)blockDim.x * blockIdx.x;
  if (x >= n) return;
  AT(x) = in[x];
}
KERNEL(not_joined) { unsigned x = blockIdx.x * blockDim.x + threadIdx.x; AT(x) = threadIdx.x + 100 * blockIdx.x; }

KERNEL(grid_stride) {
  if (ROW) return;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
    if (i == 40) return;
    out[i] = in[i] + i;
  }
}

KERNEL(strides) {
  int sum = 0;
  for (int i = threadIdx.x; i >= 0; i += -20) sum += in[i];
  for (Byte i = threadIdx.x; i >= 50; i += 50) sum += in[i];
  for (unsigned i = threadIdx.x - 8; i < 100; i += 33) { if (in[i] % 9 == 0) break; sum += i; }
  for (int i = threadIdx.x; i < 70; i += 16) { if (i % 3 == 0) continue; sum += in[i]; }
  for (int i = threadIdx.x; i < 70; i += 16) if (in[i] % 2) ++i; else sum += i;
  for (int k = 0; k < 3; ++k) sum += in[k * n + threadIdx.x];
  OUT(0) = sum;
}

KERNEL(wrapping) {
  Byte small = threadIdx.x + 250;
  signed char tiny = threadIdx.x + 120;
  unsigned under = threadIdx.x - 3;
  long widened = under + 1l;
  int over = threadIdx.x + 0x7ffffff0u;
  OUT(0) = in[small] + in[tiny + 128] + in[Byte(threadIdx.x + 9)] + in[under + 3];
  if (under < 5) OUT(1) = 1; else if (widened > 100) OUT(1) = 2;
  if (over < 0) OUT(2) = over;
  if (int(threadIdx.x) - 4 < 7u) OUT(3) = 1;
  if (threadIdx.x - 2 <= size_t(-2) && size_t(threadIdx.x) - 2 < 4) OUT(3) += 10;
}

KERNEL(comparisons) {
  int x = threadIdx.x, sum = 0;
  if (x == 3) sum += 1;
  if (n != x) sum += 2;
  if (x <= 4 || 9 < x) sum += 4;
  if (!(7 >= x) && 20 > x) sum += 8;
  if (x > n || 30 <= x) sum += 16;
  if (x < 2.5f) sum += 32;
  if (x + 1 > x * 2) sum += 64;
  if (x < in[0] + 5) sum += 128;
  bool is_set = x;
  float real = x;
  OUT(0) = sum + in[is_set] + in[int(real / 2)];
}

KERNEL(quotients) {
  int x = int(threadIdx.x) - 40, width = n + 1, down = -width;
  int row = x / width, column = x % width, odd = x % down, low = x & 31, high = x >> 4, any = x & (width - 1);
  OUT(0) = in[column + 50] + row + in[odd + 50];
  OUT(1) = in[low] + high + in[any];
  OUT(2) = in[(x + 40) % 16 + (x + 40) / 32] + halves(x, 3);
}

KERNEL(nothing_is_evaluated_ahead_of_its_guard) {
  const int* missing = n ? in : nullptr;
  int safe = n ? int(threadIdx.x) / n : 0;
  OUT(0) = n ? in[100 / n + threadIdx.x] : safe;
  if (missing && threadIdx.x < missing[1]) OUT(1) = 1;
  if (n && (50 / n + threadIdx.x) < 9) OUT(2) = 1;
  if (in[GID] >= 0 && !n) return;
  int quotient = 100 / n, first = missing[0], each = threadIdx.x / n;
  OUT(3) = quotient + first + each;
}

constexpr int k = 100;
KERNEL(inner_names) {
  int x = threadIdx.x, sum = 0, steps[2] = {1, 2};
  if (in[GID] % 2) { int k(in[x] % 9); sum += in[x + k]; }
  if (in[GID] % 3) for (int k : steps) sum += in[x + k];
  if (in[GID] % 5) if (int k = in[x] % 4) sum += in[x + k];
  OUT(0) = sum + [&](int k) { return in[x + k]; }(3) + in[x + k] + typed<short>(in);
}

KERNEL(changes_that_are_easy_to_miss) {
  int a = 0, b = 0, c = threadIdx.x, d = 1, e = 2;
  if (threadIdx.x > 2) a = 1;
  (b) += TID;
  *(unsigned*)&c += 1;
  reinterpret_cast<unsigned&>(d) += TID;
  if (in[GID] % 2) --e;
  OUT(0) = a, OUT(1) = b, OUT(2) = c + d, OUT(3) = e;
}

KERNEL(reassigned) {
  int x = threadIdx.x, y = x + 1, z = threadIdx.x, w = threadIdx.x;
  Byte narrow = threadIdx.x;
  OUT(0) = in[x] + in[z] + in[w];
  x = threadIdx.y + n;
  narrow = threadIdx.x + 250;
  z = threadIdx.x + 2;
  w = w + 1;
  int later = z + 1;
  OUT(1) = in[x] + in[y] + in[narrow] + in[later] + in[w];
  z = in[TID];
  OUT(2) = z + later;
}

KERNEL(set_after_being_declared) {
  int x, y, sum = 0;
  x = threadIdx.x, y = 3;
  in += threadIdx.y * 5;
  for (int i = x; i < 5; i = x + 9) sum += in[i];
  out += GID * 4;
  if (n > 20) y = x;
  out[0] = in[x] + y + sum;
}

__device__ int offset_cast(int x) { return x + threadIdx.x; }
KERNEL(a_function_named_like_a_cast) { int k = offset_cast(n); OUT(0) = k; }

KERNEL(whole_because_of_goto) { if (TID % 2) goto end; n += TID; end: OUT(0) = n; }
