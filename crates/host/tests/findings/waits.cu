__global__ void threads_exit_before_a_barrier(PARAMETERS) {
  __shared__ int tile[64];
  if (T >= 10 * four) {
    y[I] = 0;
    return;
  }
  tile[T] = T;
  __syncthreads();
  y[I] = tile[39 - T];
}

__global__ void threads_go_around_a_barrier(PARAMETERS) {
  if (T < 16) __syncthreads();  // barrier
  y[I] = 1;  // barrier
}

__global__ void threads_wait_at_two_barriers(PARAMETERS) {
  if (T < 32) {
    y[I] = 1;
    __syncthreads();  // barrier
  } else {
    y[I + 512] = 2;
    __syncthreads();  // barrier
  }
}

__global__ void lanes_exit_before_a_shuffle(PARAMETERS) {
  if (T % 32 >= 4 * four) return;
  int sum = x[I];
  for (int step = 8; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (T % 32 == 0) y[I] = sum;
}

__global__ void a_shuffle_reads_a_lane_that_has_exited(PARAMETERS) {
  if (T >= 20) return;
  int sum = x[I];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);  // mask
  if (T == 0) y[I] = sum;  // mask
}

__global__ void a_lane_is_not_in_its_mask(PARAMETERS) {
  y[I] = __shfl_sync(0xffff, x[I], 0);  // mask
}

__global__ void a_lane_goes_around_a_vote(PARAMETERS) {
  int votes = 0;
  if (T % 32 < 16) votes = __ballot_sync(~0u, x[I] & 1);  // mask
  y[I] = votes;  // mask
}

__global__ void a_lane_waits_elsewhere(PARAMETERS) {
  if (T % 32 < 16) __syncwarp();  // mask
  __syncthreads();  // mask
}

__global__ void lanes_meet_from_two_arms(PARAMETERS) {
  __shared__ int tile[64];
  if (T % 2) {
    tile[T] = 1;
    __syncwarp();
    y[I] = tile[T - 1];
  } else {
    tile[T] = x[I];
    __syncwarp();
    y[I + 512] = tile[T + 1] + 1;
  }
}

__global__ void a_plain_flag_is_read_once(PARAMETERS) {
  while (x[0] != 1) {}  // failure
}
