__global__ void lanes_add_with_no_atomic(PARAMETERS) {
  y[blockIdx.x] += 1;  // race
}

__global__ void blocks_add_with_no_atomic(PARAMETERS) {
  if (T == 0) y[0] += 1;  // race
}

__global__ void a_block_reads_what_the_next_writes(PARAMETERS) {
  y[I] = I + 1;  // race
  y[512 + I] = y[I + 64];  // race
}

__global__ void a_read_follows_its_write_by_luck(PARAMETERS) {
  __shared__ int tile[64];
  tile[T] = T;  // race
  y[I] = tile[T % 32];  // race
}

__global__ void a_write_follows_a_read_by_luck(PARAMETERS) {
  __shared__ int tile[64];
  tile[T] = T;
  __syncthreads();
  y[I] = tile[T | 32];  // race
  tile[T] = x[I];  // race
}

__global__ void a_loop_lacks_its_second_barrier(PARAMETERS) {
  __shared__ int tile[64];
  for (int step = 0; step < four; ++step) {
    tile[T] = x[T + step];  // race
    __syncthreads();
    y[I] += tile[T | 32];  // race
  }
}

__global__ void a_pointer_may_be_to_either_array(PARAMETERS) {
  __shared__ int first[64], second[64];
  first[T] = second[T] = x[T];
  __syncthreads();
  y[I] = first[T | 32];  // race
  (four ? first : second)[T] = 7;  // race
  y[I + 512] = second[T];
}

__global__ void lanes_need_a_warp_barrier(PARAMETERS) {
  __shared__ int tile[64];
  tile[T] = T;  // race
  y[I] = tile[T ^ 1];  // race
}

__global__ void a_warp_barrier_orders_only_its_mask(PARAMETERS) {
  __shared__ int tile[64];
  tile[T] = T;  // race
  __syncwarp(T & 16 ? 0xffff0000 : 0xffff);
  y[I] = tile[T ^ 1];
  y[I] += tile[T ^ 16];  // race
}

__global__ void a_plain_read_meets_atomics(PARAMETERS) {
  __shared__ int count;
  if (T == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, 1);  // race
  if (T == 63) y[blockIdx.x] = count;  // race
}

__global__ void a_flag_has_no_fence(PARAMETERS) {
  if (T > 0) return;
  y[1 + blockIdx.x] = 1;  // race
  if (atomicAdd(y, 1) == 3)
    for (int i = 1; i <= four; ++i) y[9] += y[i];  // race
}

__global__ void a_fence_is_only_for_the_block(PARAMETERS) {
  if (T > 0) return;
  y[1 + blockIdx.x] = 1;  // race
  __threadfence_block();
  if (atomicAdd(y, 1) == 3)
    for (int i = 1; i <= four; ++i) y[9] += y[i];  // race
}

__global__ void a_write_comes_after_the_fence(PARAMETERS) {
  if (T > 0) return;
  __threadfence();
  y[1 + blockIdx.x] = 1;  // race
  if (atomicAdd(y, 1) == 3)
    for (int i = 1; i <= four; ++i) y[9] += y[i];  // race
}

__global__ void a_flag_is_read_while_others_set_it(PARAMETERS) {
  __shared__ int changed;
  if (T == 0) changed = 0;
  __syncthreads();
  if (x[T] % 8 == 1) changed = 1;  // race
  y[I] = changed;  // race
}

__global__ void one_of_many_readers_writes(PARAMETERS) {
  y[512 + I] = y[0];  // race
  __syncthreads();
  if (I == 255) y[0] = 1;  // race
}

__global__ void a_wide_store_covers_a_byte(PARAMETERS) {
  if (I == 0) ((int4*)y)[1] = make_int4(1, 2, 3, 4);  // race
  if (I == 40) ((char*)y)[31] = 9;  // race
}

__global__ void a_run_gives_several_kinds(PARAMETERS) {
  y[I] = x[1023 + T];  // out-of-bounds
  y[300 + T] = I;  // race
  y[512 + I] = fresh[I] + 1;  // unwritten
}

__global__ void between_two_uses_of_a_named_barrier(PARAMETERS) {
  __shared__ int tile[64];
  asm volatile("bar.sync 1, 64;" ::: "memory");
  tile[T] = x[I];  // race
  if (T >= 32) y[I] = tile[T - 32];  // race
  asm volatile("bar.sync 1, 64;" ::: "memory");
}

__global__ void warps_are_not_in_step_through_volatile(PARAMETERS) {
  __shared__ volatile int sums[64];
  sums[T] = x[I];  // race
  if (T < 32) y[I] = sums[T + 32] + sums[T ^ 1];  // race
}

__global__ void a_volatile_sum_is_not_atomic(PARAMETERS) {
  *(volatile int*)y += 1;  // race
}

__global__ void a_count_is_reset_unseen(PARAMETERS) {
  atomicAdd(y + blockIdx.x, 1);  // race
  if (T == 63) y[blockIdx.x] = 0;  // race
}

__global__ void the_first_to_count_resets_the_count(PARAMETERS) {
  if (T % 32 == 0 && atomicAdd(y + blockIdx.x, 1) == 0)  // race
    y[blockIdx.x] = 0;  // race
}

__global__ void rows_with_gaps_overlap_across_a_line(PARAMETERS) {
  if (T % 16 < 13 && blockIdx.x == 0) y[25 + T / 16 * 12 + T % 16] = T;  // race
}

__global__ void wide_neighbours_meet_narrow_ones(PARAMETERS) {
  if (I < 32) ((int4*)y)[3 + T] = make_int4(T, 1, 2, 3);  // race
  if (I >= 96 && I < 128) ((char*)y)[527 + T] = 9;  // race
}

__global__ void the_last_of_neighbouring_lanes_overruns(PARAMETERS) {
  __shared__ int tile[63];
  tile[T] = T;  // out-of-bounds
  __syncthreads();
  y[769 + I] = tile[T / 2];  // out-of-bounds
}
