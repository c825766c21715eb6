// Conversions in any rounding mode. Each rounds to nearest, and then steps to a neighbour if the
// exact value lies on the wrong side.
#pragma once
#include <offhand/math.h>

// Keeps a function's products from being fused with sums.
#ifdef __OFFHAND_AMD__
#define __OFFHAND_UNFUSED _Pragma("clang fp contract(off)")
#else
#define __OFFHAND_UNFUSED
#endif

namespace __offhand {
// Rounding to odd keeps enough of a value for a second rounding, to fewer bits, to be right.
enum Mode { rn, rz, ru, rd, to_odd };

#define __OFFHAND_MODES(X, ...) X(rn, __VA_ARGS__) X(rz, __VA_ARGS__) X(ru, __VA_ARGS__) X(rd, __VA_ARGS__)

template <class T> __OFFHAND_INLINE int side(T exact, T nearest) { return (exact > nearest) - (exact < nearest); }

template <class T> __OFFHAND_INLINE T step(Mode mode, T nearest, int side) {
  Bits<T> bits = pun<Bits<T>>(nearest);
  int outward = bits >> (8 * sizeof(T) - 1) ? -side : side;
  bool moves = mode == rz ? outward < 0 : mode == ru ? side > 0 : mode == rd ? side < 0 : mode == to_odd && !(bits & 1);
  return pun<T>(Bits<T>(bits + (moves ? outward : 0)));
}

// Where a + b lies from its rounded sum.
template <class T> __OFFHAND_INLINE int side_of_sum(T a, T b, T sum) {
  T part = sum - a;
  return side((a - (sum - part)) + (b - part), T(0));
}

template <class T> constexpr T largest = T(-1) > 0 ? T(-1) : T(Bits<T>(-1) >> 1);

template <class To, class From> __OFFHAND_INLINE To to_real(Mode mode, From value) {
  To nearest = To(value);
  if (mode == rn) return nearest;
  if constexpr (integer<From> && sizeof(From) >= sizeof(To))
    if (nearest >= To(largest<From>)) return step(mode, nearest, -1);
  return step(mode, nearest, side(value, From(nearest)));
}

// Saturates, as a GPU does. NaN gives 0 from a float to 32 bits or fewer, and else the sign bit.
template <class To, class From> __OFFHAND_INLINE To to_integer(Mode mode, From value) {
  constexpr To most = largest<To>, least = ~most;
  From whole = mode == rn ? rint(value) : mode == ru ? ceil(value) : mode == rd ? floor(value) : value;
  if (value != value) return sizeof(To) == 8 || sizeof(From) == 8 ? To(~(Bits<To>(-1) >> 1)) : 0;
  return whole >= From(most) ? most : whole <= From(least) ? least : To(whole);
}
}  // namespace __offhand
