// A warp-aggregated increment that both arms of a branch call sees only the lanes of its own arm.
#include <cooperative_groups.h>
namespace cg = cooperative_groups;
__device__ int atomicAggInc(int* counter) {
  cg::coalesced_group g = cg::coalesced_threads();
  int first;
  if (g.thread_rank() == 0) first = atomicAdd(counter, g.size());
  return g.shfl(first, 0) + g.thread_rank();
}
__global__ void k(const int* in, int* out) {
  if (in[blockIdx.x * blockDim.x + threadIdx.x] % 3 == 0) atomicAggInc(out);
  else atomicAggInc(out + 1);
}
