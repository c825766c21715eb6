__global__ void barriers(PARAMETERS) {
  __shared__ int sums[64];
  sums[T] = x[I];
  for (int step = 32; step > 0; step /= 2) {
    __syncthreads();
    if (T < step) sums[T] += sums[T + step];
  }
  if (T == 0) atomicAdd(y, sums[0]);
}

__global__ void warp_barriers_carry_on_from_each_other(PARAMETERS) {
  __shared__ int tile[64];
  tile[T] = T;
  __syncwarp(3u << (T & 30));
  __syncwarp(5u << (T & 29));
  y[I] = tile[T ^ 3];
}

__global__ void many_store_the_same(PARAMETERS) {
  if (x[I] % 3) y[0] = 1;
  y[64 + T] = x[T];
  __syncthreads();
  y[512 + I] = y[64 + (T ^ 33)];
}

__global__ void neighbours_have_bytes_of_one_word(PARAMETERS) {
  ((char*)y)[4 * T + blockIdx.x] = I;
}

__global__ void the_last_block_sums(PARAMETERS) {
  __shared__ bool is_last;
  y[64 + I] = I;
  __threadfence();
  __syncthreads();
  if (T == 0) is_last = atomicAdd(y, 1) == 3;
  __syncthreads();
  if (is_last) y[512 + T] = y[64 + T] + y[128 + T] + y[192 + T] + y[256 + T];
}

__global__ void each_block_waits_for_the_one_before(PARAMETERS) {
  if (blockIdx.x > 0 && T == 0)
    while (!((volatile int*)y)[blockIdx.x - 1]) {}
  __syncthreads();
  y[64 + (I + blockIdx.x) % 64] += 1;
  __syncthreads();
  if (T == 0) __threadfence(), ((volatile int*)y)[blockIdx.x] = 1;
}

__global__ void every_thread_takes_a_lock(PARAMETERS) {
  while (atomicCAS(y, 0, 1)) {}
  __threadfence();
  y[1] += 1;
  __threadfence();
  atomicExch(y, 0);
}

__global__ void a_load_starts_a_loop_of_swaps(PARAMETERS) {
  int old = *y, assumed;
  do old = atomicCAS(y, assumed = old, old * 3 + 1);
  while (old != assumed);
  if (I > y[1]) atomicMax(y + 1, I);
}

__global__ void a_warp_is_in_step_through_volatile(PARAMETERS) {
  __shared__ volatile int sums[64];
  sums[T] = x[I];
  __syncthreads();
  for (int step = 32; step > 0 && T < 32; step /= 2) sums[T] += sums[T + step];
  if (T == 0) y[blockIdx.x] = sums[0];
}

__global__ void one_warp_feeds_another_at_a_named_barrier(PARAMETERS) {
  __shared__ int tile[32];
  if (T < 32) {
    tile[T] = T;
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    y[I] = tile[63 - T];
  }
}

__global__ void a_read_that_is_not_made(PARAMETERS) {
  __shared__ int own;
  if (x[T] == 0) own = four;
  y[I] = T == four - 4 ? own : 0;
}

__global__ void a_pointer_is_made_from_two(PARAMETERS) {
  const int* from = x + I;
  int* to = T % 2 ? y : fresh;
  asm("" : "+l"(from));
  to[from - x] = 1;
}

__global__ void two_named_barriers_take_turns(PARAMETERS) {
  __shared__ int tile[32];
  for (int i = 0; i < four; ++i) {
    if (T < 32) {
      tile[T] = x[T + i];
      asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      y[I] += tile[63 - T];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
}

__global__ void the_last_block_resets_the_count(PARAMETERS) {
  __shared__ bool is_last;
  if (T == 0) is_last = atomicAdd(y, 1) == 3;
  __syncthreads();
  if (is_last && T == 40) y[0] = 0;
}

__global__ void a_flag_is_cleared_once_seen(PARAMETERS) {
  if (I == 64) *(volatile int*)y = 1;
  if (I > 0) return;
  while (!*(volatile int*)y) {}
  y[0] = 0;
}

__global__ void rows_with_gaps_store_the_same_across_a_line(PARAMETERS) {
  int at = 25 + T / 16 * 12 + T % 16;
  if (T % 16 < 13 && T % 5 != blockIdx.x) y[at] = x[at];
}
