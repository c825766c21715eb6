// <complex>, as libcu++ has it for kernels. Infinite parts get no special care.
#pragma once
#include <offhand/std_math.h>

namespace std {
template <class T> class alignas(2 * sizeof(T)) complex {
  T __re, __im;

 public:
  typedef T value_type;
  __OFFHAND_INLINE constexpr complex(T real = T(), T imaginary = T()) : __re(real), __im(imaginary) {}
  template <class U> __OFFHAND_INLINE constexpr complex(const complex<U>& z) : __re(z.real()), __im(z.imag()) {}
  __OFFHAND_INLINE constexpr T real() const { return __re; }
  __OFFHAND_INLINE constexpr T imag() const { return __im; }
  __OFFHAND_INLINE constexpr void real(T value) { __re = value; }
  __OFFHAND_INLINE constexpr void imag(T value) { __im = value; }

#define __OFFHAND_COMPLEX_OPERATOR(op, of_both, with_real, from_real) \
  friend __OFFHAND_INLINE constexpr complex operator op(complex a, complex b) { return of_both; } \
  friend __OFFHAND_INLINE constexpr complex operator op(complex a, T b) { return with_real; } \
  friend __OFFHAND_INLINE constexpr complex operator op(T a, complex b) { return from_real; } \
  __OFFHAND_INLINE constexpr complex& operator op##=(complex b) { return *this = *this op b; } \
  __OFFHAND_INLINE constexpr complex& operator op##=(T b) { return *this = *this op b; }
  __OFFHAND_COMPLEX_OPERATOR(+, complex(a.__re + b.__re, a.__im + b.__im), complex(a.__re + b, a.__im), b + a)
  __OFFHAND_COMPLEX_OPERATOR(-, a + -b, a + -b, a + -b)
  __OFFHAND_COMPLEX_OPERATOR(*, complex(a.__re * b.__re - a.__im * b.__im, a.__re * b.__im + a.__im * b.__re),
                             complex(a.__re * b, a.__im * b), b * a)
  __OFFHAND_COMPLEX_OPERATOR(/, __divide(a, b), complex(a.__re / b, a.__im / b), __divide(a, b))
  friend __OFFHAND_INLINE constexpr complex operator+(complex a) { return a; }
  friend __OFFHAND_INLINE constexpr complex operator-(complex a) { return {-a.__re, -a.__im}; }
  friend __OFFHAND_INLINE constexpr bool operator==(complex a, complex b) { return a.__re == b.__re && a.__im == b.__im; }
  friend __OFFHAND_INLINE constexpr bool operator!=(complex a, complex b) { return !(a == b); }

  // Smith's method, which squares nothing and so does not overflow early.
  static __OFFHAND_INLINE constexpr complex __divide(complex a, complex b) {
    if (b.__re == 0 && b.__im == 0) return a / b.__re;
    if ((b.__re < 0 ? -b.__re : b.__re) < (b.__im < 0 ? -b.__im : b.__im)) a = {a.__im, -a.__re}, b = {b.__im, -b.__re};
    // The divisor below may be twice this part.
    if (b.__re > 1e38f || b.__re < -1e38f) a /= T(2), b /= T(2);
    T ratio = b.__im / b.__re;
    return complex(a.__re + a.__im * ratio, a.__im - a.__re * ratio) / (b.__re + b.__im * ratio);
  }
};

// Each body has the parts of `z` as `x` and `y`.
#define __OFFHAND_OF_COMPLEX(R, name, ...) \
  template <class T> __OFFHAND_INLINE R name(complex<T> z) { \
    [[maybe_unused]] T x = z.real(), y = z.imag(); \
    __VA_ARGS__; \
  }
template <class T> __OFFHAND_INLINE complex<T> polar(T size, T angle = T()) { return {size * cos(angle), size * sin(angle)}; }
__OFFHAND_OF_COMPLEX(constexpr T, real, return x)
__OFFHAND_OF_COMPLEX(constexpr T, imag, return y)
__OFFHAND_OF_COMPLEX(constexpr T, norm, return x * x + y * y)
__OFFHAND_OF_COMPLEX(constexpr complex<T>, conj, return {x, -y})
__OFFHAND_OF_COMPLEX(T, abs, return hypot(x, y))
__OFFHAND_OF_COMPLEX(T, arg, return atan2(y, x))
__OFFHAND_OF_COMPLEX(complex<T>, exp, return y == 0 ? complex<T>(exp(x), y) : polar(exp(x), y))
__OFFHAND_OF_COMPLEX(complex<T>, log, return {log(abs(z)), arg(z)})
__OFFHAND_OF_COMPLEX(complex<T>, log10, return log(z) / T(M_LN10))
__OFFHAND_OF_COMPLEX(complex<T>, sqrt, if (x == 0 && y == 0) return {0, y};
                     T large = sqrt(abs(z) / 2 + fabs(x) / 2), small = fabs(y) / large / 2;
                     return {x < 0 ? small : large, copysign(x < 0 ? large : small, y)})
__OFFHAND_OF_COMPLEX(complex<T>, sinh, return {sinh(x) * cos(y), cosh(x) * sin(y)})
__OFFHAND_OF_COMPLEX(complex<T>, cosh, return {cosh(x) * cos(y), sinh(x) * sin(y)})
__OFFHAND_OF_COMPLEX(complex<T>, tanh, return complex<T>(tanh(x), tan(y)) / complex<T>(1, tanh(x) * tan(y)))
__OFFHAND_OF_COMPLEX(complex<T>, sin, return {sin(x) * cosh(y), cos(x) * sinh(y)})
__OFFHAND_OF_COMPLEX(complex<T>, cos, return {cos(x) * cosh(y), -sin(x) * sinh(y)})
__OFFHAND_OF_COMPLEX(complex<T>, tan, z = tanh(complex<T>(-y, x)); return {z.imag(), -z.real()})

template <class T> __OFFHAND_INLINE complex<T> pow(complex<T> z, complex<T> power) {
  return power == T(0) ? T(1) : z == T(0) && power.real() > 0 ? z : exp(power * log(z));
}
template <class T> __OFFHAND_INLINE complex<T> pow(complex<T> z, __offhand::Exactly<T> power) { return pow(z, complex<T>(power)); }
template <class T> __OFFHAND_INLINE complex<T> pow(__offhand::Exactly<T> x, complex<T> power) { return pow(complex<T>(x), power); }
}  // namespace std
