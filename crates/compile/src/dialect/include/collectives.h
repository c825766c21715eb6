// Reductions and scans over the lanes of a warp, for cooperative groups and CUB.
#pragma once

namespace __offhand {
// Some of a warp's 32 lanes, numbered from 0. `Self` gives `mask`, `thread_rank`, `size` and `lane_of`.
template <class Self> struct Lanes {
  __OFFHAND_INLINE const Self& self() const { return static_cast<const Self&>(*this); }
  __OFFHAND_INLINE void sync() const { __syncwarp(self().mask()); }

  template <class T> __OFFHAND_INLINE T shfl(T value, unsigned rank) const {
    int words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof(T));
    for (int& word : words) word = __shfl_sync(self().mask(), word, self().lane_of(rank % self().size()), 32);
    memcpy(&value, words, sizeof(T));
    return value;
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
  template <class T> __OFFHAND_INLINE unsigned match_any(T value) const {
    unsigned ranks = 0;
    for (unsigned rank = 0; rank < self().size(); ++rank) ranks |= unsigned(shfl(value, rank) == value) << rank;
    return ranks;
  }

  // Rank 0 gets the total of the first `count` ranks, combined in their order.
  template <class T, class F> __OFFHAND_INLINE T reduce(T value, F combine, unsigned count) const {
    for (unsigned delta = 1; delta < self().size(); delta *= 2) {
      T later = shfl_down(value, delta);
      if (self().thread_rank() + delta < count) value = combine(value, later);
    }
    return value;
  }
  template <class T, class F> __OFFHAND_INLINE T scan(T value, F combine) const {
    for (unsigned delta = 1; delta < self().size(); delta *= 2) {
      T earlier = shfl_up(value, delta);
      if (self().thread_rank() >= delta) value = combine(earlier, value);
    }
    return value;
  }
};

// The run of `Size` lanes that holds the caller. Runs start at multiples of their size.
template <unsigned Size> struct Tile : Lanes<Tile<Size>> {
  static_assert(Size > 0 && Size <= 32, "a tile or a logical warp has at most 32 threads");
  static __OFFHAND_INLINE constexpr unsigned size() { return Size; }
  static __OFFHAND_INLINE unsigned thread_rank() { return __offhand::thread_rank() % 32 % Size; }
  static __OFFHAND_INLINE unsigned lane_of(unsigned rank) { return __offhand::thread_rank() % 32 / Size * Size + rank; }
  static __OFFHAND_INLINE unsigned mask() { return ~0u >> (32 - Size) << lane_of(0); }
};
}  // namespace __offhand
