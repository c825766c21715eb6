// The functions that come from ROCm's device library.
#pragma once

#define __OFFHAND_OCML(name, parameters) \
  extern "C" float __ocml_##name##_f32 parameters(float); \
  extern "C" double __ocml_##name##_f64 parameters(double);
#define __OFFHAND_OCML_1(name) \
  __OFFHAND_OCML(name, __OFFHAND_X) \
  __OFFHAND_MATH_1(name, __ocml_##name##_f32(x), __ocml_##name##_f64(x))
#define __OFFHAND_OCML_2(name) \
  __OFFHAND_OCML(name, __OFFHAND_XY) \
  __OFFHAND_MATH_2(name, __ocml_##name##_f32(x, y), __ocml_##name##_f64(x, y))
__OFFHAND_LIBRARY_1(__OFFHAND_OCML_1)
__OFFHAND_INLINED_1(__OFFHAND_OCML_1)
__OFFHAND_LIBRARY_2(__OFFHAND_OCML_2)
__OFFHAND_OCML_1(exp10)
__OFFHAND_OCML_1(rsqrt)
__OFFHAND_BUILTIN_1(round)
__OFFHAND_BUILTIN_2(fmin)
__OFFHAND_BUILTIN_2(fmax)

#define __OFFHAND_NATIVE(name) \
  extern "C" float __ocml_native_##name##_f32(float); \
  __OFFHAND_FN float __##name##f(float x) { return __ocml_native_##name##_f32(x); }
__OFFHAND_NATIVE(exp)
__OFFHAND_NATIVE(log)
__OFFHAND_NATIVE(log2)
__OFFHAND_NATIVE(log10)
__OFFHAND_NATIVE(sin)
__OFFHAND_NATIVE(cos)
