#include <cooperative_groups.h>
namespace cg = cooperative_groups;

// In each step, every thread takes the value of one in another block.
__global__ void rotate(unsigned* values, int steps) {
    cg::grid_group grid = cg::this_grid();
    while (steps--) {
        unsigned value = values[(grid.thread_rank() + 100) % grid.size()];
        grid.sync();
        values[grid.thread_rank()] = value;
        cg::sync(grid);
    }
}

__global__ void ask(unsigned* answer) {
    if (blockIdx.x == 0) *answer = cg::this_grid().is_valid();
}

__global__ void leave(unsigned block, int steps) {
    for (int step = 0; step <= steps; ++step) {
        if (blockIdx.x == block && step == steps) return;
        cg::this_grid().sync();
    }
}
