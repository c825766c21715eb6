#include <cuda.h>
#include <cuda/barrier>
namespace tma = cuda::device::experimental;
using Barrier = cuda::barrier<cuda::thread_scope_block>;

// Doubles the tile of 2 rows of 4 that starts at row 1 and column 4, into the other tensor's corner.
extern "C" __global__ void k(const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to) {
    __shared__ alignas(128) float tile[8];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ Barrier arrived;
    init(&arrived, 1);
    tma::fence_proxy_async_shared_cta();
    tma::cp_async_bulk_tensor_2d_global_to_shared(tile, &from, 4, 1, arrived);
    arrived.wait(cuda::device::barrier_arrive_tx(arrived, 1, sizeof tile));
    for (float& value : tile) value *= 2;
    tma::fence_proxy_async_shared_cta();
    tma::cp_async_bulk_tensor_2d_shared_to_global(&to, 0, 0, tile);
    tma::cp_async_bulk_commit_group();
    tma::cp_async_bulk_wait_group_read<0>();
}
