// The types of one 16-bit format, and their conversions. half.h and bfloat16.h each include this,
// after they define the format and how its names are spelled.

#define __H __OFFHAND_TYPE()
#define __H2 __OFFHAND_TYPE(2)
#define __N __OFFHAND_NAME

struct alignas(2) __OFFHAND_TYPE(_raw) { unsigned short x; };
struct alignas(4) __OFFHAND_TYPE(2_raw) { unsigned short x, y; };

struct alignas(2) __H {
  unsigned short __x;

  __H() = default;
  __OFFHAND_INLINE constexpr __H(__OFFHAND_TYPE(_raw) raw) : __x(raw.x) {}
  __OFFHAND_INLINE __H(float value) : __x(__OFFHAND_FORMAT::narrow(value)) {}
  template <class T, __offhand::Only<__offhand::number<T>> = 0>
  __OFFHAND_INLINE __H(T value) : __x(__offhand::narrow<__OFFHAND_FORMAT>(__offhand::rn, value)) {}
  // As templates, these leave the type trivially copyable.
  template <class T, __offhand::Only<__offhand::same<T, __H>> = 0>
  __OFFHAND_INLINE __H(const volatile T& other) : __x(other.__x) {}
  template <class T, __offhand::Only<__offhand::same<T, __H>> = 0>
  __OFFHAND_INLINE __H& operator=(const volatile T& other) { return __x = other.__x, *this; }
  __OFFHAND_FN void operator=(__H other) volatile { __x = other.__x; }

  __OFFHAND_INLINE operator float() const { return __OFFHAND_FORMAT::widen(__x); }
  __OFFHAND_INLINE operator float() const volatile { return __OFFHAND_FORMAT::widen(__x); }
  __OFFHAND_INLINE operator __OFFHAND_TYPE(_raw)() const { return {__x}; }
  template <class T, __offhand::Only<__offhand::integer<T> && !__offhand::same<T, bool>> = 0>
  __OFFHAND_INLINE explicit operator T() const { return __offhand::to_integer<T>(__offhand::rz, float(*this)); }
};

struct alignas(4) __H2 {
  __H x, y;

  __H2() = default;
  __OFFHAND_INLINE constexpr __H2(__H x, __H y) : x(x), y(y) {}
  __OFFHAND_INLINE constexpr __H2(__OFFHAND_TYPE(2_raw) raw)
      : x(__OFFHAND_TYPE(_raw){raw.x}), y(__OFFHAND_TYPE(_raw){raw.y}) {}
  __OFFHAND_INLINE operator __OFFHAND_TYPE(2_raw)() const { return {x.__x, y.__x}; }
};

__OFFHAND_FN __H __N(__ushort_as_, )(unsigned short bits) { return __OFFHAND_TYPE(_raw){bits}; }
__OFFHAND_FN __H __N(__short_as_, )(short bits) { return __N(__ushort_as_, )(bits); }
__OFFHAND_FN unsigned short __N(__, _as_ushort)(__H a) { return a.__x; }
__OFFHAND_FN short __N(__, _as_short)(__H a) { return a.__x; }

__OFFHAND_FN __H __N(__float2, )(float a) { return a; }
__OFFHAND_FN __H __N(__double2, )(double a) { return a; }
__OFFHAND_FN float __N(__, 2float)(__H a) { return a; }
#define __OFFHAND_TO_NARROW(mode, name, From) \
  template <class T = From> __OFFHAND_INLINE __H __N(__##name##2, _##mode)(__offhand::Exactly<T> a) { \
    return __N(__ushort_as_, )(__offhand::narrow<__OFFHAND_FORMAT>(__offhand::mode, a)); \
  }
#define __OFFHAND_FROM_NARROW(mode, name, To) \
  template <class T = To> __OFFHAND_INLINE T __N(__, 2##name##_##mode)(__H a) { \
    return __offhand::to_integer<T>(__offhand::mode, float(a)); \
  }
#define __OFFHAND_NARROW_CASTS(name, T) \
  __OFFHAND_MODES(__OFFHAND_TO_NARROW, name, T) __OFFHAND_MODES(__OFFHAND_FROM_NARROW, name, T)
__OFFHAND_MODES(__OFFHAND_TO_NARROW, float, float)
__OFFHAND_NARROW_CASTS(short, short)
__OFFHAND_NARROW_CASTS(ushort, unsigned short)
__OFFHAND_NARROW_CASTS(int, int)
__OFFHAND_NARROW_CASTS(uint, unsigned)
__OFFHAND_NARROW_CASTS(ll, long long)
__OFFHAND_NARROW_CASTS(ull, unsigned long long)
__OFFHAND_FROM_NARROW(rz, char, signed char)
__OFFHAND_FROM_NARROW(rz, uchar, unsigned char)

__OFFHAND_FN __H2 __N(make_, 2)(__H x, __H y) { return {x, y}; }
__OFFHAND_FN __H2 __N(__halves2, 2)(__H x, __H y) { return {x, y}; }
__OFFHAND_FN __H2 __OFFHAND_BROADCAST(__H a) { return {a, a}; }
__OFFHAND_FN __H2 __N(__float2, 2_rn)(float a) { return {a, a}; }
__OFFHAND_FN __H2 __N(__floats2, 2_rn)(float x, float y) { return {x, y}; }
__OFFHAND_FN __H2 __N(__float22, 2_rn)(float2 a) { return {a.x, a.y}; }
__OFFHAND_FN float2 __N(__, 22float2)(__H2 a) { return {a.x, a.y}; }
__OFFHAND_FN float __low2float(__H2 a) { return a.x; }
__OFFHAND_FN float __high2float(__H2 a) { return a.y; }
__OFFHAND_FN __H __N(__low2, )(__H2 a) { return a.x; }
__OFFHAND_FN __H __N(__high2, )(__H2 a) { return a.y; }
__OFFHAND_FN __H2 __N(__low2, 2)(__H2 a) { return {a.x, a.x}; }
__OFFHAND_FN __H2 __N(__high2, 2)(__H2 a) { return {a.y, a.y}; }
__OFFHAND_FN __H2 __N(__lows2, 2)(__H2 a, __H2 b) { return {a.x, b.x}; }
__OFFHAND_FN __H2 __N(__highs2, 2)(__H2 a, __H2 b) { return {a.y, b.y}; }
__OFFHAND_FN __H2 __lowhigh2highlow(__H2 a) { return {a.y, a.x}; }

#include <offhand/narrow_math.h>

#undef __H
#undef __H2
#undef __N
#undef __OFFHAND_FORMAT
#undef __OFFHAND_NAME
#undef __OFFHAND_TYPE
#undef __OFFHAND_BROADCAST
#undef __OFFHAND_NATIVE_TYPE
#undef __OFFHAND_NATIVE_FMA
#undef __OFFHAND_PTX_TYPE
#undef __OFFHAND_PTX_ONLY_FUSES
#undef __OFFHAND_PTX_ATOMICS
