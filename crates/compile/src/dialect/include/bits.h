// Reinterpreting casts, and the bit and integer intrinsics.
#pragma once
#ifndef __OFFHAND_NVIDIA__

__OFFHAND_FN int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
__OFFHAND_FN unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
__OFFHAND_FN float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
__OFFHAND_FN float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
__OFFHAND_FN long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
__OFFHAND_FN double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

namespace __offhand {
constexpr unsigned long long join(unsigned low, unsigned high) { return (unsigned long long)high << 32 | low; }

// Part `index` of a word, taken as a T.
template <class T> __OFFHAND_INLINE constexpr int part(unsigned word, int index) {
  return T(word >> 8 * sizeof(T) * index);
}
template <class A, class B> __OFFHAND_INLINE unsigned dot(unsigned a, unsigned b, unsigned sum) {
#ifdef __OFFHAND_WARP__
  if constexpr (same<A, signed char>) {
    asm("dp4a.s32.s32 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(b), "r"(sum));
    return sum;
  } else if constexpr (same<A, unsigned char>) {
    asm("dp4a.u32.u32 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(b), "r"(sum));
    return sum;
  }
#endif
  for (int i = 0; i < 4 / sizeof(A); ++i) sum += part<A>(a, i) * part<B>(b, i);
  return sum;
}
}  // namespace __offhand

__OFFHAND_FN int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__OFFHAND_FN int __double2loint(double x) { return __double_as_longlong(x); }
__OFFHAND_FN double __hiloint2double(int high, int low) {
  return __longlong_as_double(__offhand::join(low, high));
}

__OFFHAND_FN int __popc(unsigned x) { return __builtin_popcount(x); }
__OFFHAND_FN int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__OFFHAND_FN int __clz(int x) { return x ? __builtin_clz(x) : 32; }
__OFFHAND_FN int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
__OFFHAND_FN int __ffs(int x) { return __builtin_ffs(x); }
__OFFHAND_FN int __ffsll(long long x) { return __builtin_ffsll(x); }
__OFFHAND_FN unsigned __brev(unsigned x) {
  x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
  x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
  return __builtin_bswap32((x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f));
}
__OFFHAND_FN unsigned long long __brevll(unsigned long long x) {
  return __offhand::join(__brev(x >> 32), __brev(x));
}
__OFFHAND_FN unsigned __fns(unsigned mask, unsigned base, int offset) {
  if (offset == 0) return mask >> base & 1 ? base : ~0u;
  for (int direction = offset < 0 ? -1 : 1; base < 32; base += direction)
    if (mask >> base & 1 && (offset -= direction) == 0) return base;
  return ~0u;
}
__OFFHAND_FN unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
  unsigned result = 0;
#ifdef __OFFHAND_WARP__
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(x), "r"(y), "r"(selector & 0x7777));
#else
  for (int i = 0; i < 4; ++i) result |= (__offhand::join(x, y) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
#endif
  return result;
}

#define __OFFHAND_FUNNEL(suffix, amount) \
  __OFFHAND_FN unsigned __funnelshift_l##suffix(unsigned low, unsigned high, unsigned shift) { \
    return __offhand::join(low, high) << (amount) >> 32; \
  } \
  __OFFHAND_FN unsigned __funnelshift_r##suffix(unsigned low, unsigned high, unsigned shift) { \
    return __offhand::join(low, high) >> (amount); \
  }
__OFFHAND_FUNNEL(, shift & 31)
__OFFHAND_FUNNEL(c, shift < 32 ? shift : 32)

#define __OFFHAND_WORD_INTRINSICS(u, sign) \
  __OFFHAND_FN sign int __##u##mul24(sign int a, sign int b) { \
    return unsigned((sign int)(unsigned(a) << 8) >> 8) * ((sign int)(unsigned(b) << 8) >> 8); \
  } \
  __OFFHAND_FN sign int __##u##mulhi(sign int a, sign int b) { return (sign long long)a * b >> 32; } \
  __OFFHAND_FN sign long long __##u##mul64hi(sign long long a, sign long long b) { \
    return (sign __int128)a * b >> 64; \
  } \
  __OFFHAND_FN sign int __##u##hadd(sign int a, sign int b) { return ((long long)a + b) >> 1; } \
  __OFFHAND_FN sign int __##u##rhadd(sign int a, sign int b) { return ((long long)a + b + 1) >> 1; } \
  __OFFHAND_FN unsigned __##u##sad(sign int a, sign int b, unsigned sum) { \
    return sum + (a < b ? unsigned(b) - a : unsigned(a) - b); \
  } \
  __OFFHAND_FN sign int __dp2a_lo(sign int a, sign int b, sign int sum) { \
    return __offhand::dot<sign short, sign char>(a, b, sum); \
  } \
  __OFFHAND_FN sign int __dp2a_hi(sign int a, sign int b, sign int sum) { return __dp2a_lo(a, b >> 16, sum); }
__OFFHAND_WORD_INTRINSICS(, signed)
__OFFHAND_WORD_INTRINSICS(u, unsigned)

__OFFHAND_FN int __dp4a(int a, int b, int sum) {
#if defined(__GFX11__) || defined(__GFX12__)
  return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#elif defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || \
    defined(__gfx950__) || defined(__gfx1030__)
  return __builtin_amdgcn_sdot4(a, b, sum, false);
#else
  return __offhand::dot<signed char, signed char>(a, b, sum);
#endif
}
__OFFHAND_FN unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  return __offhand::dot<unsigned char, unsigned char>(a, b, sum);
}
// For char4 and uchar4.
template <class V, class T, class = decltype(V::w)> __OFFHAND_INLINE T __dp4a(V a, V b, T sum) {
  return __dp4a(__offhand::pun<T>(a), __offhand::pun<T>(b), sum);
}
#endif
