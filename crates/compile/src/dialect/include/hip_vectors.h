// HIP's vector types have operators. This comes after the file's own macros, hence the odd names.
#pragma once
#include <offhand/vectors.h>

namespace __offhand {
#define __OFFHAND_WIDTHS(_T) _T##2, _T##3, _T##4, u##_T##2, u##_T##3, u##_T##4
template <class _V>
using __Vector = Only<among<_V, __OFFHAND_WIDTHS(char), __OFFHAND_WIDTHS(short), __OFFHAND_WIDTHS(int),
                            __OFFHAND_WIDTHS(long), __OFFHAND_WIDTHS(longlong), float2, float3, float4, double2,
                            double3, double4>, _V>;
template <class _V> struct __Lanes { decltype(_V::x) __at[sizeof(_V) / sizeof(_V::x)]; };

template <class _V, class _F> __OFFHAND_INLINE _V __zip(_V __a, _V __b, _F __combine) {
  __Lanes<_V> __left = pun<__Lanes<_V>>(__a), __right = pun<__Lanes<_V>>(__b);
  for (int __i = 0; __i < sizeof(_V) / sizeof(_V::x); ++__i)
    __left.__at[__i] = __combine(__left.__at[__i], __right.__at[__i]);
  return pun<_V>(__left);
}
template <class _V> __OFFHAND_INLINE _V __spread(decltype(_V::x) __value) {
  return __zip(_V(), _V(), [=](auto, auto) { return __value; });
}
}  // namespace __offhand

#define __OFFHAND_VECTOR_OPERATOR(_Op) \
  template <class _V> __OFFHAND_INLINE __offhand::__Vector<_V> operator _Op(_V __a, _V __b) { \
    return __offhand::__zip(__a, __b, [](auto __l, auto __r) { return __l _Op __r; }); \
  } \
  template <class _V> __OFFHAND_INLINE __offhand::__Vector<_V> operator _Op(_V __a, decltype(_V::x) __b) { \
    return __a _Op __offhand::__spread<_V>(__b); \
  } \
  template <class _V> __OFFHAND_INLINE __offhand::__Vector<_V> operator _Op(decltype(_V::x) __a, _V __b) { \
    return __offhand::__spread<_V>(__a) _Op __b; \
  } \
  template <class _V, class _U> __OFFHAND_INLINE __offhand::__Vector<_V>& operator _Op##=(_V& __a, _U __b) { \
    return __a = __a _Op __b; \
  }
__OFFHAND_VECTOR_OPERATOR(+)
__OFFHAND_VECTOR_OPERATOR(-)
__OFFHAND_VECTOR_OPERATOR(*)
__OFFHAND_VECTOR_OPERATOR(/)
__OFFHAND_VECTOR_OPERATOR(%)
__OFFHAND_VECTOR_OPERATOR(&)
__OFFHAND_VECTOR_OPERATOR(|)
__OFFHAND_VECTOR_OPERATOR(^)
__OFFHAND_VECTOR_OPERATOR(<<)
__OFFHAND_VECTOR_OPERATOR(>>)

template <class _V> __OFFHAND_INLINE __offhand::__Vector<_V> operator-(_V __a) {
  return __offhand::__zip(__a, __a, [](auto __l, auto) { return -__l; });
}
template <class _V, class = __offhand::__Vector<_V>> __OFFHAND_INLINE bool operator==(_V __a, _V __b) {
  bool __equal = true;
  __offhand::__zip(__a, __b, [&](auto __l, auto __r) { return __equal &= __l == __r; });
  return __equal;
}
template <class _V, class = __offhand::__Vector<_V>> __OFFHAND_INLINE bool operator!=(_V __a, _V __b) {
  return !(__a == __b);
}
