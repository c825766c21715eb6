// What split kernels run on: sets of threads, a value for each thread, and warp operations on both.
namespace __lanes {
using __offhand::u64;
constexpr int most = 1024;

template <class T> struct Tag { typedef T type; };
template <class T> struct Bare : Tag<T> {};
template <class T> struct Bare<const T> : Tag<T> {};
template <class T> T& any();

// Threads that are neighbours in x. `base + x` is a thread's place in its block.
struct Span {
  int first, end, base;
  unsigned short y, z;
};

// Spans in order of place.
struct Set {
  int count = 0;
  Span spans[most];

  __attribute__((always_inline)) void add(const Span& row, int first, int n) {
    if (count && spans[count - 1].end == first && spans[count - 1].base == row.base)
      spans[count - 1].end = first + n;
    else
      spans[count++] = {first, first + n, row.base, row.y, row.z};
  }
  __attribute__((noinline)) void assign(const Set& other) {
    count = other.count;
    for (int i = 0; i < count; ++i) __atomic_signal_fence(__ATOMIC_RELAXED), spans[i] = other.spans[i];
  }
  // `gone` is a subset.
  __attribute__((noinline)) void remove(const Set& gone) {
    if (!gone.count) return;
    Set rest;
    for (int i = 0, j = 0; i < count; ++i) {
      Span s = spans[i];
      for (; j < gone.count && gone.spans[j].base == s.base && gone.spans[j].first < s.end; ++j) {
        if (gone.spans[j].first > s.first) rest.add(s, s.first, gone.spans[j].first - s.first);
        s.first = gone.spans[j].end;
      }
      if (s.first < s.end) rest.add(s, s.first, s.end - s.first);
    }
    assign(rest);
  }
  int leader() const { return spans[0].base + spans[0].first; }
};

// For threads that leave when nothing remains to run.
struct Unheeded {
  void add(const Span&, int, int) {}
};

// The lanes of each warp that are in a set.
struct Warps {
  int count = 0;
  unsigned lanes[most / 32];

  __attribute__((noinline)) explicit Warps(const Set& set) {
    for (int i = 0; i < set.count; ++i) {
      Span s = set.spans[i];
      for (int t = s.base + s.first, end = s.base + s.end, n; t < end; t += n) {
        n = end - t < 32 - t % 32 ? end - t : 32 - t % 32;
        while (count <= t / 32) __atomic_signal_fence(__ATOMIC_RELAXED), lanes[count++] = 0;
        lanes[t / 32] |= ~0u >> (32 - n) << t % 32;
      }
    }
  }
};

// Steps through the blocks of one call.
struct Block {
  uint3 index;
  dim3 size = blockDim, grid = gridDim;
  // The lanes that a warp operation named and went ahead without. They may only exit.
  unsigned missed[most / 32];
  bool has_missed = false;
  // The position of the next block, how many are left, and the next row of a joined run.
  uint3 next = blockIdx;
  u64 left = __offhand::context->blocks;
  unsigned row = 0, done = 0;
  Set live;

  void skip(unsigned blocks) {
    left -= blocks;
    if ((next.x += blocks) < grid.x) return;
    next.x = 0;
    if (++next.y == grid.y) next.y = 0, ++next.z;
  }

  __attribute__((noinline)) bool advance() {
    if (!left) return false;
    blockIdx = index = next;
    skip(1);
    has_missed = false;
    int rows = 0;
    for (unsigned short z = 0; z < size.z; ++z)
      for (unsigned short y = 0; y < size.y; ++y, ++rows) {
        __atomic_signal_fence(__ATOMIC_RELAXED);
        live.spans[rows] = {0, int(size.x), rows * int(size.x), y, z};
      }
    live.count = rows;
    return true;
  }

  // Joins the same row of neighbouring blocks into one long row, for a kernel that cannot tell.
  __attribute__((noinline)) bool advance_joined(bool is_dense) {
    unsigned rows = size.y * size.z;
    if ((rows > 1 && !is_dense) || u64(grid.x) * size.x >> 31) return advance();
    if (!left) return false;
    unsigned run = left < grid.x - next.x ? left : grid.x - next.x;
    unsigned blocks = run - done < most / size.x ? run - done : most / size.x;
    index = {next.x + done, next.y, next.z};
    live.count = 1;
    live.spans[0] = {0, int(blocks * size.x), 0, (unsigned short)(row % size.y), (unsigned short)(row / size.y)};
    if ((done += blocks) == run && (done = 0, ++row == rows)) row = 0, skip(run);
    return true;
  }

