// The functions that PTX has no instruction for. The warp compiler knows them by libdevice's names.
#pragma once

#define __OFFHAND_EXTERN extern "C" __attribute__((const))
#define __OFFHAND_NV(name, parameters) \
  __OFFHAND_EXTERN float __nv_##name##f parameters(float); \
  __OFFHAND_EXTERN double __nv_##name parameters(double);
#define __OFFHAND_NV_1(name) \
  __OFFHAND_NV(name, __OFFHAND_X) __OFFHAND_MATH_1(name, __nv_##name##f(x), __nv_##name(x))
#define __OFFHAND_NV_2(name) \
  __OFFHAND_NV(name, __OFFHAND_XY) __OFFHAND_MATH_2(name, __nv_##name##f(x, y), __nv_##name(x, y))
__OFFHAND_LIBRARY_1(__OFFHAND_NV_1)
__OFFHAND_INLINED_1(__OFFHAND_NV_1)
__OFFHAND_LIBRARY_2(__OFFHAND_NV_2)
__OFFHAND_NV_1(exp10)
__OFFHAND_NV_1(rsqrt)
__OFFHAND_NV_1(round)
__OFFHAND_BUILTIN_2(fmin)
__OFFHAND_BUILTIN_2(fmax)

__OFFHAND_EXTERN float __nv_ldexpf(float, int);
__OFFHAND_EXTERN double __nv_ldexp(double, int);
extern "C" float __nv_frexpf(float, int*);
extern "C" double __nv_frexp(double, int*);
#define __builtin_ldexpf __nv_ldexpf
#define __builtin_ldexp __nv_ldexp
#define __builtin_frexpf __nv_frexpf
#define __builtin_frexp __nv_frexp

#define __OFFHAND_FAST(name) \
  __OFFHAND_EXTERN float __nv_fast_##name##f(float); \
  __OFFHAND_FN float __##name##f(float x) { return __nv_fast_##name##f(x); }
__OFFHAND_FAST(exp)
__OFFHAND_FAST(log)
__OFFHAND_FAST(log2)
__OFFHAND_FAST(log10)
__OFFHAND_FAST(sin)
__OFFHAND_FAST(cos)
__OFFHAND_EXTERN float __nv_fast_powf(float, float);
__OFFHAND_FN float __powf(float x, float y) { return __nv_fast_powf(x, y); }
