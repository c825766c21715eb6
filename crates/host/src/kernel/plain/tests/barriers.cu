// Awkward kernels with barriers. Those whose names start with `fibers` cannot be split.
#define SYNC() __syncthreads()
#define ROTATE(value) do { s[TID] = value; SYNC(); value = s[(TID + 1) % THREADS]; SYNC(); } while (0)
struct Pair { int a, b; __device__ void bump() { ++a; } __device__ int sum() const { return a + b; } };
typedef int Count;
__device__ int shadowed = 5;
__shared__ int everyones[1024];
__device__ void twice(int& x) { x *= 2; }
__device__ int my_place() { return TID; }

KERNEL(tree) {
  __shared__ int s[1024];
  unsigned t = TID;
  s[t] = in[GID];
  SYNC();
  for (unsigned step = 512; step > 0; step >>= 1) {
    if (t < step && t + step < THREADS) s[t] += s[t + step];
    SYNC();
  }
  if (threadIdx.x == 0) OUT(0) = s[0];
}

KERNEL(live_scalars_arrays_and_structs) {
  __shared__ int s[1024];
  int v = in[GID], w[3] = {v, TID, n}, unsized[] = {1, v}, *p = w + 1, later;
  Pair pair{v, 2}, copy = pair;
  auto wide = v * 3ll;
  const Count fixed = in[TID];
  const int table[2] = {4, 9};
  ROTATE(v);
  pair.bump(), later = v;
  ROTATE(*p);
  OUT(0) = v + w[1] + unsized[1] + sizeof unsized;
  OUT(1) = pair.sum() * copy.a + later;
  OUT(2) = wide + sizeof(wide) + fixed + table[v & 1];
}

KERNEL(references_and_escapes) {
  __shared__ int s[1024];
  int hidden = 3, doubled = n, &alias = hidden, &mine = s[TID], only_by_pointer = 1;
  int* p = &only_by_pointer;
  mine = TID;
  SYNC();
  alias += s[THREADS - 1 - TID];
  if (TID & 1) twice(doubled);
  *p += mine;
  SYNC();
  OUT(0) = hidden, OUT(1) = doubled, OUT(2) = *p;
}

KERNEL(shadowing) {
  __shared__ int s[1024];
  int x = threadIdx.x + shadowed, y = x + n, v = in[GID];
  OUT(0) = shadowed;
  int shadowed = v;
  {
    int n = 2, x = y * n;
    ROTATE(x);
    OUT(1) = x + y + shadowed;
    typedef char Count;
    for (int y = 0; y < 2; ++y) { Count c = x + y; ROTATE(v); v += c; }
  }
  OUT(2) = x + y + v + n;
}

KERNEL(early_returns) {
  __shared__ int s[1024];
  s[TID] = 0;
  SYNC();
  if (threadIdx.x >= n + 1) return;
  for (int round = 0; round < 4; ++round) {
    if (in[GID + round] % 7 == 0) { OUT(1) = round; return; }
    s[TID] += round + TID;
    SYNC();
    OUT(0) += s[THREADS - 1 - TID] + __syncthreads_count(1);
    if (BLOCK == 1 && round == 2) return;
  }
  switch (TID % 3) { case 0: return; case 1: OUT(2) = 1; break; default: OUT(2) = 2; }
  OUT(3) = __syncthreads_count(TID % 2);
}

KERNEL(uniform_jumps) {
  __shared__ int s[1024];
  int v = in[GID], turns = 0;
  while (true) {
    if (++turns == 2) v += 1;
    ROTATE(v);
    if (!__syncthreads_or(turns < 3)) break;
  }
  for (int i = 0, j = 9; i < j; i++, j -= 2) {
    if (i == 1) continue;
    if (in[BLOCK + i] % 2) ROTATE(v); else { v += j; SYNC(); }
    if (i == n) break;
  }
  do v /= 2; while (!__syncthreads_and(v < 10));
  OUT(0) = v, OUT(1) = turns;
}

KERNEL(changed_parameters) {
  __shared__ int s[1024];
  in += BLOCK;
  out += GID * 4;
  int before = n + threadIdx.x;
  n += 2;
  s[TID] = in[TID];
  SYNC();
  out[0] = s[THREADS - 1 - TID], out[1] = before + n;
}

KERNEL(values_as_they_were_when_declared) {
  __shared__ int cell;
  if (TID == 0) cell = 1;
  SYNC();
  int k = 1, first = cell, mixed = cell + threadIdx.x, sum = k + threadIdx.x;
  SYNC();
  k = 7;
  if (TID == 0) cell = 2;
  SYNC();
  OUT(0) = first, OUT(1) = mixed, OUT(2) = sum + k, OUT(3) = cell;
}

