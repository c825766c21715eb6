// The execution model on AMD. It stands in for hipRTC's built-in header, which changes with each
// release and has operators and warp calls that clash with CUDA's.
#pragma once

// As under NVRTC, a function with no qualifier is device code.
#pragma clang force_cuda_host_device begin

#define __CUDACC__ 1
#define __CUDA_ARCH__ 800
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 4
#define __CUDACC_VER_BUILD__ 0
#define __HIP_PLATFORM_AMD__ 1
#ifndef __HIPCC_RTC__
#define __HIPCC_RTC__ 1
#endif

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __device__
#define __grid_constant__
#define __forceinline__ inline __attribute__((always_inline))
#if !__has_feature(cuda_noinline_keyword)
#define __noinline__ __attribute__((noinline))
#endif
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define __maxnreg__(...)
#define __launch_bounds__(...) \
  __attribute__((amdgpu_flat_work_group_size(1, __offhand::first_bound(__VA_ARGS__))))

#include <offhand/sizes.h>

extern "C" {
int printf(const char*, ...);
__attribute__((const)) size_t __ockl_get_num_groups(unsigned);
}

// A property has the type `unsigned`, so it can go to printf and to templates.
#define __OFFHAND_AXIS(axis, value) \
  __declspec(property(get = get_##axis)) unsigned axis; \
  static __forceinline__ unsigned get_##axis() { return value; }
#define __OFFHAND_INDEX(name, along_x, along_y, along_z) \
  struct __offhand_##name { \
    __OFFHAND_AXIS(x, along_x) __OFFHAND_AXIS(y, along_y) __OFFHAND_AXIS(z, along_z) \
    __forceinline__ operator uint3() const { return {x, y, z}; } \
    __forceinline__ operator dim3() const { return {x, y, z}; } \
  }; \
  static constexpr __offhand_##name name{};
#define __OFFHAND_REGISTERS(name, stem) __OFFHAND_INDEX(name, stem##_x(), stem##_y(), stem##_z())
__OFFHAND_REGISTERS(threadIdx, __builtin_amdgcn_workitem_id)
__OFFHAND_REGISTERS(blockIdx, __builtin_amdgcn_workgroup_id)
__OFFHAND_REGISTERS(blockDim, __builtin_amdgcn_workgroup_size)
__OFFHAND_INDEX(gridDim, __ockl_get_num_groups(0), __ockl_get_num_groups(1), __ockl_get_num_groups(2))

__OFFHAND_FN void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
// The device library's reduction counts on every wavefront of the block, and some may have exited.
__OFFHAND_FN int __syncthreads_count(int predicate) {
  __shared__ int total;
  __syncthreads();
  __hip_atomic_store(&total, 0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  if (predicate) __hip_atomic_fetch_add(&total, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  return total;
}
__OFFHAND_FN int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }
__OFFHAND_FN int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }

// The lanes of a wavefront run in step, so only memory needs ordering.
__OFFHAND_FN void __syncwarp(unsigned long long = 0) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// From ROCm 7, clang assumes that an atomic's memory is neither the host's nor another device's.
#if __has_extension(clang_atomic_attributes)
#define __OFFHAND_ANY_MEMORY [[clang::atomic(fine_grained_memory, remote_memory)]]
#else
#define __OFFHAND_ANY_MEMORY
#endif

#define __trap() __builtin_trap()
#define __brkpt() __builtin_trap()
extern "C" __attribute__((device, used, noreturn)) inline void __cxa_pure_virtual() { __builtin_trap(); }
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) \
  ((__VA_ARGS__) ? (void)0 \
                 : (printf("%s:%d: assertion `%s` failed\n", __FILE__, __LINE__, #__VA_ARGS__), __trap()))
#endif

// What wavefront.h builds on.
namespace __wave {
#if defined(__GFX8__) || defined(__GFX9__)
constexpr int lanes = 64;
#else
constexpr int lanes = 32;
#endif
__OFFHAND_FN unsigned lane() {
  return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
}
__OFFHAND_FN unsigned long long ballot(bool predicate) {
  constexpr int not_equal = 33;
  return __builtin_amdgcn_uicmp(predicate, 0, not_equal);
}
__OFFHAND_FN int permute(int word, unsigned source) {
  return __builtin_amdgcn_ds_bpermute(source * 4, word);
}
}  // namespace __wave

#include <offhand/wavefront.h>
