// The intrinsics that treat a word as two halves or four bytes.
#pragma once
#include <offhand/bits.h>
#ifndef __OFFHAND_NVIDIA__

namespace __offhand {
template <class T, class F> __OFFHAND_INLINE unsigned each_part(unsigned a, unsigned b, F operation) {
  unsigned word = 0;
  for (int i = 0; i < 4 / sizeof(T); ++i)
    word |= unsigned(Bits<T>(operation(part<T>(a, i), part<T>(b, i)))) << 8 * sizeof(T) * i;
  return word;
}
template <class T> __OFFHAND_INLINE int saturate(int value) {
  constexpr int most = T(-1) > 0 ? T(-1) : Bits<T>(-1) >> 1, least = T(~most);
  return value > most ? most : value < least ? least : value;
}
}  // namespace __offhand

#define __OFFHAND_PARTS(name, Part, value) \
  template <class T = Part> __OFFHAND_INLINE unsigned __v##name(unsigned x, unsigned y) { \
    return __offhand::each_part<T>(x, y, [](int a, int b) { return value; }); \
  }
#define __OFFHAND_COMPARE_PARTS(name, Part, op) \
  __OFFHAND_PARTS(cmp##name, Part, -(a op b)) __OFFHAND_PARTS(set##name, Part, a op b)
#define __OFFHAND_SIGNED_PARTS(s, n, Part) \
  __OFFHAND_PARTS(min##s##n, Part, a < b ? a : b) \
  __OFFHAND_PARTS(max##s##n, Part, a < b ? b : a) \
  __OFFHAND_PARTS(absdiff##s##n, Part, a < b ? b - a : a - b) \
  __OFFHAND_COMPARE_PARTS(lt##s##n, Part, <) \
  __OFFHAND_COMPARE_PARTS(le##s##n, Part, <=) \
  __OFFHAND_COMPARE_PARTS(gt##s##n, Part, >) \
  __OFFHAND_COMPARE_PARTS(ge##s##n, Part, >=) \
  __OFFHAND_FN unsigned __vsad##s##n(unsigned x, unsigned y) { \
    return __offhand::dot<__offhand::Bits<Part>, unsigned char>(__vabsdiff##s##n(x, y), 0x01010101, 0); \
  }
#define __OFFHAND_SIMD(n, width) \
  __OFFHAND_SIGNED_PARTS(s, n, signed width) \
  __OFFHAND_SIGNED_PARTS(u, n, unsigned width) \
  __OFFHAND_PARTS(add##n, signed width, a + b) \
  __OFFHAND_PARTS(sub##n, signed width, a - b) \
  __OFFHAND_PARTS(addss##n, signed width, __offhand::saturate<T>(a + b)) \
  __OFFHAND_PARTS(subss##n, signed width, __offhand::saturate<T>(a - b)) \
  __OFFHAND_PARTS(addus##n, unsigned width, __offhand::saturate<T>(a + b)) \
  __OFFHAND_PARTS(subus##n, unsigned width, __offhand::saturate<T>(a - b)) \
  __OFFHAND_PARTS(avgs##n, signed width, (a + b + (a + b >= 0)) >> 1) \
  __OFFHAND_PARTS(avgu##n, unsigned width, (a + b + 1) >> 1) \
  __OFFHAND_PARTS(haddu##n, unsigned width, (a + b) >> 1) \
  __OFFHAND_COMPARE_PARTS(eq##n, signed width, ==) \
  __OFFHAND_COMPARE_PARTS(ne##n, signed width, !=) \
  __OFFHAND_FN unsigned __vneg##n(unsigned x) { return __vsub##n(0, x); } \
  __OFFHAND_FN unsigned __vnegss##n(unsigned x) { return __vsubss##n(0, x); } \
  __OFFHAND_FN unsigned __vabs##n(unsigned x) { return __vabsdiffs##n(x, 0); } \
  __OFFHAND_FN unsigned __vabsss##n(unsigned x) { return __vmaxs##n(x, __vnegss##n(x)); }
__OFFHAND_SIMD(2, short)
__OFFHAND_SIMD(4, char)
#endif
