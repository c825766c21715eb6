// cub::BlockScan takes a callback that carries a running prefix.
#include <cub/block/block_scan.cuh>
struct Running { int total; __device__ int operator()(int sum) { int old = total; total += sum; return old; } };
__global__ void k(const int* in, int* out) {
  typedef cub::BlockScan<int, 256> Scan;
  __shared__ typename Scan::TempStorage temp;
  Running prefix{0};
  for (int at = threadIdx.x; at < 4096; at += 256) { int v = in[at]; Scan(temp).ExclusiveSum(v, v, prefix); __syncthreads(); out[at] = v; }
}
