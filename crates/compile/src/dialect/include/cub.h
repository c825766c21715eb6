// The reductions, scans, loads and stores of CUB that kernels call. Every algorithm gives the same answers here.
#pragma once
#include <offhand/collectives.h>

#define CUB_VERSION 200300

namespace __offhand {
// Shared memory for values whose type may have a constructor.
template <class T, int Count> struct Slots {
  alignas(T) unsigned char bytes[Count * sizeof(T)];
  __OFFHAND_INLINE T& operator[](int index) { return ((T*)bytes)[index]; }
};

// The default size of CUB's logical warp is the file's `warpSize`.
#ifdef __OFFHAND_AMD__
template <class T> constexpr int warp_size = __wave::is_hip<T> ? __wave::lanes : 32;
#else
template <class T> constexpr int warp_size = 32;
#endif
}  // namespace __offhand

namespace cub {
template <class K, class V> struct KeyValuePair {
  typedef K Key;
  typedef V Value;
  K key;
  V value;
  KeyValuePair() = default;
  __OFFHAND_INLINE KeyValuePair(const K& key, const V& value) : key(key), value(value) {}
};

#define __OFFHAND_CUB_OPERATOR(name, result) \
  struct name { \
    template <class T> __OFFHAND_INLINE T operator()(const T& a, const __offhand::Exactly<T>& b) const { return result; } \
  };
__OFFHAND_CUB_OPERATOR(Sum, a + b)
__OFFHAND_CUB_OPERATOR(Min, b < a ? b : a)
__OFFHAND_CUB_OPERATOR(Max, b > a ? b : a)
__OFFHAND_CUB_OPERATOR(ArgMin, b.value < a.value || (b.value == a.value && b.key < a.key) ? b : a)
__OFFHAND_CUB_OPERATOR(ArgMax, b.value > a.value || (b.value == a.value && b.key < a.key) ? b : a)
}  // namespace cub

namespace __offhand {
template <class T> constexpr Reduction reduction<cub::Sum, T> = Reduction::sum;
template <class T> constexpr Reduction reduction<cub::Min, T> = Reduction::least;
template <class T> constexpr Reduction reduction<cub::Max, T> = Reduction::greatest;
}  // namespace __offhand

namespace cub {
enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

template <class T, int Size = __offhand::warp_size<T>> struct WarpReduce {
  struct TempStorage {};
  __OFFHAND_INLINE explicit WarpReduce(TempStorage&) {}
  template <class F> __OFFHAND_INLINE T Reduce(T value, F combine, int count = Size) {
    return __offhand::Tile<Size>().reduce(value, combine, count < Size ? count : Size);
  }
  __OFFHAND_INLINE T Sum(T value, int count = Size) { return Reduce(value, cub::Sum(), count); }
};

// `Self::__scan` gives the combination of the earlier threads' values, unless this is the first.
template <class T, class Self> struct __Scans {
  // `start` is null, or points to the value before the first, or is a callback that gives that.
  template <bool Inclusive, int N, class S, class F>
  __OFFHAND_INLINE T __run(T (&values)[N], T (&results)[N], S& start, F combine) {
    T own = values[0], total;
    for (int i = 1; i < N; ++i) own = combine(own, values[i]);
    bool has_sum = static_cast<Self*>(this)->__scan(own, combine, total);
    if constexpr (!__offhand::same<S, const decltype(nullptr)>) {
      T first = __first(start, total);
      own = has_sum ? combine(first, own) : first, has_sum = true;
    }
    for (int i = 0; i < N; ++i, has_sum = true) {
      T next = has_sum ? combine(own, values[i]) : values[i];
      results[i] = Inclusive ? next : own;
      own = next;
    }
    return total;
  }
  template <bool Inclusive, class S, class F> __OFFHAND_INLINE T __run(T value, T& result, S& start, F combine) {
    T values[] = {value}, total = __run<Inclusive>(values, values, start, combine);
    return result = values[0], total;
  }
  template <class S> __OFFHAND_INLINE T __first(S& start, T total) {
    if constexpr (__offhand::same<S, T*>) return *start;
    else return static_cast<Self*>(this)->__prefix(start, total);
  }

  // Each takes one value or an array. A last argument gets the total, or is a block's callback.
  template <class V, class R, class F> __OFFHAND_INLINE T InclusiveScan(V&& values, R& results, F combine) {
    const auto none = nullptr;
    return __run<true>(values, results, none, combine);
  }
  template <class V, class R, class F, class Last>
  __OFFHAND_INLINE void InclusiveScan(V&& values, R& results, F combine, Last& last) {
    if constexpr (__offhand::same<Last, T>) last = InclusiveScan(values, results, combine);
    else __run<true>(values, results, last, combine);
  }
  template <class V, class R, class F, class... Total>
  __OFFHAND_INLINE void ExclusiveScan(V&& values, R& results, T first, F combine, Total&... total) {
    T* start = &first;
    __give(__run<false>(values, results, start, combine), total...);
  }
  template <class V, class R, class F, class Callback, class = decltype((*(Callback*)0)(*(T*)0))>
  __OFFHAND_INLINE void ExclusiveScan(V&& values, R& results, F combine, Callback& callback) {
    __run<false>(values, results, callback, combine);
  }
  template <class V, class R, class... Last> __OFFHAND_INLINE void InclusiveSum(V&& values, R& results, Last&... last) {
    InclusiveScan(values, results, Sum(), last...);
  }
  template <class V, class R, class... Last> __OFFHAND_INLINE void ExclusiveSum(V&& values, R& results, Last&... last) {
    if constexpr ((__offhand::same<Last, T> && ...)) ExclusiveScan(values, results, T(), Sum(), last...);
    else ExclusiveScan(values, results, Sum(), last...);
  }
  static __OFFHAND_INLINE void __give(T) {}
  static __OFFHAND_INLINE void __give(T value, T& total) { total = value; }
};

template <class T, int Size = __offhand::warp_size<T>> struct WarpScan : __Scans<T, WarpScan<T, Size>> {
  struct TempStorage {};
  __OFFHAND_INLINE explicit WarpScan(TempStorage&) {}
  __OFFHAND_INLINE T Broadcast(T value, unsigned lane) { return __offhand::Tile<Size>().shfl(value, lane); }

  template <class F> __OFFHAND_INLINE bool __scan(T& value, F combine, T& total) {
    __offhand::Tile<Size> tile;
    value = tile.scan(value, combine);
    total = Broadcast(value, Size - 1);
    value = tile.shfl_up(value, 1);
    return tile.thread_rank() > 0;
  }
};

template <class T, int X, BlockScanAlgorithm Algorithm = BLOCK_SCAN_RAKING, int Y = 1, int Z = 1>
struct BlockScan : __Scans<T, BlockScan<T, X, Algorithm, Y, Z>> {
  static constexpr int __threads = X * Y * Z;
  typedef __offhand::Slots<T, (__threads + 31) / 32> TempStorage;
  TempStorage& __totals;

