// Warp calls on a wavefront, from its `lanes`, `lane`, `ballot` and `permute`. A call's span is 32
// lanes for CUDA, which makes two warps of a 64-lane wavefront, or the whole wavefront for HIP.
#pragma once

namespace __wave {
typedef unsigned long long Mask;

// Using two spans defines this function twice, and the compiler's error gives its name.
template <int Span> struct Claim {
  friend void a_HIP_file_cannot_use_both_a_warpSize_of_64_and_32_bit_warp_masks() {}
  static constexpr int span = Span;
};
template <int Span> struct WarpSize {
  int value = Span;
  constexpr operator int() const { return Claim<Span>::span; }
};

// hip_runtime.h makes this true. It depends on a type, so that it is looked up where it is used.
template <class T, class = void> constexpr bool is_hip = false;

// In a HIP file, the type of a call's mask tells which language the call is written in.
template <class M> constexpr bool is_wide = is_hip<M> && sizeof(M) == 8;
template <class M> constexpr int span = Claim<is_wide<M> ? lanes : 32>::span;

template <int Span> struct Warp {
  static __OFFHAND_INLINE unsigned self() { return lane() & (Span - 1); }
  static __OFFHAND_INLINE Mask vote(bool predicate) {
    return ballot(predicate) >> (lane() - self()) & ~0ull >> (64 - Span);
  }
};

// `source` counts from the start of the wavefront.
template <class T> __OFFHAND_INLINE T read(T value, unsigned source) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int& word : words) word = permute(word, source);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

// The lane that each shuffle reads. CUDA takes an offset modulo 32.
__OFFHAND_FN unsigned offset(unsigned operand, int span) { return operand & (span > 32 ? 63 : 31); }
__OFFHAND_FN unsigned source(unsigned self, unsigned index, unsigned width) {
  return (self & -width) | (index & (width - 1));
}
__OFFHAND_FN unsigned source_up(unsigned self, unsigned delta, unsigned width) {
  return (self & (width - 1)) >= delta ? self - delta : self;
}
__OFFHAND_FN unsigned source_down(unsigned self, unsigned delta, unsigned width) {
  return (self & (width - 1)) + delta < width ? self + delta : self;
}
__OFFHAND_FN unsigned source_xor(unsigned self, unsigned bits, unsigned width) {
  return (self ^ bits) <= (self | (width - 1)) ? self ^ bits : self;
}

// Calls `visit` with each lane of the span and its value. Every lane makes every read, since a lane
// that has left the loop could not be read.
template <int Span, class T, class F> __OFFHAND_INLINE void each(Mask mask, T value, F visit) {
  mask &= Warp<Span>::vote(true);
  for (unsigned other = 0; other < Span; ++other) {
    T theirs = read(value, source(lane(), other, Span));
    if (mask >> other & 1) visit(other, theirs);
  }
}

template <class M, class T, class F> __OFFHAND_INLINE T reduce(M mask, T value, F combine) {
  T total = value;
  each<span<M>>(mask, value, [&](unsigned other, T theirs) {
    if (other != Warp<span<M>>::self()) total = combine(total, theirs);
  });
  return total;
}

template <class T> __OFFHAND_INLINE Mask bits(T value) {
  static_assert(sizeof(T) <= 8, "a warp matches values of at most 8 bytes");
  Mask word = 0;
  __builtin_memcpy(&word, &value, sizeof(T));
  return word;
}
}  // namespace __wave

constexpr int warpSize = 32;
constexpr __wave::WarpSize<__wave::lanes> __hip_warpSize{};

// hip/hip_runtime.h puts the __hip names in place of the plain ones.
#define __OFFHAND_WAVE_SHUFFLE(kind) \
  template <class T> __OFFHAND_INLINE T __hip_shfl##kind(T value, int operand, int width = __wave::lanes) { \
    return __wave::read(value, __wave::source##kind(__wave::lane(), operand, width)); \
  } \
  template <class T> __OFFHAND_INLINE T __shfl##kind(T value, int operand, int width = 32) { \
    return __hip_shfl##kind(value, __wave::offset(operand, width), width); \
  } \
  template <class M, class T> \
  __OFFHAND_INLINE T __shfl##kind##_sync(M, T value, int operand, int width = __wave::span<M>) { \
    int span = __wave::is_wide<M> ? __wave::lanes : width; \
    return __hip_shfl##kind(value, __wave::offset(operand, span), width); \
  }
__OFFHAND_WAVE_SHUFFLE()
__OFFHAND_WAVE_SHUFFLE(_up)
__OFFHAND_WAVE_SHUFFLE(_down)
__OFFHAND_WAVE_SHUFFLE(_xor)

#define __OFFHAND_WAVE_VOTES(prefix, Span, Result) \
  __OFFHAND_FN Result prefix##ballot(int predicate) { return __wave::Warp<Span>::vote(predicate); } \
  __OFFHAND_FN Result prefix##activemask() { return prefix##ballot(1); } \
  __OFFHAND_FN int prefix##any(int predicate) { return prefix##ballot(predicate) != 0; } \
  __OFFHAND_FN int prefix##all(int predicate) { return prefix##ballot(!predicate) == 0; }
__OFFHAND_WAVE_VOTES(__, 32, unsigned)
__OFFHAND_WAVE_VOTES(__hip_, __wave::lanes, __wave::Mask)

template <class M> __OFFHAND_INLINE auto __ballot_sync(M mask, int predicate) {
  __wave::Mask votes = __wave::Warp<__wave::span<M>>::vote(predicate) & mask;
  if constexpr (__wave::is_wide<M>) return votes;
  else return unsigned(votes);
}
template <class M> __OFFHAND_INLINE int __any_sync(M mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}
template <class M> __OFFHAND_INLINE int __all_sync(M mask, int predicate) {
  return __ballot_sync(mask, !predicate) == 0;
}
template <class M> __OFFHAND_INLINE int __uni_sync(M mask, int predicate) {
  return __all_sync(mask, predicate) | __all_sync(mask, !predicate);
}

template <class M, class T> __OFFHAND_INLINE auto __match_any_sync(M mask, T value) {
  __wave::Mask mine = __wave::bits(value), matching = 0;
  __wave::each<__wave::span<M>>(mask, mine, [&](unsigned other, __wave::Mask theirs) {
    matching |= __wave::Mask(theirs == mine) << other;
  });
  return decltype(__ballot_sync(mask, 1))(matching);
}
template <class M, class T> __OFFHAND_INLINE auto __match_all_sync(M mask, T value, int* same) {
  auto matching = __match_any_sync(mask, value);
  *same = matching == __ballot_sync(mask, 1);
  return *same ? decltype(matching)(mask) : 0;
}

#define __OFFHAND_WAVE_REDUCE(name, expression) \
  template <class M, class T> __OFFHAND_INLINE auto __reduce_##name##_sync(M mask, T value) { \
    return __wave::reduce(mask, +value, [](auto a, auto b) { return expression; }); \
  }
__OFFHAND_WAVE_REDUCE(add, a + b)
__OFFHAND_WAVE_REDUCE(min, a < b ? a : b)
__OFFHAND_WAVE_REDUCE(max, a < b ? b : a)
__OFFHAND_WAVE_REDUCE(and, a & b)
__OFFHAND_WAVE_REDUCE(or, a | b)
__OFFHAND_WAVE_REDUCE(xor, a ^ b)
