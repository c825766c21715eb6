#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
extern "C" __global__ void k(float* x) {
    using Sort = cub::BlockRadixSort<float, 256, 1>;
    using Reduce = cub::BlockReduce<float, 256>;
    __shared__ Sort::TempStorage sorting;
    __shared__ Reduce::TempStorage reducing;
    float keys[1] = {x[threadIdx.x]};
    Sort(sorting).SortDescending(keys);
    float sum = Reduce(reducing).Sum(keys[0]);
    x[threadIdx.x] = threadIdx.x ? keys[0] : sum;
}
