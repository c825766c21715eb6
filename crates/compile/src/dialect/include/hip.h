// The names that only HIP has.
#pragma once
#include <offhand/atomics.h>

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#define HIP_DYNAMIC_SHARED(T, name) extern __shared__ T name[];
#define unsafeAtomicAdd atomicAdd
#define safeAtomicAdd atomicAdd
#define atomicAddNoRet atomicAdd

#ifdef __OFFHAND_NVIDIA__
typedef unsigned long long hipTextureObject_t, hipSurfaceObject_t;
#endif
typedef struct ihipStream_t* hipStream_t;
typedef struct ihipEvent_t* hipEvent_t;

__OFFHAND_FN unsigned __lane_id() {
#ifdef __OFFHAND_AMD__
  return __wave::lane();
#else
  return __offhand::thread_rank() % 32;
#endif
}

__OFFHAND_FN unsigned long long __lanemask_eq() { return 1ull << __lane_id(); }
__OFFHAND_FN unsigned long long __lanemask_lt() { return __lanemask_eq() - 1; }
__OFFHAND_FN unsigned long long __lanemask_gt() {
#ifdef __OFFHAND_AMD__
  constexpr int lanes = __wave::lanes;
#else
  constexpr int lanes = 32;
#endif
  return ~0ull >> (64 - lanes) & ~(__lanemask_eq() | __lanemask_lt());
}

// A field of bits. Its place and its width are taken modulo the word's.
#define __OFFHAND_FIELDS(bits, T) \
  __OFFHAND_FN T __bitextract_u##bits(T word, unsigned place, unsigned width) { \
    return word >> place % bits & ((T(1) << width % bits) - 1); \
  } \
  __OFFHAND_FN T __bitinsert_u##bits(T word, T field, unsigned place, unsigned width) { \
    T mask = ((T(1) << width % bits) - 1) << place % bits; \
    return (word & ~mask) | (field << place % bits & mask); \
  }
__OFFHAND_FIELDS(32, unsigned)
__OFFHAND_FIELDS(64, __offhand::Unsigned<8>::type)
