#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;
extern "C" __global__ void k(float* x) {
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    auto alike = cg::labeled_partition(cg::coalesced_threads(), int(threadIdx.x % 4));
    x[threadIdx.x] = cg::reduce(tile, x[threadIdx.x], cg::greater<float>()) + alike.size();
}