  __OFFHAND_INLINE explicit BlockScan(TempStorage& storage) : __totals(storage) {}

  template <class F> __OFFHAND_INLINE bool __scan(T& value, F combine, T& total) {
    int rank = __offhand::thread_rank();
    value = __offhand::Tile<32>().scan(value, combine);
    if (rank % 32 == 31 || rank == __threads - 1) __totals[rank / 32] = value;
    value = __offhand::Tile<32>().shfl_up(value, 1);
    __syncthreads();
    total = __totals[0];
    for (int warp = 1; warp * 32 < __threads; ++warp) {
      if (warp == rank / 32) value = rank % 32 ? combine(total, value) : total;
      total = combine(total, __totals[warp]);
    }
    return rank > 0;
  }

  // The first warp calls it, and its first lane's answer counts.
  template <class Callback> __OFFHAND_INLINE T __prefix(Callback& callback, T total) {
    __syncthreads();
    if (__offhand::thread_rank() < 32) {
      T prefix = callback(total);
      if (__offhand::thread_rank() == 0) __totals[0] = prefix;
    }
    __syncthreads();
    return __totals[0];
  }
};

template <class T, int X, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1, int Z = 1>
struct BlockReduce {
  static constexpr int __threads = X * Y * Z;
  typedef __offhand::Slots<T, (__threads + 31) / 32> TempStorage;
  TempStorage& __totals;

  __OFFHAND_INLINE explicit BlockReduce(TempStorage& storage) : __totals(storage) {}
  __OFFHAND_INLINE BlockReduce() : __totals(__own()) {}
  static __OFFHAND_INLINE TempStorage& __own() {
    __shared__ TempStorage storage;
    return storage;
  }

  // Only the first thread gets the total.
  template <class F> __OFFHAND_INLINE T Reduce(T value, F combine, int count = __threads) {
    int rank = __offhand::thread_rank() % 1024;
    count = count < __threads ? count : __threads;
    int left = count == __threads && __threads % 32 == 0 ? 32 : count - rank / 32 * 32;
    value = __offhand::Tile<32>().reduce(value, combine, left < 0 ? 0 : left < 32 ? left : 32);
    if (rank % 32 == 0 && left > 0) __totals[rank / 32] = value;
    __syncthreads();
    if (rank == 0)
      for (int warp = 1; warp * 32 < count; ++warp) value = combine(value, __totals[warp]);
    return value;
  }
  template <int N, class F> __OFFHAND_INLINE T Reduce(T (&values)[N], F combine) {
    T value = values[0];
    for (int i = 1; i < N; ++i) value = combine(value, values[i]);
    return Reduce(value, combine);
  }
  __OFFHAND_INLINE T Sum(T value, int count = __threads) { return Reduce(value, cub::Sum(), count); }
  template <int N> __OFFHAND_INLINE T Sum(T (&values)[N]) { return Reduce(values, cub::Sum()); }
};

enum BlockLoadAlgorithm { BLOCK_LOAD_DIRECT, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE };
enum BlockStoreAlgorithm { BLOCK_STORE_DIRECT, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE };

// Each thread has N consecutive items.
template <class T, int X, int N, BlockLoadAlgorithm = BLOCK_LOAD_DIRECT, int Y = 1, int Z = 1> struct BlockLoad {
  struct TempStorage {};
  __OFFHAND_INLINE explicit BlockLoad(const TempStorage& = {}) {}
  template <class P> __OFFHAND_INLINE void Load(P from, T (&items)[N], int count = INT_MAX) {
    for (int i = 0, at = __offhand::thread_rank() * N; i < N && at < count; ++i, ++at) items[i] = from[at];
  }
  template <class P, class V> __OFFHAND_INLINE void Load(P from, T (&items)[N], int count, V filler) {
    for (T& item : items) item = filler;
    Load(from, items, count);
  }
};
template <class T, int X, int N, BlockStoreAlgorithm = BLOCK_STORE_DIRECT, int Y = 1, int Z = 1> struct BlockStore {
  struct TempStorage {};
  __OFFHAND_INLINE explicit BlockStore(const TempStorage& = {}) {}
  template <class P> __OFFHAND_INLINE void Store(P to, T (&items)[N], int count = INT_MAX) {
    for (int i = 0, at = __offhand::thread_rank() * N; i < N && at < count; ++i, ++at) to[at] = items[i];
  }
};
}  // namespace cub

namespace hipcub = cub;