KERNEL(dynamic_and_global_shared) {
  extern __shared__ int dynamic[];
  int* mine = &dynamic[TID];
  *mine = my_place(), everyones[TID] = in[GID];
  SYNC();
  OUT(0) = dynamic[THREADS - 1 - TID] + everyones[0] + my_place();
}

namespace blocks {
template <class T, int Scale = 1> __device__ T total(T value, int limit = 1024) {
  static __shared__ T parts[1024];
  SYNC();
  parts[TID] = value;
  for (int step = limit / 2; step; step /= 2) {
    SYNC();
    if (TID < step && TID + step < THREADS) parts[TID] += parts[TID + step];
  }
  SYNC();
  if constexpr (Scale == 1) return parts[0];
  else return parts[0] * Scale;
}
}  // namespace blocks
__device__ void pass(int* s, int& value) { ROTATE(value); }
__device__ void pass(int* s, Pair& pair) { ROTATE(pair.a); }
KERNEL(helpers_and_templates) {
  __shared__ int s[1024];
  int v = in[GID];
  Pair pair = {TID, 1};
  pass(s, v), pass(s, pair);
  OUT(0) = blocks::total(v) + pair.a;
  OUT(1) = blocks::total<long, 3>(blocks::total(TID) + v);
}

KERNEL(a_lock_is_released_before_the_next_thread_runs) {
  __shared__ volatile int lock;
  __shared__ int sum;
  if (TID == 0) lock = 0, sum = 0;
  SYNC();
  while (lock) {}
  lock = 1;
  int seen = sum;
  if (threadIdx.x < 9) sum = seen + 1;
  lock = 0;
  SYNC();
  OUT(0) = sum;
}

KERNEL(a_reference_to_a_choice) {
  int a = in[GID], b = in[TID] + 1, &chosen = TID % 2 ? a : b;
  SYNC();
  OUT(0) = chosen;
}

struct Cell { const int* at; __device__ operator int() const { return *at; } };
__shared__ Cell cell;
KERNEL(a_conversion_that_reads) {
  __shared__ int value;
  cell.at = &value, value = 1;
  SYNC();
  auto copy = cell;
  int before = copy + threadIdx.x;
  SYNC();
  value = 2;
  SYNC();
  OUT(0) = before;
}

KERNEL(an_assertion_fails) { SYNC(); assert(GID != 70); OUT(0) = 1; }
KERNEL(a_lambda_within_a_region) { SYNC(); auto f = [&](int n) { return in[n + threadIdx.x]; }; OUT(0) = f(2); }

KERNEL(fibers_for_a_lambda_that_outlives_a_barrier) { int v = TID; auto f = [&] { return v; }; SYNC(); OUT(0) = f(); }
KERNEL(fibers_for_a_lambda_that_waits) { auto f = [] { return __syncthreads_count(1); }; OUT(0) = f(); }
KERNEL(fibers_for_a_varying_branch) { if (TID < 9) OUT(0) = __syncthreads_count(1); }
KERNEL(fibers_for_a_varying_loop) { for (int i = TID; i < 90; i += 32) OUT(0) += __syncthreads_count(1); }
KERNEL(fibers_for_a_varying_break) { for (int i = 0; i < 3; ++i) { if (TID == i) break; OUT(i) = __syncthreads_count(1); } }
KERNEL(fibers_for_a_call_that_may_be_skipped) { OUT(0) = TID < 5 ? 0 : __syncthreads_count(1); }
KERNEL(fibers_for_goto) { int i = 0; again: OUT(i) = __syncthreads_count(i); if (++i < 3) goto again; }
KERNEL(fibers_for_a_temporary) { const int& r = in[GID] + 1; SYNC(); OUT(0) = r; }
KERNEL(fibers_for_decltype) { int v = in[GID]; SYNC(); decltype(v) w = v; ++w; OUT(0) = v; }
KERNEL(fibers_for_an_odd_declaration) { Count (shadowed); shadowed = TID; SYNC(); OUT(0) = shadowed; }
__device__ int some_leave() { if (TID > 3) return 0; return __syncthreads_count(1); }
KERNEL(fibers_for_a_helper_that_some_leave) { OUT(0) = some_leave(); }
KERNEL(fibers_where_a_parting_fails) { if (TID < 9) SYNC(); else SYNC(); }
