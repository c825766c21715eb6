// CUDA's 8-bit formats, which only store values. E4M3 has no infinity, and one NaN of each sign.
#pragma once
#include <offhand/bfloat16.h>
#include <offhand/half.h>

enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };
typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;

// Before 12.1, NVRTC has these instructions only for sm_90.
#if defined(__OFFHAND_NVIDIA__) && \
    __CUDA_ARCH__ >= (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201 ? 890 : 900)
#define __OFFHAND_CONVERTS_FP8 1
#endif

namespace __offhand {
__OFFHAND_FN unsigned char to_float8(float value, __nv_saturation_t saturation, __nv_fp8_interpretation_t format) {
  bool is_e4m3 = format == __NV_E4M3;
  unsigned dropped = is_e4m3 ? 20 : 21, least_exponent = is_e4m3 ? 121 : 113, most = is_e4m3 ? 0x7e : 0x7b;
  unsigned bits = pun<unsigned>(value), size = bits & 0x7fffffff;
  // Floats from here up are spaced as the subnormal results are.
  unsigned spacer = (least_exponent + dropped) << 23;
  unsigned small = pun<unsigned>(pun<float>(size) + pun<float>(spacer)) - spacer;
  unsigned large = (size - ((least_exponent - 1) << 23) + (1 << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
  unsigned rounded = size < least_exponent << 23 ? small : large <= most ? large : most + (saturation == __NV_NOSAT);
  return size > 0x7f800000 ? 0x7f : rounded | (bits >> 24 & 0x80);
}
__OFFHAND_FN __half from_float8(unsigned char bits, __nv_fp8_interpretation_t format) {
  if (format == __NV_E5M2) return __ushort_as_half(bits << 8);
  __half scaled = __ushort_as_half((bits & 0x80) << 8 | (bits & 0x7f) << 7);
  return (bits & 0x7f) == 0x7f ? NAN : float(scaled) * 256;
}
}  // namespace __offhand

__OFFHAND_FN unsigned short __nv_cvt_float2_to_fp8x2(float2 pair, __nv_saturation_t saturation, __nv_fp8_interpretation_t format) {
#ifdef __OFFHAND_CONVERTS_FP8
  if (unsigned short bits; saturation == __NV_SATFINITE) {
    if (format == __NV_E4M3) asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(bits) : "f"(pair.x), "f"(pair.y));
    else asm("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;" : "=h"(bits) : "f"(pair.x), "f"(pair.y));
    return bits;
  }
#endif
  return __offhand::to_float8(pair.x, saturation, format) | __offhand::to_float8(pair.y, saturation, format) << 8;
}
__OFFHAND_FN __half2_raw __nv_cvt_fp8x2_to_halfraw2(unsigned short bits, __nv_fp8_interpretation_t format) {
#ifdef __OFFHAND_CONVERTS_FP8
  unsigned pair;
  if (format == __NV_E4M3) asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(bits));
  else asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(pair) : "h"(bits));
  return __offhand::pun<__half2_raw>(pair);
#else
  return __half2(__offhand::from_float8(bits, format), __offhand::from_float8(bits >> 8, format));
#endif
}
__OFFHAND_FN unsigned char __nv_cvt_float_to_fp8(float value, __nv_saturation_t saturation, __nv_fp8_interpretation_t format) {
  return __nv_cvt_float2_to_fp8x2({value, 0}, saturation, format);
}
__OFFHAND_FN __half_raw __nv_cvt_fp8_to_halfraw(unsigned char bits, __nv_fp8_interpretation_t format) {
  return {__nv_cvt_fp8x2_to_halfraw2(bits, format).x};
}
#define __OFFHAND_TO_FP8(name, From, From2, wide, wide2) \
  __OFFHAND_FN unsigned char __nv_cvt_##name##_to_fp8(From a, __nv_saturation_t s, __nv_fp8_interpretation_t f) { \
    return __nv_cvt_float_to_fp8(__offhand::for_narrowing(wide(a)), s, f); \
  } \
  __OFFHAND_FN unsigned short __nv_cvt_##name##2_to_fp8x2(From2 a, __nv_saturation_t s, __nv_fp8_interpretation_t f) { \
    return __nv_cvt_float2_to_fp8x2({__offhand::for_narrowing(wide2(a).x), __offhand::for_narrowing(wide2(a).y)}, s, f); \
  }
__OFFHAND_TO_FP8(double, double, double2, , )
__OFFHAND_TO_FP8(halfraw, __half_raw, __half2_raw, __half2float, __half2)
__OFFHAND_TO_FP8(bfloat16raw, __nv_bfloat16_raw, __nv_bfloat162_raw, __bfloat162float, __nv_bfloat162)

#define __OFFHAND_FP8(name, format) \
  struct __nv_fp8_##name { \
    unsigned char __x; \
    __nv_fp8_##name() = default; \
    template <class T, __offhand::Only<__offhand::number<T> || __offhand::among<T, __half, __nv_bfloat16>> = 0> \
    __OFFHAND_INLINE explicit __nv_fp8_##name(T value) \
        : __x(__nv_cvt_float_to_fp8(__offhand::for_narrowing(value), __NV_SATFINITE, format)) {} \
    template <class T, __offhand::Only<__offhand::number<T>> = 0> \
    __OFFHAND_INLINE explicit operator T() const { return T(operator __half()); } \
    __OFFHAND_INLINE explicit operator __half() const { return __nv_cvt_fp8_to_halfraw(__x, format); } \
    __OFFHAND_INLINE explicit operator __nv_bfloat16() const { return float(*this); } \
  }; \
  struct alignas(2) __nv_fp8x2_##name { \
    unsigned short __x; \
    __nv_fp8x2_##name() = default; \
    template <class T, class = decltype(T::y)> __OFFHAND_INLINE explicit __nv_fp8x2_##name(T pair) \
        : __x(__nv_cvt_float2_to_fp8x2({__offhand::for_narrowing(pair.x), __offhand::for_narrowing(pair.y)}, \
                                       __NV_SATFINITE, format)) {} \
    __OFFHAND_INLINE explicit operator __half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, format); } \
    __OFFHAND_INLINE explicit operator float2() const { return __half22float2(operator __half2()); } \
  }; \
  struct alignas(4) __nv_fp8x4_##name { \
    unsigned __x; \
    __nv_fp8x4_##name() = default; \
    __OFFHAND_INLINE explicit __nv_fp8x4_##name(float4 a) \
        : __x(__nv_fp8x2_##name(float2{a.x, a.y}).__x | unsigned(__nv_fp8x2_##name(float2{a.z, a.w}).__x) << 16) {} \
    template <class T, class = decltype(T::y)> __OFFHAND_INLINE explicit __nv_fp8x4_##name(T low, T high) \
        : __x(__nv_fp8x2_##name(low).__x | unsigned(__nv_fp8x2_##name(high).__x) << 16) {} \
    __OFFHAND_INLINE explicit operator float4() const { \
      __half2 low = __nv_cvt_fp8x2_to_halfraw2(__x, format), high = __nv_cvt_fp8x2_to_halfraw2(__x >> 16, format); \
      return {low.x, low.y, high.x, high.y}; \
    } \
  };
__OFFHAND_FP8(e4m3, __NV_E4M3)
__OFFHAND_FP8(e5m2, __NV_E5M2)
