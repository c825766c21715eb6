// The conversions and the arithmetic whose names end in a rounding mode.
#pragma once
#include <offhand/rounding.h>
#if defined(__OFFHAND_WARP__)

// Each mode's name in CUDA and in PTX.
#define __OFFHAND_PTX_MODES(X, ...) \
  X(rn, ".rn", __VA_ARGS__) X(rz, ".rz", __VA_ARGS__) X(ru, ".rp", __VA_ARGS__) X(rd, ".rm", __VA_ARGS__)
#define __OFFHAND_ROUNDED(To, name, parameters, ...) \
  __OFFHAND_FN To name parameters { \
    To result; \
    asm(__VA_ARGS__); \
    return result; \
  }
#define __OFFHAND_CAST(mode, rounding, name, types, To, to, From, from) \
  __OFFHAND_ROUNDED(To, __##name##_##mode, (From a), "cvt" rounding types " %0, %1;" : "=" to(result) : from(a))
#define __OFFHAND_CASTS(real, real_type, r, whole, Whole, whole_type, w) \
  __OFFHAND_PTX_MODES(__OFFHAND_CAST, real##2##whole, "i" whole_type real_type, Whole, w, real, r) \
  __OFFHAND_PTX_MODES(__OFFHAND_CAST, whole##2##real, real_type whole_type, real, r, Whole, w)
#define __OFFHAND_ALL_CASTS(...) \
  __OFFHAND_CASTS(__VA_ARGS__, int, int, ".s32", "r") \
  __OFFHAND_CASTS(__VA_ARGS__, uint, unsigned, ".u32", "r") \
  __OFFHAND_CASTS(__VA_ARGS__, ll, long long, ".s64", "l") \
  __OFFHAND_CASTS(__VA_ARGS__, ull, unsigned long long, ".u64", "l")
__OFFHAND_ALL_CASTS(float, ".f32", "f")
__OFFHAND_ALL_CASTS(double, ".f64", "d")
__OFFHAND_PTX_MODES(__OFFHAND_CAST, double2float, ".f32.f64", float, "f", double, "d")

#define __OFFHAND_UNARY(name, text, T, r) __OFFHAND_ROUNDED(T, name, (T a), text " %0, %1;" : "=" r(result) : r(a))
#define __OFFHAND_BINARY(name, text, T, r) \
  __OFFHAND_ROUNDED(T, name, (T a, T b), text " %0, %1, %2;" : "=" r(result) : r(a), r(b))
#define __OFFHAND_ARITHMETIC(mode, rounding, letter, fused, type, T, r) \
  __OFFHAND_BINARY(__##letter##add_##mode, "add" rounding type, T, r) \
  __OFFHAND_BINARY(__##letter##sub_##mode, "sub" rounding type, T, r) \
  __OFFHAND_BINARY(__##letter##mul_##mode, "mul" rounding type, T, r) \
  __OFFHAND_BINARY(__##letter##div_##mode, "div" rounding type, T, r) \
  __OFFHAND_UNARY(__##letter##rcp_##mode, "rcp" rounding type, T, r) \
  __OFFHAND_UNARY(__##letter##sqrt_##mode, "sqrt" rounding type, T, r) \
  __OFFHAND_ROUNDED(T, fused##_##mode, (T a, T b, T c), \
                    "fma" rounding type " %0, %1, %2, %3;" : "=" r(result) : r(a), r(b), r(c))
__OFFHAND_PTX_MODES(__OFFHAND_ARITHMETIC, f, __fmaf, ".f32", float, "f")
__OFFHAND_PTX_MODES(__OFFHAND_ARITHMETIC, d, __fma, ".f64", double, "d")

#elif !defined(__OFFHAND_NVIDIA__)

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
#ifdef __OFFHAND_PLAIN__
  volatile T rounded = a * b;
  return rounded;
#else
  return a * b;
#endif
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

__OFFHAND_FN double __dmul_rn(double a, double b) { return __offhand::product(a, b); }
__OFFHAND_FN double __ddiv_rn(double a, double b) { return a / b; }
__OFFHAND_FN double __drcp_rn(double a) { return 1 / a; }
__OFFHAND_FN double __dsqrt_rn(double a) { return sqrt(a); }
__OFFHAND_FN double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
#endif

#ifndef __OFFHAND_NVIDIA__
__OFFHAND_FN float __frsqrt_rn(float a) { return 1 / sqrt(double(a)); }
#endif
