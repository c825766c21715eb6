// The functions that come from the C library. A call stops a loop from vectorising, so the ones
// that kernels use most are written out, without branches and within CUDA's error bounds.
#pragma once

namespace __offhand {
__OFFHAND_FN float power_of_two(int n) { return pun<float>((n + 127) << 23); }

// e^r - 1, for |r| up to ln(2) / 2.
__OFFHAND_FN float small_expm1(float r) {
  float r2 = r * r;
  float tail = (1.0f / 24 + r * (1.0f / 120)) + r2 * (1.0f / 720 + r * (1.0f / 5040));
  return r + r2 * ((0.5f + r * (1.0f / 6)) + r2 * tail);
}

// ln(2) in two parts, the first so short that its multiples are exact.
constexpr float ln2_high = 0x1.62e4p-1f, ln2_low = float(M_LN2 - 0x1.62e4p-1);

// Takes n ln(2) from x, and gives the rest.
__OFFHAND_FN float reduce_by_ln2(float x, int& n) {
  float shifted = x * float(M_LOG2E) + 0x1.8p23f, whole = shifted - 0x1.8p23f;
  n = pun<int>(shifted) - pun<int>(0x1.8p23f);
  return (x - whole * ln2_high) - whole * ln2_low;
}

// 2^n e^r. The two steps let the result be subnormal.
__OFFHAND_FN float scaled_exp(float r, int n) {
  return (1 + small_expm1(r)) * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

__OFFHAND_FN float exponential(float x) {
  // Softmax masks with huge negative values, and to underflow is slow on some processors.
  bool is_zero = x < -104;
  int n;
  float r = reduce_by_ln2(is_zero ? 0 : x > 89 ? 89 : x, n);
  float result = scaled_exp(r, n);
  return is_zero ? 0 : result;
}

__OFFHAND_FN float binary_exponential(float x) {
  bool is_zero = x < -151;
  float within = is_zero ? 0 : x > 129 ? 129 : x, shifted = within + 0x1.8p23f;
  float r = (within - (shifted - 0x1.8p23f)) * float(M_LN2);
  float result = scaled_exp(r, pun<int>(shifted) - pun<int>(0x1.8p23f));
  return is_zero ? 0 : result;
}

// sin(x + turns pi / 2), with an absolute error that grows once |x| passes 2^30.
__OFFHAND_FN float quick_sine(float x, int turns) {
  double quadrants = x * M_2_PI, shifted = quadrants + 0x1.8p52;
  float r = (quadrants - (shifted - 0x1.8p52)) * M_PI_2, z = r * r;
  float sine = r + r * z * (-1.0f / 6 + z * (1.0f / 120 + z * (-1.0f / 5040 + z * (1.0f / 362880))));
  float cosine = 1 + z * (-0.5f + z * (1.0f / 24 + z * (-1.0f / 720 + z * (1.0f / 40320))));
  turns += int(pun<long long>(shifted) & 3);
  float size = turns & 1 ? cosine : sine;
  return turns & 2 ? -size : size;
}

// From ln(1 + f) = 2 atanh(f / (2 + f)), with 1 + f between sqrt(1/2) and sqrt(2).
__OFFHAND_FN float logarithm(float x) {
  bool is_tiny = x < FLT_MIN;
  unsigned bits = pun<unsigned>(is_tiny ? x * 0x1p23f : x);
  int n = int(bits - pun<unsigned>(float(M_SQRT1_2))) >> 23;
  float f = pun<float>(bits - (unsigned(n) << 23)) - 1, whole = is_tiny ? n - 23 : n;
  float s = f / (2 + f), z = s * s, half_square = 0.5f * f * f;
  float series = z * (2.0f / 3 + z * (2.0f / 5 + z * (2.0f / 7 + z * (2.0f / 9))));
  float result = whole * ln2_high + (f - (half_square - (s * (half_square + series) + whole * ln2_low)));
  return x > 0 ? (x < INFINITY ? result : x) : x == 0 ? -INFINITY : NAN;
}

__OFFHAND_FN float hyperbolic_tangent(float x) {
  float size = __builtin_fabsf(x);
  int n;
  float r = reduce_by_ln2(size > 10 ? 20 : 2 * size, n), scale = power_of_two(n);
  float grown = scale * small_expm1(r) + (scale - 1), z = x * x;
  float series = -1.0f / 3 + z * (2.0f / 15 + z * (-17.0f / 315 + z * (62.0f / 2835 + z * (-1382.0f / 155925))));
  return __builtin_copysignf(size < 0.3f ? size + size * z * series : grown / (grown + 2), x);
}

template <class T> __OFFHAND_INLINE T lesser(T x, T y) { return y < x || x != x ? y : x; }
template <class T> __OFFHAND_INLINE T greater(T x, T y) { return y > x || x != x ? y : x; }
}  // namespace __offhand

extern "C" double __offhand_exp10(double) __asm__("exp10");

__OFFHAND_LIBRARY_1(__OFFHAND_BUILTIN_1)
__OFFHAND_LIBRARY_2(__OFFHAND_BUILTIN_2)
__OFFHAND_MATH_1(exp, __offhand::exponential(T(x)), __builtin_exp(x))
__OFFHAND_MATH_1(exp2, __offhand::binary_exponential(T(x)), __builtin_exp2(x))
__OFFHAND_MATH_1(log, __offhand::logarithm(T(x)), __builtin_log(x))
__OFFHAND_MATH_1(tanh, __offhand::hyperbolic_tangent(T(x)), __builtin_tanh(x))
__OFFHAND_MATH_1(exp10, __offhand_exp10(x), __offhand_exp10(x))
__OFFHAND_MATH_1(rsqrt, 1 / __builtin_sqrtf(x), 1 / __builtin_sqrt(x))
// The number just below a half, since adding a half would round that very number up.
__OFFHAND_MATH_1(round, __builtin_truncf(x + __builtin_copysignf(0x1.fffffep-2f, x)),
                 __builtin_trunc(x + __builtin_copysign(0x1.fffffffffffffp-2, x)))
__OFFHAND_MATH_2(fmin, __offhand::lesser<T>(x, y), __offhand::lesser<T>(x, y))
__OFFHAND_MATH_2(fmax, __offhand::greater<T>(x, y), __offhand::greater<T>(x, y))

__OFFHAND_FN float __expf(float x) { return expf(x); }
__OFFHAND_FN float __logf(float x) { return logf(x); }
__OFFHAND_FN float __log2f(float x) { return log2f(x); }
__OFFHAND_FN float __log10f(float x) { return log10f(x); }
__OFFHAND_FN float __sinf(float x) { return __offhand::quick_sine(x, 0); }
__OFFHAND_FN float __cosf(float x) { return __offhand::quick_sine(x, 1); }
