// The functions that CUDA adds to the C math library.
#pragma once
#include <offhand/math.h>
#ifndef __OFFHAND_NVIDIA__

#ifdef __OFFHAND_AMD__
__OFFHAND_OCML_1(sinpi)
__OFFHAND_OCML_1(cospi)
__OFFHAND_OCML_1(erfcx)
__OFFHAND_OCML_1(erfinv)
__OFFHAND_OCML_1(erfcinv)
__OFFHAND_OCML_1(j0)
__OFFHAND_OCML_1(j1)
__OFFHAND_OCML_1(y0)
__OFFHAND_OCML_1(y1)
__OFFHAND_OCML(i0, __OFFHAND_X)
__OFFHAND_OCML(i1, __OFFHAND_X)
__OFFHAND_OCML(ncdf, __OFFHAND_X)
__OFFHAND_MATH_1(cyl_bessel_i0, __ocml_i0_f32(x), __ocml_i0_f64(x))
__OFFHAND_MATH_1(cyl_bessel_i1, __ocml_i1_f32(x), __ocml_i1_f64(x))
__OFFHAND_MATH_1(normcdf, __ocml_ncdf_f32(x), __ocml_ncdf_f64(x))
#elif defined(__OFFHAND_WARP__)
__OFFHAND_NV_1(sinpi)
__OFFHAND_NV_1(cospi)
__OFFHAND_NV_1(erfcx)
__OFFHAND_NV_1(erfinv)
__OFFHAND_NV_1(erfcinv)
__OFFHAND_NV_1(j0)
__OFFHAND_NV_1(j1)
__OFFHAND_NV_1(y0)
__OFFHAND_NV_1(y1)
__OFFHAND_NV_1(cyl_bessel_i0)
__OFFHAND_NV_1(cyl_bessel_i1)
__OFFHAND_NV_1(normcdf)
#else
namespace __offhand {
// sin(pi x + turns pi / 2). The argument is reduced exactly, so whole numbers give exact results.
template <int = 0> double sine_of_half_turns(double x, int turns) {
  double within = fmod(x, 2.0), quadrant = rint(2 * within), angle = M_PI * (within - quadrant / 2);
  if (angle != angle) return angle;
  turns += int(quadrant);
  double size = turns & 1 ? cos(angle) : sin(angle);
  return turns & 2 ? 0 - size : size;
}

template <int = 0> double scaled_erfc(double x) {
  double square = x * x, sum = 1, term = 1;
  if (x < -27) return INFINITY;
  if (x < 20) return exp(square) * erfc(x) * (1 + fma(x, x, -square));
  for (int n = 1; n < 12; ++n) sum += term *= (0.5 - n) / square;
  return sum * (M_2_SQRTPI / 2) / x;
}

// Newton's method, which cannot overshoot far since erf and ln(erfc) are concave for x > 0.
template <int = 0> double inverse_erf(double y, double complement) {
  if (!(complement > 0)) return complement == 0 ? INFINITY : NAN;
  double x = y < 0.5 ? 0 : sqrt(-log(complement));
  for (int step = 0; step < 7; ++step) {
    double scaled = scaled_erfc(x);
    if (y < 0.5) x -= (erf(x) - y) * exp(x * x) / M_2_SQRTPI;
    else x += (log(scaled) - x * x - log(complement)) * scaled / M_2_SQRTPI;
  }
  return x;
}

template <int = 0> double modified_bessel(int order, double x) {
  double term = order ? x / 2 : 1, sum = term;
  for (int n = 1; fabs(term) > fabs(sum) * 0x1p-60; ++n) sum += term *= x * x / (4.0 * n * (n + order));
  return sum;
}

extern "C" {
double bessel_j(int, double) __asm__("jn");
double bessel_y(int, double) __asm__("yn");
}
}  // namespace __offhand

#define __OFFHAND_IN_DOUBLE(name, value) __OFFHAND_MATH_1(name, [](double x) { return value; }(x), value)
__OFFHAND_IN_DOUBLE(sinpi, __offhand::sine_of_half_turns(x, 0))
__OFFHAND_IN_DOUBLE(cospi, __offhand::sine_of_half_turns(x, 1))
__OFFHAND_IN_DOUBLE(erfcx, __offhand::scaled_erfc(x))
__OFFHAND_IN_DOUBLE(erfinv, copysign(__offhand::inverse_erf(fabs(x), 1 - fabs(x)), x))
__OFFHAND_IN_DOUBLE(erfcinv, copysign(__offhand::inverse_erf(fabs(1 - x), x > 1 ? 2 - x : x), 1 - x))
__OFFHAND_IN_DOUBLE(j0, __offhand::bessel_j(0, x))
__OFFHAND_IN_DOUBLE(j1, __offhand::bessel_j(1, x))
__OFFHAND_IN_DOUBLE(y0, __offhand::bessel_y(0, x))
__OFFHAND_IN_DOUBLE(y1, __offhand::bessel_y(1, x))
__OFFHAND_IN_DOUBLE(cyl_bessel_i0, __offhand::modified_bessel(0, x))
__OFFHAND_IN_DOUBLE(cyl_bessel_i1, __offhand::modified_bessel(1, x))
__OFFHAND_IN_DOUBLE(normcdf, erfc(x * -M_SQRT1_2) / 2)
#endif

__OFFHAND_MATH_1(normcdfinv, -M_SQRT2 * erfcinv(2 * x), -M_SQRT2 * erfcinv(2 * x))
__OFFHAND_MATH_1(rcbrt, 1 / cbrt(x), 1 / cbrt(x))
__OFFHAND_MATH_2(rhypot, 1 / hypot(x, y), 1 / hypot(x, y))

#define __OFFHAND_SPECIAL(T, f) \
  __OFFHAND_FN void sincospi##f(T x, T* sine, T* cosine) { *sine = sinpi(x), *cosine = cospi(x); } \
  __OFFHAND_FN T norm3d##f(T x, T y, T z) { return hypot(hypot(x, y), z); } \
  __OFFHAND_FN T norm4d##f(T x, T y, T z, T w) { return hypot(hypot(x, y), hypot(z, w)); } \
  __OFFHAND_FN T rnorm3d##f(T x, T y, T z) { return 1 / norm3d##f(x, y, z); } \
  __OFFHAND_FN T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d##f(x, y, z, w); } \
  __OFFHAND_FN T norm##f(int count, const T* values) { \
    T length = 0; \
    for (int i = 0; i < count; ++i) length = hypot(length, values[i]); \
    return length; \
  } \
  __OFFHAND_FN T rnorm##f(int count, const T* values) { return 1 / norm##f(count, values); }
__OFFHAND_REALS(__OFFHAND_SPECIAL)
#endif
