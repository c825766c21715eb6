#include <cooperative_groups.h>
#include <cuda/pipeline>
#include <cuda_pipeline.h>

__global__ void a_copy_is_read_with_no_wait(PARAMETERS) {
  __shared__ int tile[64];
  __pipeline_memcpy_async(tile + T, x + I, 4);  // race
  __pipeline_commit();
  __syncthreads();
  y[I] = tile[63 - T];  // race
}

__global__ void a_thread_reads_its_own_copy_with_no_wait(PARAMETERS) {
  __shared__ int tile[64];
  __pipeline_memcpy_async(tile + T, x + I, 4);  // race
  __pipeline_commit();
  y[I] = tile[T];  // race
}

__global__ void a_wait_misses_what_is_not_committed(PARAMETERS) {
  __shared__ int tile[64];
  __pipeline_memcpy_async(tile + T, x + I, 4);  // race
  __pipeline_wait_prior(0);
  y[I] = tile[T];  // race
}

__global__ void the_wait_comes_after_the_barrier(PARAMETERS) {
  __shared__ int tile[64];
  __pipeline_memcpy_async(tile + T, x + I, 4);  // race
  __pipeline_commit();
  __syncthreads();
  __pipeline_wait_prior(0);
  y[I] = tile[T % 32];  // race
}

__global__ void a_wait_leaves_one_group_too_many(PARAMETERS) {
  __shared__ int first[64], second[64];
  __pipeline_memcpy_async(first + T, x + I, 4);
  __pipeline_commit();
  __pipeline_memcpy_async(second + T, x + I, 4);  // race
  __pipeline_commit();
  __pipeline_wait_prior(1);
  y[I] = first[T];
  y[512 + I] = second[T];  // race
}

__global__ void a_store_may_be_overtaken_by_a_copy(PARAMETERS) {
  __shared__ int tile[64];
  __pipeline_memcpy_async(tile + T, x + I, 4);  // race
  tile[T] = four;  // race
  asm volatile("cp.async.wait_all;" ::: "memory");
  y[I] = tile[T];
}

__global__ void three_stages_are_under_way(PARAMETERS) {
  __shared__ __align__(16) int stages[3][160];
  auto fetch = [&](int step) {
    if (T < 40 && step < four) __pipeline_memcpy_async(stages[step % 3] + 4 * T, x + 160 * step + 4 * T, 16, T & 6);
    __pipeline_commit();
  };
  fetch(0), fetch(1);
  for (int step = 0; step < four; ++step) {
    __pipeline_wait_prior(1);
    __syncthreads();
    fetch(step + 2);
    y[I] += stages[step % 3][159 - 2 * T];
  }
}

__global__ void each_lane_counts_its_own_groups(PARAMETERS) {
  __shared__ int tile[64];
  if (x[T] % 2) __pipeline_commit();
  __pipeline_memcpy_async(tile + T, x + I, 4);
  __pipeline_commit();
  if (x[T] % 3) __pipeline_commit(), __pipeline_wait_prior(1);
  else __pipeline_wait_prior(0);
  __syncwarp();
  y[I] = tile[T ^ 1];
}

__global__ void a_barrier_in_memory_waits_for_copies(PARAMETERS) {
  __shared__ int tile[64];
  __shared__ unsigned long long barrier;
  unsigned address = __cvta_generic_to_shared(&barrier), is_done;
  if (T == 0) asm volatile("mbarrier.init.shared.b64 [%0], 64;" :: "r"(address) : "memory");
  __syncthreads();
  __pipeline_memcpy_async(tile + T, x + I, 4);
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" :: "r"(address) : "memory");
  do asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                  : "=r"(is_done) : "r"(address) : "memory");
  while (!is_done);
  y[I] = tile[63 - T];
}

__global__ void both_stages_go_to_one_buffer(PARAMETERS) {
  __shared__ int tile[64];
  __pipeline_memcpy_async(tile + T, x + I, 4);  // race
  __pipeline_commit();
  __pipeline_memcpy_async(tile + T, x + 256 + I, 4);  // race
  __pipeline_commit();
  __pipeline_wait_prior(1);
  __syncthreads();
  y[I] = tile[63 - T];
}

__global__ void a_barrier_does_not_order_two_copies(PARAMETERS) {
  __shared__ __align__(16) int tile[256];
  __pipeline_memcpy_async(tile + 4 * T, x + 4 * T, 16);  // race
  __syncthreads();
  __pipeline_memcpy_async(tile + 254 - 4 * T, x + 2 * T, 8);  // race
}

__global__ void copies_of_the_same_may_overlap(PARAMETERS) {
  __shared__ __align__(16) int tile[128];
  for (int turn = 0; turn < four; ++turn) {
    __pipeline_memcpy_async(tile + T % 32 * 4, x + T % 32 * 4, 16);
    __syncthreads();
  }
  __pipeline_commit();
  __pipeline_wait_prior(0);
  y[I] = tile[T % 32 * 4];
}

__global__ void a_group_commits_and_waits_for_any_copy(PARAMETERS) {
  __shared__ int first[64], second[64], third[64];
  auto block = cooperative_groups::this_thread_block();
  __pipeline_memcpy_async(first + T, x + I, 4);
  cooperative_groups::memcpy_async(block, second, x, sizeof second);
  __pipeline_memcpy_async(third + T, x + I, 4);  // race
  __pipeline_commit();
  cooperative_groups::wait_prior<1>(block);
  y[I] = first[63 - T] + second[63 - T];
  y[I] += third[T];  // race
  cooperative_groups::wait(block);
  y[I] += third[63 - T];
}

__global__ void a_threads_pipeline_waits_for_any_copy(PARAMETERS) {
  __shared__ int tile[2][64];
  auto pipeline = cuda::make_pipeline();
  for (auto& stage : tile) {
    pipeline.producer_acquire();
    __pipeline_memcpy_async(stage + T, x + I, 4);
    pipeline.producer_commit();
  }
  cuda::pipeline_consumer_wait_prior<1>(pipeline);
  y[I] = tile[0][T];
  pipeline.consumer_wait();
  y[I] += tile[1][T];
}

__global__ void a_blocks_pipeline_waits_for_any_copy(PARAMETERS) {
  __shared__ int tile[64];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 1> state;
  auto pipeline = cuda::make_pipeline(cooperative_groups::this_thread_block(), &state);
  pipeline.producer_acquire();
  __pipeline_memcpy_async(tile + T, x + I, 4);
  pipeline.producer_commit();
  pipeline.consumer_wait();
  y[I] = tile[63 - T];
}

__global__ void a_thread_may_exit_with_a_copy_under_way(PARAMETERS) {
  __shared__ int tile[64];
  tile[T] = four;
  y[I] = tile[T];
  __pipeline_memcpy_async(tile + T, x + I, 4);
  if (T % 2) return;
  asm volatile("{ .reg .pred p; setp.ne.s32 p, %0, 0; @p cp.async.commit_group; @p cp.async.commit_group; }"
               :: "r"(four) : "memory");
  __pipeline_wait_prior(1);
  y[I] += tile[T];
}
