// The conversions and the arithmetic whose names end in a rounding mode.
#pragma once
#include <offhand/rounding.h>
#ifndef __OFFHAND_NVIDIA__

#define __OFFHAND_CAST(mode, name, how, To, From) \
  template <class T = From> __OFFHAND_INLINE To __##name##_##mode(From x) { \
    return __offhand::how<To, T>(__offhand::mode, x); \
  }
#define __OFFHAND_CASTS(real, whole, Whole) \
  __OFFHAND_MODES(__OFFHAND_CAST, real##2##whole, to_integer, Whole, real) \
  __OFFHAND_MODES(__OFFHAND_CAST, whole##2##real, to_real, real, Whole)
#define __OFFHAND_ALL_CASTS(real, f) \
  __OFFHAND_CASTS(real, int, int) \
  __OFFHAND_CASTS(real, uint, unsigned) \
  __OFFHAND_CASTS(real, ll, long long) \
  __OFFHAND_CASTS(real, ull, unsigned long long)
__OFFHAND_REALS(__OFFHAND_ALL_CASTS)
__OFFHAND_MODES(__OFFHAND_CAST, double2float, to_real, float, double)

namespace __offhand {
template <class T> __OFFHAND_INLINE T sum(Mode mode, T a, T b) {
  __OFFHAND_UNFUSED
  T nearest = mode == rd ? -(-a - b) : a + b;
  bool overflows = isinf(nearest) && isfinite(a) && isfinite(b);
  return step(mode, nearest, overflows ? side(T(0), nearest) : side_of_sum(a, b, nearest));
}
template <class T> __OFFHAND_INLINE T product(T a, T b) {
  __OFFHAND_UNFUSED
  return a * b;
}
}  // namespace __offhand

// A double holds a product of floats exactly, and a quotient or root closely enough to round again.
#define __OFFHAND_DIRECTED(mode, nearest, wide) \
  { return __offhand::mode == __offhand::rn ? nearest : __offhand::to_real<float>(__offhand::mode, wide); }
#define __OFFHAND_ARITHMETIC(mode, ...) \
  __OFFHAND_FN float __fadd_##mode(float a, float b) { return __offhand::sum(__offhand::mode, a, b); } \
  __OFFHAND_FN float __fsub_##mode(float a, float b) { return __fadd_##mode(a, -b); } \
  __OFFHAND_FN double __dadd_##mode(double a, double b) { return __offhand::sum(__offhand::mode, a, b); } \
  __OFFHAND_FN double __dsub_##mode(double a, double b) { return __dadd_##mode(a, -b); } \
  __OFFHAND_FN float __fmul_##mode(float a, float b) \
      __OFFHAND_DIRECTED(mode, __offhand::product(a, b), double(a) * b) \
  __OFFHAND_FN float __fdiv_##mode(float a, float b) __OFFHAND_DIRECTED(mode, a / b, double(a) / b) \
  __OFFHAND_FN float __frcp_##mode(float a) { return __fdiv_##mode(1, a); } \
  __OFFHAND_FN float __fsqrt_##mode(float a) __OFFHAND_DIRECTED(mode, sqrtf(a), sqrt(double(a))) \
  __OFFHAND_FN float __fmaf_##mode(float a, float b, float c) \
      __OFFHAND_DIRECTED(mode, fmaf(a, b, c), __dadd_##mode(double(a) * b, c))
__OFFHAND_MODES(__OFFHAND_ARITHMETIC, )

__OFFHAND_FN float __frsqrt_rn(float a) { return 1 / sqrt(double(a)); }
__OFFHAND_FN double __dmul_rn(double a, double b) { return __offhand::product(a, b); }
__OFFHAND_FN double __ddiv_rn(double a, double b) { return a / b; }
__OFFHAND_FN double __drcp_rn(double a) { return 1 / a; }
__OFFHAND_FN double __dsqrt_rn(double a) { return sqrt(a); }
__OFFHAND_FN double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
#endif
