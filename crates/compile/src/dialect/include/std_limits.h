// <limits>. A type that is not listed has no members, so to ask about it is an error and not a zero.
#pragma once

namespace std {
template <class T> struct numeric_limits { static constexpr bool is_specialized = false; };
template <class T> struct numeric_limits<const T> : numeric_limits<T> {};
template <class T> struct numeric_limits<volatile T> : numeric_limits<T> {};

#define __OFFHAND_LIMIT(T, name, value) static __OFFHAND_INLINE constexpr T name() noexcept { return value; }
#define __OFFHAND_INTEGER_LIMITS(T) \
  template <> struct numeric_limits<T> { \
    typedef T __type; \
    static constexpr bool is_specialized = true, is_integer = true, is_exact = true, is_iec559 = false; \
    static constexpr bool is_signed = __type(-1) < 0, has_infinity = false, has_quiet_NaN = false; \
    static constexpr int radix = 2, digits = __offhand::same<T, bool> ? 1 : 8 * sizeof(T) - is_signed; \
    __OFFHAND_LIMIT(T, max, __type(~0ull >> (64 - digits))) \
    __OFFHAND_LIMIT(T, min, is_signed ? -max() - 1 : 0) \
    __OFFHAND_LIMIT(T, lowest, min()) \
    __OFFHAND_LIMIT(T, epsilon, 0) \
    __OFFHAND_LIMIT(T, infinity, 0) \
    __OFFHAND_LIMIT(T, quiet_NaN, 0) \
  };
#define __OFFHAND_REAL_LIMITS(T, stem) \
  template <> struct numeric_limits<T> { \
    static constexpr bool is_specialized = true, is_integer = false, is_exact = false, is_iec559 = true; \
    static constexpr bool is_signed = true, has_infinity = true, has_quiet_NaN = true; \
    static constexpr int radix = 2, digits = stem##_MANT_DIG, digits10 = stem##_DIG; \
    static constexpr int min_exponent = stem##_MIN_EXP, max_exponent = stem##_MAX_EXP; \
    __OFFHAND_LIMIT(T, max, stem##_MAX) \
    __OFFHAND_LIMIT(T, min, stem##_MIN) \
    __OFFHAND_LIMIT(T, lowest, -stem##_MAX) \
    __OFFHAND_LIMIT(T, epsilon, stem##_EPSILON) \
    __OFFHAND_LIMIT(T, denorm_min, stem##_TRUE_MIN) \
    __OFFHAND_LIMIT(T, infinity, INFINITY) \
    __OFFHAND_LIMIT(T, quiet_NaN, NAN) \
  };
#define __OFFHAND_SIGNED_LIMITS(T) __OFFHAND_INTEGER_LIMITS(signed T) __OFFHAND_INTEGER_LIMITS(unsigned T)
__OFFHAND_INTEGER_LIMITS(bool)
__OFFHAND_INTEGER_LIMITS(char)
__OFFHAND_SIGNED_LIMITS(char)
__OFFHAND_SIGNED_LIMITS(short)
__OFFHAND_SIGNED_LIMITS(int)
__OFFHAND_SIGNED_LIMITS(long)
__OFFHAND_SIGNED_LIMITS(long long)
__OFFHAND_REAL_LIMITS(float, FLT)
__OFFHAND_REAL_LIMITS(double, DBL)
}  // namespace std
