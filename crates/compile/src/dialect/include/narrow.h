// What the 16-bit formats share. A format gives `widen`, and `narrow`, which rounds to nearest.
#pragma once
#include <offhand/atomics.h>
#include <offhand/rounding.h>
#include <offhand/vectors.h>

namespace __offhand {
// A float that rounds to fewer bits as `value` itself would.
template <class T> __OFFHAND_INLINE float for_narrowing(T value) {
  if constexpr (same<T, float> || sizeof(T) <= 2) return value;
  else return to_real<float>(to_odd, value);
}

template <class Format, class T> __OFFHAND_INLINE unsigned short narrow(Mode mode, T value) {
  float wide = for_narrowing(value);
  unsigned short nearest = Format::narrow(wide);
  return mode == rn ? nearest : step(mode, nearest, side(wide, Format::widen(nearest)));
}

template <class Format> __OFFHAND_INLINE unsigned short fused(float a, float b, float c) {
  __OFFHAND_UNFUSED
  typedef typename Format::Wide Wide;
  Wide product = Wide(a) * b, sum = product + c;
  return narrow<Format>(rn, step(to_odd, sum, side_of_sum(product, Wide(c), sum)));
}

// These order -0 below +0, and pass over a NaN.
__OFFHAND_FN float minimum(float a, float b) { return a == b ? pun<float>(pun<int>(a) | pun<int>(b)) : fminf(a, b); }
__OFFHAND_FN float maximum(float a, float b) { return a == b ? pun<float>(pun<int>(a) & pun<int>(b)) : fmaxf(a, b); }
}  // namespace __offhand
