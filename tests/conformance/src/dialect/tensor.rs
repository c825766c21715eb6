//! Tensor cores, and inline PTX, which only NVIDIA's GPUs and the warp form have.

use offhand::{Device, Launch, Source};

use super::assert_refused;
use crate::harness::{Outcome, runs_ptx};

const CAUSE: &str = "only on NVIDIA GPUs, and on the CPU with clang";

/// What the kernel `k` leaves in `values`, or `None` where it is rightly refused.
fn run_or_refuse(device: &Device, source: &str, values: &[i32]) -> Outcome<Option<Vec<i32>>> {
    if !runs_ptx(device)? {
        return assert_refused(device, source, CAUSE).map(|()| None);
    }
    #[cfg(feature = "real")]
    super::real::assert_refused(&source.into(), CAUSE);
    let (kernel, stream) = (device.compile(Source::new(source))?.kernel("k")?, device.stream()?);
    let mut buffer = stream.upload(values)?;
    unsafe { stream.launch(&kernel, Launch::new(1, 32), (&mut buffer,))? };
    Ok(Some(stream.download(&buffer)?))
}

/// Each product is `a * b + c`, with `a(i, j) = (i + 2 j) % 5`, `b(i, j) = (3 i + j) % 4` and
/// `c(i, j) = i - j`.
const PRODUCTS: &str = "#include <mma.h>
    using namespace nvcuda::wmma;
    template <int M, int N, int K, class T, class Sum, class A, class B> __device__ void product(int* out) {
        fragment<matrix_a, M, N, K, T, A> a;
        fragment<matrix_b, M, N, K, T, B> b;
        fragment<accumulator, M, N, K, Sum> c;
        __shared__ __align__(32) double memory[3][128];
        auto *left = (decltype(+a.x))memory[0], *right = (decltype(+a.x))memory[1];
        Sum* sums = (Sum*)memory[2];
        const bool rows_a = std::is_same_v<A, row_major>, rows_b = std::is_same_v<B, row_major>;
        const int lda = rows_a ? K : M < 16 && K > 8 ? 16 : M, ldb = !rows_b ? K : N < 16 && K > 8 ? 16 : N;
        for (int at = threadIdx.x; at < M * K; at += 32)
            left[rows_a ? at : at % K * lda + at / K] = float((at / K + 2 * (at % K)) % 5);
        for (int at = threadIdx.x; at < K * N; at += 32)
            right[rows_b ? at / N * ldb + at % N : at % N * K + at / N] = float((3 * (at / N) + at % N) % 4);
        for (int at = threadIdx.x; at < M * N; at += 32) sums[at % N * M + at / N] = float(at / N - at % N);
        __syncthreads();
        load_matrix_sync(a, left, lda);
        load_matrix_sync(b, right, ldb);
        load_matrix_sync(c, sums, M, mem_col_major);
        mma_sync(c, a, b, c);
        __syncthreads();
        store_matrix_sync(sums, c, N, mem_row_major);
        __syncthreads();
        for (int at = threadIdx.x; at < M * N; at += 32) out[at] = float(sums[at]);
    }
    __global__ void k(int* out) {
        product<16, 16, 16, half, float, row_major, col_major>(out);
        product<32, 8, 16, half, half, col_major, row_major>(out + 256);
    #if __CUDA_ARCH__ >= 800
        product<8, 32, 16, __nv_bfloat16, float, row_major, row_major>(out + 512);
        product<32, 8, 16, signed char, int, col_major, col_major>(out + 768);
        product<16, 16, 8, precision::tf32, float, row_major, col_major>(out + 1024);
        product<8, 8, 4, double, double, row_major, col_major>(out + 1280);
    #endif
        out[1536] = __CUDA_ARCH__ >= 800 ? 6 : 2;
    }";

cases! {
    fn wmma_multiplies_each_type_in_each_shape_and_layout(device) {
        let out = super::run(device, PRODUCTS, Launch::new(1, 32), &[0; 1537])?;
        let shapes = [[16, 16, 16], [32, 8, 16], [8, 32, 16], [32, 8, 16], [16, 16, 8], [8, 8, 4]];
        assert!(out[1536] >= 2);
        for ([m, n, k], found) in shapes.into_iter().zip(out.chunks(256)).take(out[1536] as usize) {
            let element = |i, j| (0..k).map(|l| (i + 2 * l) % 5 * ((3 * l + j) % 4)).sum::<i32>() + i - j;
            let expected = Vec::from_iter((0..m * n).map(|at| element(at / n, at % n)));
            assert_eq!(found[..expected.len()], expected, "{m} x {n} x {k}");
        }
    }

    fn inline_ptx_takes_an_address_in_shared_memory(device) {
        let source = r#"
            __global__ void k(int* x) {
                __shared__ int lanes[32];
                lanes[threadIdx.x] = threadIdx.x;
                __syncthreads();
                int found = 0;
                asm volatile("ld.shared.u32 %0, [%1];" : "=r"(found)
                    : "r"(unsigned(__cvta_generic_to_shared(lanes + 31 - threadIdx.x))) : "memory");
                x[threadIdx.x] = found;
            }"#;
        if let Some(out) = run_or_refuse(device, source, &[0; 32])? {
            assert_eq!(out, Vec::from_iter((0..32).rev()));
        }
    }

    fn inline_ptx_runs_or_fails_only_the_kernels_that_reach_it(device) {
        let source = r#"
            #define LANE(to) asm volatile("mov.u32 %0, %%laneid;" : "=r"(to))
            template <bool Ptx> __device__ int lane() {
                int found = -threadIdx.x;
                if (Ptx) LANE(found);
                asm volatile("" ::: "memory");
                return found;
            }
            __global__ void k(int* x) { x[threadIdx.x] = lane<PTX>(); }"#;
        let out = super::run(device, source.replace("PTX", "false"), Launch::new(1, 2), &[9, 9])?;
        assert_eq!(out, [0, -1]);
        if let Some(out) = run_or_refuse(device, &source.replace("PTX", "true"), &[9; 32])? {
            assert_eq!(out, Vec::from_iter(0..32));
        }
    }
}