  __attribute__((noinline)) void meet(int warp, unsigned present, unsigned named) {
    if (has_missed && missed[warp] & present) stuck();
    if (!(named & ~present)) return;
    for (int w = 0; !has_missed && w < most / 32; ++w) missed[w] = 0;
    has_missed = true;
    missed[warp] |= named & ~present;
  }
  __attribute__((noinline)) void check_missed() {
    Warps warps(live);
    for (int w = 0; w < warps.count; ++w) meet(w, warps.lanes[w], 0);
    has_missed = false;
  }
  [[noreturn]] static void stuck() {
    __offhand::fail("a warp operation names lanes that wait at another call", nullptr, 0);
  }
};

template <class T> struct Each {
  static_assert(sizeof(T) <= 1024 && __has_trivial_destructor(T) && __is_trivially_copyable(T), "");
  typedef typename Bare<T>::type Value;
  // The padding keeps the same thread's values out of one cache set.
  union {
    alignas(64) alignas(Value) Value values[most + 16];
  };
  Each() {}
  Value& operator[](long t) { return values[t]; }
  Value get(long t) const { return values[t]; }
  void put(long t, Value value) { __builtin_memcpy(values + t, &value, sizeof value); }
};
template <class T, size_t N> struct Each<T[N]> {
  struct Array { typename Bare<T>::type items[N]; };
  Each<Array> arrays;
  auto& operator[](long t) { return arrays[t].items; }
};
template <> struct Each<void> {
  void get(long) const {}
};

struct Place { void* address; };

template <class T> constexpr bool is_integer = false;
template <class T> constexpr bool is_integer<const T> = is_integer<T>;
#define __OFFHAND_INTEGER(T) \
  template <> constexpr bool is_integer<signed T> = true; \
  template <> constexpr bool is_integer<unsigned T> = true;
__OFFHAND_INTEGER(char) __OFFHAND_INTEGER(short) __OFFHAND_INTEGER(int)
__OFFHAND_INTEGER(long) __OFFHAND_INTEGER(long long)
#undef __OFFHAND_INTEGER

// A linear value grows by one from each thread to the next. Given its value in the first of `n`
// threads, each of these cuts `n` down to where something still holds. One thread is always safe.
#define __OFFHAND_CUT __attribute__((always_inline)) inline void
__OFFHAND_CUT limit(int& n, u64 more) { n = more < u64(n) ? int(more) + 1 : n; }

// It does not wrap.
template <class T> __OFFHAND_CUT fits(int& n, T value) {
  static_assert(!__is_class(T) && !__is_union(T), "");
  if constexpr (is_integer<T>) limit(n, (~0ull >> (64 - 8 * sizeof(T) + (T(-1) < 0))) - u64(value));
  else n = 1;
}
// The same for a sum, which may not overflow if it is signed.
template <class T> __OFFHAND_CUT sums(int& n, T value) {
  if constexpr (!is_integer<T>) fits(n, value);
  else if constexpr (T(-1) > 0) fits(n, value);
}
// Comparing it with `b` gives one answer.
template <bool below, bool above, class A, class B> __OFFHAND_CUT compares(int& n, A a, B b) {
  typedef decltype(a + b) T;
  if constexpr (is_integer<T>) {
    if constexpr (A(-1) < 0) sums(n, T(a));
    if (T(a) < T(b)) limit(n, u64(T(b)) - u64(T(a)) - below);
    else if (above && T(a) == T(b)) n = 1;
  } else n = 1;
}
// Dividing it by `b` gives one quotient.
template <class A, class B> __OFFHAND_CUT divides(int& n, A a, B b) {
  if constexpr (is_integer<decltype(a + b)>) a >= 0 && b > 0 ? limit(n, b - 1 - a % b) : void(n = 1);
  else n = 1;
}
// Masking it with `b` leaves it linear.
template <class A, class B> __OFFHAND_CUT masks(int& n, A a, B b) {
  if constexpr (is_integer<decltype(a + b)>) b > 0 && !(b & (b + 1ull)) ? limit(n, b - (a & b)) : void(n = 1);
  else n = 1;
}
#undef __OFFHAND_CUT

// A linear value, `k` threads on.
template <class T> __attribute__((always_inline)) inline T step(T first, int k) {
  if constexpr (is_integer<T>) return first + k;
  else return first;
}
template <class T> long index(T value) {
  static_assert(is_integer<decltype(+value)>, "");
  return value;
}
// A loop's counter, after steps that add up to `sum`.
template <class T> T counter(T start, u64 sum) {
  static_assert(is_integer<T>, "");
  return u64(start) + sum;
}

// Each argument of a collective call is one value for all threads, or an `Each`.
template <class T> T at(T value, int) { return value; }
template <class T> T at(const Each<T>& each, int t) { return each.values[t]; }

// Calls `f` with the first place of a warp, for each group of its lanes that passes one mask.
template <class M, class F> void gather(Block& block, const Set& set, const M& masks, F f) {
  Warps warps(set);
  for (int w = 0; w < warps.count; ++w)
    for (unsigned rest = warps.lanes[w], group; rest; rest &= ~group) {
      unsigned mask = at(masks, 32 * w + __builtin_ctz(rest));
      group = rest;
      if constexpr (__is_class(M))
        for (unsigned l = rest; l; l &= l - 1)
          if (at(masks, 32 * w + __builtin_ctz(l)) != mask) group ^= l & -l;
      if (block.has_missed || mask & ~group) block.meet(w, group, mask);
      f(32 * w, group);
    }
}

template <class Mode, class T, class M, class O, class W>
__attribute__((noinline)) void shuffle(Block& block, const Set& set, Each<T>& out, const M& masks,
                                       const Each<T>& in, const O& operands, const W& widths) {
  auto source = [&](int first, unsigned lane) {
    return Mode::source(lane, at(operands, first + lane), at(widths, first + lane)) & 31;
  };
  constexpr bool is_fixed = !__is_class(O) && !__is_class(W);
  unsigned sources[32];
  if constexpr (is_fixed)
    for (unsigned lane = 0; lane < 32; ++lane) sources[lane] = source(0, lane);
  gather(block, set, masks, [&](int first, unsigned group) {
    if (is_fixed && !~group) {
#if defined(__AVX512F__) && !defined(__clang__)
      if constexpr (sizeof(T) == 4) {
        typedef unsigned Half __attribute__((vector_size(64), aligned(4)));
        const Half *from = (const Half*)(in.values + first), *by = (const Half*)sources;
        for (int h = 0; h < 2; ++h) ((Half*)(out.values + first))[h] = __builtin_shuffle(from[0], from[1], by[h]);
        return;
      }
#endif
      for (unsigned lane = 0; lane < 32; ++lane) out.put(first + lane, in.values[first + sources[lane]]);
      return;
    }
    for (unsigned l = group; l; l &= l - 1) {
      unsigned lane = __builtin_ctz(l), other = source(first, lane);
      out.put(first + lane, in.values[first + (group >> other & 1 ? other : lane)]);
    }
  });
}

template <class M, class P>
void ballot(Block& block, const Set& set, Each<unsigned>& out, const M& masks, const P& votes) {
  gather(block, set, masks, [&](int first, unsigned group) {
    unsigned ayes = 0;
    for (unsigned l = group; l; l &= l - 1) ayes |= at(votes, first + __builtin_ctz(l)) ? l & -l : 0;
    for (unsigned l = group; l; l &= l - 1) out[first + __builtin_ctz(l)] = ayes;
  });
}

template <class M> void sync_warp(Block& block, const Set& set, Each<void>&, const M& masks) {
  gather(block, set, masks, [](int, unsigned) {});
}

inline void active_mask(Block&, const Set& set, Each<unsigned>& out) {
  Warps warps(set);
  for (int t = 0; t < 32 * warps.count; ++t) out[t] = warps.lanes[t / 32];
}

inline void barrier(Block& block) {
  if (block.has_missed) block.check_missed();
}

template <class P> int count(Block& block, const P& votes, bool wanted = true) {
  barrier(block);
  int sum = 0;
  for (int i = 0; i < block.live.count; ++i) {
    Span s = block.live.spans[i];
    for (int x = s.first; x < s.end; ++x) sum += (at(votes, s.base + x) != 0) == wanted;
  }
  return sum;
}
template <class P> int all(Block& block, const P& votes) { return !count(block, votes, false); }
template <class P> int some(Block& block, const P& votes) { return count(block, votes) != 0; }
}  // namespace __lanes

inline void* operator new(size_t, __lanes::Place place) { return place.address; }
inline void* operator new[](size_t, __lanes::Place place) { return place.address; }
