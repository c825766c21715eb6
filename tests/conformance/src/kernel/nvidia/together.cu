#include <cooperative_groups.h>
namespace cg = cooperative_groups;

// Each block reads what the next one wrote.
__global__ void across_grid(int* written, int* read) {
    written[blockIdx.x] = blockIdx.x;
    cg::this_grid().sync();
    read[blockIdx.x] = written[(blockIdx.x + 1) % gridDim.x];
}

// Each block reads the shared memory of the next in its cluster.
__device__ void pass_round(int* read) {
    __shared__ int own;
    cg::cluster_group cluster = cg::this_cluster();
    own = blockIdx.x;
    cluster.sync();
    read[blockIdx.x] = *cluster.map_shared_rank(&own, (cluster.block_rank() + 1) % cluster.num_blocks());
    cluster.sync();
}
__global__ void across_cluster(int* read) { pass_round(read); }
__global__ void __cluster_dims__(2) across_pair(int* read) { pass_round(read); }
