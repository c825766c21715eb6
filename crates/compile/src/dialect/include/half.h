// __half and __half2: IEEE 754's 16-bit format.
#pragma once
#include <offhand/narrow.h>

namespace __offhand {
struct HalfFormat {
  // It holds the product of two values exactly.
  typedef float Wide;

#if defined(__OFFHAND_HAS_PTX__)
  static __OFFHAND_INLINE float widen(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
  static __OFFHAND_INLINE unsigned short narrow(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  }
#elif defined(__OFFHAND_AMD__)
  static __OFFHAND_INLINE float widen(unsigned short bits) { return pun<_Float16>(bits); }
  static __OFFHAND_INLINE unsigned short narrow(float value) {
    // LLVM would join a product and this rounding as `a * b + 0`, which turns -0 into 0.
    if (!__builtin_constant_p(value)) asm("" : "+v"(value));
    return pun<unsigned short>(_Float16(value));
  }
#else
  // Compilers vectorise these, and not the processor's own conversions.
  static __OFFHAND_INLINE float widen(unsigned short bits) {
    unsigned size = bits & 0x7fff, moved = size << 13;
    unsigned small = pun<unsigned>(float(int(size)) * 0x1p-24f);
    unsigned large = moved + (size < 0x7c00 ? 112 << 23 : 224 << 23);
    return pun<float>((size < 0x400 ? small : large) | (bits & 0x8000u) << 16);
  }
  static __OFFHAND_INLINE unsigned short narrow(float value) {
    unsigned bits = pun<unsigned>(value), size = bits & 0x7fffffff;
    // Floats from a half up are spaced as the subnormal results are.
    unsigned small = pun<unsigned>(pun<float>(size) + 0.5f) - pun<unsigned>(0.5f);
    unsigned large = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    unsigned rounded = size < 113 << 23 ? small : large < 0x7c00 ? large : 0x7c00;
    return size > 0x7f800000 ? 0x7fff : rounded | (bits >> 16 & 0x8000);
  }
#endif
};
}  // namespace __offhand

#define __OFFHAND_FORMAT __offhand::HalfFormat
#define __OFFHAND_NAME(prefix, suffix) prefix##half##suffix
#define __OFFHAND_TYPE(suffix) __half##suffix
#define __OFFHAND_BROADCAST __half2half2
#if defined(__OFFHAND_HAS_PTX__) && __CUDA_ARCH__ >= 530
#define __OFFHAND_PTX_TYPE "f16"
#define __OFFHAND_PTX_ATOMICS (__CUDA_ARCH__ >= 700)
#elif defined(__OFFHAND_AMD__)
#define __OFFHAND_NATIVE_TYPE _Float16
#define __OFFHAND_NATIVE_FMA(a, b, c) \
  __builtin_fmaf16(__offhand::pun<_Float16>(a), __offhand::pun<_Float16>(b), __offhand::pun<_Float16>(c))
#endif
#include <offhand/narrow_types.h>

typedef __half half;
typedef __half2 half2;
typedef __half nv_half;
typedef __half2 nv_half2;
typedef __half __nv_half;
typedef __half2 __nv_half2;

#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(1)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
