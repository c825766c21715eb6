//! Vector types, the standard library, HIP's spellings, `printf`, and what is refused.

use offhand::{Launch, Source};

use super::{assert_refused, run};
use crate::harness::{child, parent_message};

cases! {
    fn vectors_and_the_standard_library_are_as_under_nvcc(device) {
        let source = r#"
            #include <algorithm>
            #include <array>
            #include <cfloat>
            #include <climits>
            #include <cstdint>
            #include <cuComplex.h>
            #include <cuda/std/limits>
            #include <limits>
            #include <math_constants.h>
            #include <type_traits>
            #define N 3
            #define T float
            using namespace std;
            template <class V, size_t Size, size_t Alignment>
            constexpr bool laid_out = sizeof(V) == Size && alignof(V) == Alignment;
            static_assert(laid_out<char3, 3, 1> && laid_out<uchar4, 4, 4> && laid_out<float2, 8, 8>);
            static_assert(laid_out<float3, 12, 4> && laid_out<int4, 16, 16> && laid_out<double4, 32, 16>);
            static_assert(is_same_v<decay_t<const int (&)[2]>, const int*> && !is_integral<float>::value);
            static_assert(is_same_v<make_unsigned_t<int64_t>, uint64_t> && is_signed_v<T>);
            static_assert(is_same_v<conditional_t<false, int, common_type_t<int, T>>, T>);
            static_assert(is_convertible_v<int, T> && !is_convertible_v<int*, T> && offsetof(int4, z) == 8);
            static_assert(numeric_limits<short>::min() == -32768 && numeric_limits<size_t>::max() == SIZE_MAX);
            static_assert(cuda::std::numeric_limits<T>::lowest() == -FLT_MAX && INT_MIN == INT32_MIN);
            static_assert(__CUDA_ARCH__ >= 500 && __CUDACC_VER_MAJOR__ >= 12 && CUDART_VERSION >= 12000);
            __device__ float3 operator+(float3 a, float3 b) { return make_float3(a.x + b.x, a.y + b.y, a.z + b.z); }
            __device__ float3 fminf(float3 a, float b) { return {fminf(a.x, b), fminf(a.y, b), fminf(a.z, b)}; }
            template <class V, enable_if_t<is_floating_point_v<V>, int> = 0> __device__ V twice(V x) { return 2 * x; }
            template <size_t... I> __device__ T add(const array<T, N>& a, index_sequence<I...>) { return (a[I] + ...); }
            __global__ void __launch_bounds__(32, 2) k(T* __restrict__ x) {
                constexpr T lowest = -numeric_limits<T>::infinity();
                const float4 v = __ldg((const float4*)x);
                array<T, N> a = {v.x, v.y, v.z};
                auto [low, high] = make_pair(std::min(v.x, v.y), std::max({v.x, v.w, v.y}));
                swap(low, high);
                T* block = new T[2]{v.y, v.z};
                *x++ = fminf(float3{v.x, v.y, v.z} + make_float3(1, 1, 1), 3.5f).z;
                *x++ = add(a, make_index_sequence<N>()) + twice(block[1]);
                *x++ = low - high + min(1, int(v.w)) + max(v.x, lowest) + clamp(v.w, 0.0f, 2.0f);
                *x++ = cuCimagf(cuCdivf(cuCmulf({v.x, v.y}, {v.z, v.w}), make_cuComplex(0, 1)));
                *x++ = CUDART_PI_F + std::sqrt(v.w) + std::abs(-v.x);
                for (int step : {10, 20}) *x += step;
                delete[] block;
            }"#;
        let x = run(device, source, Launch::new(1, 1), &[1f32, 2.0, 3.0, 4.0, 0.0, 0.0])?;
        assert_eq!(x, [3.5, 12.0, 7.0, 5.0, std::f32::consts::PI + 2.0 + 1.0, 30.0]);
    }

    fn a_kernel_may_be_declared_before_it_is_defined(device) {
        let plain = "
            __global__ void k(int*);
            int unqualified(int x) { return x + 1; }
            __global__ void k(int* x) {
                struct Local { int twice(int y) { return 2 * y; } };
                *x = Local().twice(unqualified(*x));
            }";
        let from_macros = r#"
            #define DECLARE(name) extern "C" __global__ void name(int*);
            #define DEFINE(name) extern "C" __global__ void name(int* x) { *x = 8; }
            DECLARE(k)
            DEFINE(k)"#;
        for source in [plain, from_macros] {
            assert_eq!(run(device, source, Launch::new(1, 1), &[3])?, [8]);
        }
        let module = device.compile("
            template <int N> __global__ void k(int*);
            template <int N> __global__ void k(int* x) { *x = N; }
            template <> __global__ void k<2>(int* x) { *x = 0; }
            template __global__ void k<1>(int*);")?;
        assert_eq!(module.kernels(["k<1>", "k<2>"])?.len(), 2);
    }

    fn four_float8_values_come_from_two_pairs(device) {
        let source = "
            #include <cuda_fp8.h>
            __global__ void k(float4* x) {
                __half2 low = __floats2half2_rn(x->z, x->w), high = __floats2half2_rn(x->x, x->y);
                *x = float4(__nv_fp8x4_e4m3(low, high));
            }";
        assert_eq!(run(device, source, Launch::new(1, 1), &[1f32, 2.0, 3.0, 4.0])?, [3.0, 4.0, 1.0, 2.0]);
    }

    fn what_nvcc_lets_pass_is_accepted(device) {
        let source = r#"
            typedef struct { __extension__ union { short low; int both; }; } Word;
            static __inline__ __device__ int zeros(unsigned x) { return __builtin_ctz(x) + __builtin_clz(x); }
            __global__ void k(int* x) {
                register Word word;
                __builtin_memcpy(&word, x, sizeof word);
                int2 narrowed = {word.low * 1.5f, threadIdx.x};
                __asm__ __volatile__("" ::: "memory");
                __builtin_nontemporal_store(__builtin_nontemporal_load(x), x);
                *x = narrowed.x + zeros(word.both) + (word.low < __builtin_inff()) + (unsigned __int128)*x * 2;
            }"#;
        assert_eq!(run(device, source, Launch::new(1, 1), &[12])?, [18 + 30 + 1 + 24]);
    }

    fn a_macro_may_hold_statements_and_take_its_arguments_type(device) {
        let source = "#define LARGER(a, b) ({ __typeof__(a) first = (a); typeof(b) second = (b); first > second ? first : second; })
            #define TWICE(block) block block
            __global__ void k(int* x) {
                x[2] = LARGER(x[0]++, x[1]) + ({ 10; }) + int2({1, 2}).y;
                TWICE({ ++x[1]; });
                ({ (void)++x[0]; });
                ({ ++x[0];; });
            }";
        assert_eq!(run(device, source, Launch::new(1, 1), &[7, 3, 0])?, [10, 5, 19]);
    }

    fn a_hip_file_runs_on_any_size_of_warp(device) {
        let source = "#include <hip/hip_runtime.h>\n#include <hip/hip_fp16.h>\n#include <hip/hip_bf16.h>
            #define T float
            __global__ void k(T* x) {
                HIP_DYNAMIC_SHARED(T, spare)
                float2 v = 2 * make_float2(hipThreadIdx_x, 1) - make_float2(0, 1);
                v *= make_float2(1, 3);
                spare[hipThreadIdx_x] = __half(v.y) + __half(__hip_bfloat16(1));
                for (int delta = warpSize / 2; delta; delta /= 2) v.x += __shfl_down(v.x, delta);
                int voters = __popcll(__ballot(hipThreadIdx_x % 2));
                if (__lane_id() == 0) unsafeAtomicAdd(x, v.x), atomicAdd(x + 1, voters);
                if (v != -v) atomicMax(x + 2, spare[hipThreadIdx_x] + __bitextract_u32(__bitinsert_u32(~0u, 0, 4, 3), 4, 3));
            }";
        let launch = Launch::new(1, 128).shared_bytes(512);
        assert_eq!(run(device, source, launch, &[0f32; 3])?, [128.0 * 127.0, 64.0, 4.0]);
    }

    fn a_hip_file_takes_its_paths_for_a_device_and_may_call_hipcub_cub(device) {
        let source = "#include <hip/hip_runtime.h>\n#include <hip/hip_cooperative_groups.h>\n#include <hipcub/hipcub.hpp>
            namespace cub = hipcub;
            namespace cg = cooperative_groups;
            template <unsigned N> __device__ int rank(cg::thread_block_tile<N, cg::thread_block>& tile) { return tile.thread_rank(); }
            __global__ void k(int* x) {
                auto tile = cg::tiled_partition<2>(cg::this_thread_block());
            #if __HIP_DEVICE_COMPILE__ && !(defined(__HIP_PLATFORM_AMD__) && defined(__CUDA_ARCH__))
                x[threadIdx.x] = cub::Sum()(x[threadIdx.x], rank(tile));
            #endif
            }";
        assert_eq!(run(device, source, Launch::new(1, 4), &[5; 4])?, [5, 6, 5, 6]);
    }

    fn a_file_may_bring_its_own_versions_of_built_in_names(device) {
        let source = "
            #define NDEBUG
            #include <assert.h>
            typedef unsigned long long uint64_t;
            struct half { int bits; };
            struct cuComplex { int r; };
            namespace std { template <class A, class B> struct is_same { enum { value = 4 }; }; }
            template <class T> __device__ T max(T a, T b, T c) { return max(a, max(b, c)); }
            __device__ float atomicMax(float* p, float v) { return 8; }
            __global__ void k(int* x) {
                assert(x == 0);
                uint64_t one = half{1}.bits;
                *x = one + cuComplex{2}.r + std::is_same<int, int>::value + atomicMax((float*)x, 1.0f) + max(1, 16, 2);
            }";
        assert_eq!(run(device, source, Launch::new(1, 1), &[0])?, [31]);
    }

    fn names_of_a_header_that_is_not_included_are_left_to_the_file(device) {
        let source = "#include <thrust/sort.h>\n#include <cuda/std/limits>
            using namespace std;
            using namespace thrust;
            typedef int real;
            __device__ void barrier() { __syncthreads(); }
            __global__ void k(real* x) {
                real tie = cuda::std::numeric_limits<signed char>::max();
                barrier();
                *x = tie;
            }";
        assert_eq!(run(device, source, Launch::new(1, 1), &[0])?, [127]);
    }

    fn every_built_in_header_goes_with_every_other(device) {
        let source = "#include <cooperative_groups.h>\n#include <cub/cub.cuh>\n#include <cuda/barrier>
            #include <cuda_fp8.h>\n#include <curand_kernel.h>\n#include <mma.h>\n#include <thrust/complex.h>
            namespace cg = cooperative_groups;
            __global__ void k(int* x) {
                typedef std::aligned_storage_t<sizeof(cudaPitchedPtr), std::alignment_of_v<hipExtent>> Room;
                static_assert(sizeof(Room) == 32 && sizeof(cuda::barrier<cuda::thread_scope_block>) == 8);
                static_assert(sizeof(curandState) == 48 && sizeof(curandStatePhilox4_32_10_t) == 64);
                static_assert(sizeof(__nv_fp8_e4m3) + sizeof(cuComplex) + sizeof(thrust::complex<float>) == 17);
                int one = __fadd_rz(normcdff(9), __vadd2(0, 0)) * CUDART_ONE_F + nvcuda::wmma::mem_row_major;
                one = cub::Max()(one, std::numeric_limits<int32_t>::min());
                x[threadIdx.x] = cg::reduce(cg::tiled_partition<32>(cg::this_thread_block()), one, cg::plus<int>());
            }";
        assert_eq!(run(device, source, Launch::new(1, 32), &[0; 32])?, [32; 32]);
    }

    fn constants_may_come_from_others_and_a_class_may_be_abstract(device) {
        let source = "const float scale = 4.0, shift = 1;
            static const double inverse = 1 / scale;
            const float twice = 2 * inverse;
            struct Shape { __device__ virtual float area() const = 0; __device__ __noinline__ Shape() {} };
            struct Square : Shape { __device__ float area() const override { return twice + shift; } };
            __global__ void k(float* x) { *x = Square().area(); }";
        assert_eq!(run(device, source, Launch::new(1, 1), &[0f32])?, [1.5]);
    }

    fn printf_reaches_standard_output(device) {
        let Some(word) = parent_message() else {
            let output = child(device, "printf_reaches_standard_output", "thread")?.output()?;
            let text = String::from_utf8(output.stdout)?;
            assert!(output.status.success() && text.contains("thread 2: 1.50 0x1000000000\n"), "{text}");
            return Ok(());
        };
        let source = Source::new(r#"#include <stdio.h>
            __global__ void k(float* x) {
                assert(*x > 1 && "it is set");
                if (threadIdx.x == 2) printf("%s %u: %.2f %#llx\n", WORD, threadIdx.x, *x, 1ull << 36);
            }"#);
        run(device, source.define("WORD", format!("{word:?}")), Launch::new(1, 4), &[1.5f32])?;
    }

    fn what_cannot_work_is_an_error_that_names_it(device) {
        for (body, cause) in [
            ("*x = tex2D<float>(1, 0, 0);", "textures_are_not_supported"),
            ("cooperative_groups::tiled_partition<128>(cooperative_groups::this_thread_block());", "at most 32 threads"),
            ("k<<<1, 1>>>(x);", "launches_from_a_kernel_are_not_supported"),
            ("std::vector<float> list;", "vector"),
        ] {
            let includes = "#include <cooperative_groups.h>\n#include <vector>";
            assert_refused(device, &format!("{includes}\n__global__ void k(float* x) {{ {body} }}"), cause)?;
        }
    }

    fn a_file_full_of_textures_gets_one_short_error(device) {
        let source = "__global__ void k(float* x, cudaTextureObject_t a, cudaTextureObject_t b) {
            *x = tex2D<float>(a, 0, 0) + tex2D<float>(b, 0, 0);
        }";
        super::assert_refused(device, source, "textures_are_not_supported")?;
        let log = device.compile(source)?.kernel("k").err().map(|it| it.to_string()).unwrap_or_default();
        assert!(log.lines().count() <= 3, "{log}");
    }

    fn a_kernel_with_clusters_gets_an_error_that_names_them(device) {
        // Under NVRTC the attribute is NVIDIA's own, and its fate depends on the GPU.
        let source = "__global__ void
            #ifndef __OFFHAND_NVIDIA__
                __cluster_dims__(2, 1, 1)
            #endif
            k(float* x) {}";
        assert_refused(device, source, "clusters_are_not_supported")?;
        if device.id().backend == offhand::BackendKind::Host {
            let log = device.compile(source)?.kernel("k").err().map(|it| it.to_string()).unwrap_or_default();
            assert!(log.lines().next().is_some_and(|it| it.contains("clusters_are_not_supported")), "{log}");
        }
    }

    fn a_define_sets_the_architecture_where_no_gpu_does(device) {
        let source = Source::new("__global__ void k(int* x) {
            #ifdef __CUDACC_RTC__
                *x = 610;
            #else
                *x = __CUDA_ARCH__;
            #endif
            }");
        assert_eq!(run(device, source.define("__CUDA_ARCH__", 610), Launch::new(1, 1), &[0])?, [610]);
    }
}
