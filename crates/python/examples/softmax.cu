// One block for each row, whose threads are a power of two.
__global__ void softmax(const float* x, float* y, int columns) {
    extern __shared__ float partial[];
    int t = threadIdx.x;
    x += blockIdx.x * columns;
    y += blockIdx.x * columns;

    auto reduce = [&](float own, auto combine) {
        __syncthreads();
        partial[t] = own;
        for (int step = blockDim.x / 2; step > 0; step /= 2) {
            __syncthreads();
            if (t < step) partial[t] = combine(partial[t], partial[t + step]);
        }
        __syncthreads();
        return partial[0];
    };

    float most = -INFINITY, sum = 0;
    for (int i = t; i < columns; i += blockDim.x) most = fmaxf(most, x[i]);
    most = reduce(most, [](float a, float b) { return fmaxf(a, b); });
    for (int i = t; i < columns; i += blockDim.x) sum += expf(x[i] - most);
    sum = reduce(sum, [](float a, float b) { return a + b; });
    for (int i = t; i < columns; i += blockDim.x) y[i] = expf(x[i] - most) / sum;
}
