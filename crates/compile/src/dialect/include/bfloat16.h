// __nv_bfloat16 and __nv_bfloat162: the upper half of a float.
#pragma once
#include <offhand/narrow.h>

namespace __offhand {
struct BfloatFormat {
  // It holds the product of two values exactly.
  typedef double Wide;

  static __OFFHAND_INLINE float widen(unsigned short bits) { return pun<float>(unsigned(bits) << 16); }
  static __OFFHAND_INLINE unsigned short narrow(float value) {
#if defined(__OFFHAND_HAS_PTX__) && __CUDA_ARCH__ >= 800
    unsigned short bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#else
    unsigned bits = pun<unsigned>(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
  }
};
}  // namespace __offhand

#define __OFFHAND_FORMAT __offhand::BfloatFormat
#define __OFFHAND_NAME(prefix, suffix) prefix##bfloat16##suffix
#define __OFFHAND_TYPE(suffix) __nv_bfloat16##suffix
#define __OFFHAND_BROADCAST __bfloat162bfloat162
#if defined(__OFFHAND_HAS_PTX__) && __CUDA_ARCH__ >= 800
#define __OFFHAND_PTX_TYPE "bf16"
#define __OFFHAND_PTX_ONLY_FUSES (__CUDA_ARCH__ < 900)
#define __OFFHAND_PTX_ATOMICS (__CUDA_ARCH__ >= 900)
#endif
#include <offhand/narrow_types.h>

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
typedef __nv_bfloat16 __hip_bfloat16;
typedef __nv_bfloat162 __hip_bfloat162;
typedef __nv_bfloat16_raw __hip_bfloat16_raw;
typedef __nv_bfloat162_raw __hip_bfloat162_raw;
typedef __nv_bfloat16 hip_bfloat16;

#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(1)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
