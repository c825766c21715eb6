// The C math library, min and max, and the fast approximations.
#pragma once

#define __OFFHAND_LIBRARY_1(X) \
  X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cbrt) X(cos) X(cosh) X(erf) X(erfc) \
  X(expm1) X(lgamma) X(log10) X(log1p) X(log2) X(logb) X(sin) X(sinh) X(tan) X(tgamma)
#define __OFFHAND_INLINED_1(X) X(exp) X(exp2) X(log) X(tanh)
#define __OFFHAND_EXACT_1(X) X(ceil) X(fabs) X(floor) X(nearbyint) X(rint) X(sqrt) X(trunc)
#define __OFFHAND_LIBRARY_2(X) X(atan2) X(fdim) X(fmod) X(hypot) X(nextafter) X(pow) X(remainder)

#ifndef __OFFHAND_NVIDIA__
// Defines a function for float under both of its names, and for double.
#define __OFFHAND_MATH(R, name, parameters, arguments, single, twice) \
  template <class T = float> __OFFHAND_INLINE R(float) name##f parameters(float) { return single; } \
  __OFFHAND_FN R(float) name parameters(float) { return name##f arguments; } \
  template <class T = double> __OFFHAND_INLINE R(double) name parameters(double) { return twice; }
#define __OFFHAND_SAME(T) T
#define __OFFHAND_X(T) (T x)
#define __OFFHAND_XY(T) (T x, T y)
#define __OFFHAND_XYZ(T) (T x, T y, T z)
#define __OFFHAND_MATH_1(name, single, twice) \
  __OFFHAND_MATH(__OFFHAND_SAME, name, __OFFHAND_X, (x), single, twice)
#define __OFFHAND_MATH_2(name, single, twice) \
  __OFFHAND_MATH(__OFFHAND_SAME, name, __OFFHAND_XY, (x, y), single, twice)

#define __OFFHAND_BUILTIN_1(name) __OFFHAND_MATH_1(name, __builtin_##name##f(x), __builtin_##name(x))
#define __OFFHAND_BUILTIN_2(name) \
  __OFFHAND_MATH_2(name, __builtin_##name##f(x, y), __builtin_##name(x, y))
__OFFHAND_EXACT_1(__OFFHAND_BUILTIN_1)
__OFFHAND_BUILTIN_2(copysign)
__OFFHAND_MATH(__OFFHAND_SAME, fma, __OFFHAND_XYZ, (x, y, z), __builtin_fmaf(x, y, z),
               __builtin_fma(x, y, z))

#ifdef __OFFHAND_AMD__
#include <offhand/math_amd.h>
#elif defined(__OFFHAND_WARP__)
#include <offhand/math_warp.h>
#else
#include <offhand/math_host.h>
#endif

namespace __offhand {
// Saturates, as a GPU does.
template <class T> __OFFHAND_INLINE long to_long(T x) {
  return x >= T(0x1p63) ? LONG_MAX : x > T(-0x1p63) ? long(x) : LONG_MIN;
}
}  // namespace __offhand

#define __OFFHAND_REALS(X) X(float, f) X(double, )
#define __OFFHAND_DERIVED(T, f) \
  __OFFHAND_FN bool isnan(T x) { return __builtin_isnan(x); } \
  __OFFHAND_FN bool isinf(T x) { return __builtin_isinf(x); } \
  __OFFHAND_FN bool isfinite(T x) { return __builtin_isfinite(x); } \
  __OFFHAND_FN bool signbit(T x) { return __builtin_copysign##f(1, x) < 0; } \
  __OFFHAND_FN bool __isnan##f(T x) { return isnan(x); } \
  __OFFHAND_FN bool __isinf##f(T x) { return isinf(x); } \
  __OFFHAND_FN bool __finite##f(T x) { return isfinite(x); } \
  __OFFHAND_FN T abs(T x) { return fabs(x); } \
  __OFFHAND_FN T min(T x, T y) { return fmin(x, y); } \
  __OFFHAND_FN T max(T x, T y) { return fmax(x, y); } \
  __OFFHAND_FN T nan##f(const char*) { return NAN; } \
  __OFFHAND_FN long lrint##f(T x) { return __offhand::to_long(rint(x)); } \
  __OFFHAND_FN long lround##f(T x) { return __offhand::to_long(round(x)); } \
  __OFFHAND_FN long long llrint##f(T x) { return lrint##f(x); } \
  __OFFHAND_FN long long llround##f(T x) { return lround##f(x); } \
  __OFFHAND_FN T ldexp##f(T x, int n) { return __builtin_ldexp##f(x, n); } \
  __OFFHAND_FN T scalbn##f(T x, int n) { return ldexp##f(x, n); } \
  __OFFHAND_FN T frexp##f(T x, int* n) { return __builtin_frexp##f(x, n); } \
  __OFFHAND_FN int ilogb##f(T x) { return isinf(x) ? INT_MAX : x == 0 || x != x ? INT_MIN : int(logb(x)); } \
  __OFFHAND_FN T modf##f(T x, T* whole) { return *whole = trunc(x), copysign(isinf(x) ? 0 : x - *whole, x); } \
  __OFFHAND_FN void sincos##f(T x, T* sine, T* cosine) { *sine = sin(x), *cosine = cos(x); }
__OFFHAND_REALS(__OFFHAND_DERIVED)
__OFFHAND_FN float ldexp(float x, int n) { return ldexpf(x, n); }
__OFFHAND_FN float scalbn(float x, int n) { return ldexpf(x, n); }
__OFFHAND_FN float frexp(float x, int* n) { return frexpf(x, n); }
__OFFHAND_FN float modf(float x, float* whole) { return modff(x, whole); }
__OFFHAND_FN void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
__OFFHAND_FN float pow(float x, int n) { return powf(x, n); }
__OFFHAND_FN double pow(double x, int n) { return pow(x, double(n)); }

#define __OFFHAND_EXTREMES(prefix, T) \
  __OFFHAND_FN constexpr T prefix##min(T a, T b) { return b < a ? b : a; } \
  __OFFHAND_FN constexpr T prefix##max(T a, T b) { return a < b ? b : a; }
#define __OFFHAND_INTEGER_MATH(T) \
  __OFFHAND_EXTREMES(, T) \
  __OFFHAND_EXTREMES(, unsigned T) \
  __OFFHAND_FN constexpr T abs(T x) { return x < 0 ? -(unsigned T)x : x; }
__OFFHAND_INTEGER_MATH(int)
__OFFHAND_INTEGER_MATH(long)
__OFFHAND_INTEGER_MATH(long long)
__OFFHAND_EXTREMES(u, unsigned)
__OFFHAND_EXTREMES(ll, long long)
__OFFHAND_EXTREMES(ull, unsigned long long)
__OFFHAND_FN long labs(long x) { return abs(x); }
__OFFHAND_FN long long llabs(long long x) { return abs(x); }

__OFFHAND_FN float __tanf(float x) { return tanf(x); }
#ifndef __OFFHAND_WARP__
__OFFHAND_FN float __powf(float x, float y) { return powf(x, y); }
#endif
__OFFHAND_FN float __exp10f(float x) { return exp10f(x); }
__OFFHAND_FN void __sincosf(float x, float* sine, float* cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
__OFFHAND_FN float fdividef(float x, float y) { return x / y; }
__OFFHAND_FN float __fdividef(float x, float y) { return x / y; }
__OFFHAND_FN float __saturatef(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }
#endif

__OFFHAND_FN float __tanhf(float x) { return tanhf(x); }

// Mixed arguments take the type of their sum, as CUDA's own overloads do.
#define __OFFHAND_MIXED(name) \
  template <class A, class B, class R = decltype(+A() + +B()), \
            __offhand::Only<!__offhand::same<A, B> && __offhand::number<R>> = 0> \
  __OFFHAND_INLINE constexpr R name(A a, B b) { return name(R(a), R(b)); }
__OFFHAND_MIXED(min)
__OFFHAND_MIXED(max)

// As in <cmath>, integers and mixed arguments are computed in double.
#define __OFFHAND_PROMOTE_1(name) \
  template <class T, __offhand::Only<__offhand::integer<T>> = 0> \
  __OFFHAND_INLINE double name(T x) { return name(double(x)); }
#define __OFFHAND_PROMOTE_2(name) \
  template <class A, class B, __offhand::Only<__offhand::promoted<A, B>> = 0> \
  __OFFHAND_INLINE double name(A x, B y) { return name(double(x), double(y)); }
namespace __offhand {
template <class A, class B> constexpr bool promoted = number<A> && number<B> && !(same<A, B> && real<A>);
}
#define __OFFHAND_STANDARD_1(X) __OFFHAND_LIBRARY_1(X) __OFFHAND_INLINED_1(X) __OFFHAND_EXACT_1(X) X(round)
#define __OFFHAND_STANDARD_2(X) __OFFHAND_LIBRARY_2(X) X(copysign) X(fmin) X(fmax)
__OFFHAND_STANDARD_1(__OFFHAND_PROMOTE_1)
__OFFHAND_STANDARD_2(__OFFHAND_PROMOTE_2)
