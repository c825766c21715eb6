// Reductions and scans over the lanes of a warp, for cooperative groups and CUB.
#pragma once

namespace __offhand {
// What a functor does to two values of a type, if one instruction can do that to a warp's.
enum class Reduction { unknown, sum, least, greatest, all_bits, any_bits, odd_bits };
template <class F, class T> constexpr Reduction reduction = Reduction::unknown;

// Applies a shuffle of one word to each of a value's.
template <class T, class F> __OFFHAND_INLINE T by_words(T value, F shuffle) {
  if constexpr (sizeof(T) == 4 && number<T>) return shuffle(value);
  int words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
  for (int& word : words) word = shuffle(word);
  memcpy(&value, words, sizeof(T));
  return value;
}

__OFFHAND_FN unsigned lane_in_warp() {
#ifdef __OFFHAND_NVIDIA__
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
#else
  return thread_rank() % 32;
#endif
}

// Some of a warp's 32 lanes, numbered from 0. `Self` gives `mask`, `thread_rank`, `size` and `lane_of`.
template <class Self> struct Lanes {
  __OFFHAND_INLINE const Self& self() const { return static_cast<const Self&>(*this); }
  __OFFHAND_INLINE void sync() const { __syncwarp(self().mask()); }

  template <class T> __OFFHAND_INLINE T shfl(T value, unsigned rank) const {
    unsigned lane = self().lane_of(rank % self().size());
    return by_words(value, [&](auto word) { return __shfl_sync(self().mask(), word, lane, 32); });
  }
  template <class T> __OFFHAND_INLINE T shfl_up(T value, unsigned delta) const {
    return self().shfl(value, self().thread_rank() - (delta <= self().thread_rank() ? delta : 0));
  }
  template <class T> __OFFHAND_INLINE T shfl_down(T value, unsigned delta) const {
    return self().shfl(value, self().thread_rank() + (delta < self().size() - self().thread_rank() ? delta : 0));
  }

  // The lanes of the warp in this group whose predicate holds.
  __OFFHAND_INLINE unsigned voters(int predicate) const {
#ifdef __OFFHAND_AMD__
    return __wave::Warp<32>::vote(predicate) & self().mask();
#else
    return __ballot_sync(self().mask(), predicate) & self().mask();
#endif
  }
  __OFFHAND_INLINE int any(int predicate) const { return voters(predicate) != 0; }
  __OFFHAND_INLINE int all(int predicate) const { return voters(!predicate) == 0; }
  // The lanes of the warp in this group that have the same bits as the caller.
  template <class T> __OFFHAND_INLINE unsigned peers(T value) const {
    auto bits = pun<Bits<T>>(value) + 0u;
#if !defined(__OFFHAND_AMD__) && __CUDA_ARCH__ >= 700
    return __match_any_sync(self().mask(), bits);
#else
    unsigned lanes = 0;
    for (unsigned rank = 0; rank < self().size(); ++rank) lanes |= unsigned(shfl(bits, rank) == bits) << self().lane_of(rank);
    return lanes;
#endif
  }
  template <class T> __OFFHAND_INLINE unsigned match_any(T value) const { return self().ranks_of(peers(value)); }
  template <class T> __OFFHAND_INLINE unsigned match_all(T value, int& same) const {
    same = peers(value) == self().mask();
    return same ? self().ranks_of(self().mask()) : 0;
  }
  __OFFHAND_INLINE unsigned ballot(int predicate) const { return self().ranks_of(voters(predicate)); }

  template <class F, class T> static constexpr bool has_instruction =
#if defined(__OFFHAND_HAS_PTX__) && __CUDA_ARCH__ >= 800
      reduction<F, T> != Reduction::unknown && among<T, int, unsigned>;
#else
      false;
#endif
  template <Reduction R, class T> __OFFHAND_INLINE T by_instruction(T value) const {
    auto mask = self().mask();
    if constexpr (R == Reduction::sum) return __reduce_add_sync(mask, value);
    else if constexpr (R == Reduction::least) return __reduce_min_sync(mask, value);
    else if constexpr (R == Reduction::greatest) return __reduce_max_sync(mask, value);
    else if constexpr (R == Reduction::all_bits) return __reduce_and_sync(mask, unsigned(value));
    else if constexpr (R == Reduction::any_bits) return __reduce_or_sync(mask, unsigned(value));
    else return __reduce_xor_sync(mask, unsigned(value));
  }

  // Rank 0 gets the total of the first `count` ranks, combined in their order.
  template <class T, class F> __OFFHAND_INLINE T reduce(T value, F combine, unsigned count) const {
    unsigned size = self().size();
    if constexpr (has_instruction<F, T>)
      if (count == size) return by_instruction<reduction<F, T>>(value);
    // In a whole tile, what a lane reads from past the end never reaches rank 0.
    bool is_whole = count == size && (size & (size - 1)) == 0;
    for (unsigned delta = 1; delta < size; delta *= 2) {
      T later = self().shfl_down(value, delta);
      if (is_whole || self().thread_rank() + delta < count) value = combine(value, later);
    }
    return value;
  }
  // Every rank gets the total.
  template <class T, class F> __OFFHAND_INLINE T share_total(T value, F combine) const {
    if constexpr (has_instruction<F, T>) return by_instruction<reduction<F, T>>(value);
    else return self().total_by_shuffles(value, combine);
  }
  template <class T, class F> __OFFHAND_INLINE T total_by_shuffles(T value, F combine) const {
    return self().shfl(reduce(value, combine, self().size()), 0);
  }
  template <class T, class F> __OFFHAND_INLINE T scan(T value, F combine) const {
    for (unsigned delta = 1; delta < self().size(); delta *= 2) {
      T earlier = self().shfl_up(value, delta);
      if (self().thread_rank() >= delta) value = combine(earlier, value);
    }
    return value;
  }
};

// The run of `Size` lanes that holds the caller. Runs start at multiples of their size.
template <unsigned Size> struct Tile : Lanes<Tile<Size>> {
  static_assert(Size > 0 && Size <= 32, "a tile or a logical warp has at most 32 threads");
  static __OFFHAND_INLINE constexpr unsigned size() { return Size; }
  static __OFFHAND_INLINE unsigned thread_rank() { return lane_in_warp() % Size; }
  static __OFFHAND_INLINE unsigned lane_of(unsigned rank) { return Size == 32 ? rank : lane_in_warp() / Size * Size + rank; }
  static __OFFHAND_INLINE unsigned mask() { return ~0u >> (32 - Size) << lane_of(0); }
  static __OFFHAND_INLINE unsigned ranks_of(unsigned lanes) { return lanes >> lane_of(0); }

  // A shuffle's own width serves where the size is a power of two.
#define __OFFHAND_TILE_SHUFFLE(name, otherwise) \
  template <class T> __OFFHAND_INLINE T name(T value, unsigned operand) const { \
    if constexpr (Size & (Size - 1)) return otherwise; \
    else return by_words(value, [=](auto word) { return __##name##_sync(mask(), word, operand, Size); }); \
  }
  __OFFHAND_TILE_SHUFFLE(shfl_up, Lanes<Tile>::shfl_up(value, operand))
  __OFFHAND_TILE_SHUFFLE(shfl_down, Lanes<Tile>::shfl_down(value, operand))
  __OFFHAND_TILE_SHUFFLE(shfl_xor, this->shfl(value, thread_rank() ^ operand))

  // The order is that of NVIDIA's cooperative groups, so sums are rounded alike.
  template <class T, class F> __OFFHAND_INLINE T total_by_shuffles(T value, F combine) const {
    for (unsigned bit = Size / 2; bit; bit /= 2) value = combine(value, shfl_xor(value, bit));
    return value;
  }
};

#if defined(__OFFHAND_AMD__) && (defined(__GFX8__) || defined(__GFX9__))
// A whole wavefront. What works on masks of 32 bits is taken away.
template <> struct Tile<64> : Lanes<Tile<64>> {
  static __OFFHAND_INLINE constexpr unsigned size() { return 64; }
  static __OFFHAND_INLINE unsigned thread_rank() { return __wave::lane(); }
  static __OFFHAND_INLINE void sync() { __syncwarp(); }
  template <class T> __OFFHAND_INLINE T shfl(T value, unsigned rank) const { return __wave::read(value, rank % 64); }
  template <class T> __OFFHAND_INLINE T shfl_xor(T value, unsigned bits) const { return shfl(value, thread_rank() ^ bits); }
  static __OFFHAND_INLINE unsigned long long ballot(int predicate) { return __wave::ballot(predicate); }
  static __OFFHAND_INLINE int any(int predicate) { return ballot(predicate) != 0; }
  static __OFFHAND_INLINE int all(int predicate) { return ballot(!predicate) == 0; }
  void voters(int) = delete;
};
#endif
}  // namespace __offhand
