// <cuda/barrier> and <cuda/pipeline>. A copy is done at once, so only the threads are waited for.
#pragma once
#include <offhand/cuda_atomic.h>

namespace cuda {
struct __no_completion {
  __OFFHAND_INLINE void operator()() const {}
};
template <class F> struct __completion {
  F __complete;
};
template <> struct __completion<__no_completion> {
  __completion() = default;
  __OFFHAND_INLINE constexpr __completion(__no_completion) {}
  __OFFHAND_INLINE void __complete() const {}
};

template <thread_scope S, class F = __no_completion> class alignas(8) barrier : __completion<F> {
  static constexpr unsigned __phase = 1u << 31;
  // The phase's parity, above the arrivals that it still lacks.
  atomic<unsigned, S> __state;
  atomic<unsigned, S> __expected;

 public:
  struct arrival_token { bool __parity; };

  barrier() = default;
  __OFFHAND_INLINE constexpr barrier(ptrdiff_t count, F complete = F())
      : __completion<F>{complete}, __state(count), __expected(count) {}
  friend __OFFHAND_INLINE void init(barrier* place, ptrdiff_t count) { new (place) barrier(count); }
  friend __OFFHAND_INLINE void init(barrier* place, ptrdiff_t count, F complete) { new (place) barrier(count, complete); }
  static __OFFHAND_INLINE constexpr ptrdiff_t max() { return (1 << 20) - 1; }

  __OFFHAND_INLINE arrival_token arrive(ptrdiff_t count = 1) {
    unsigned before = __state.fetch_sub(count, memory_order::acq_rel);
    if (before % __phase == count) {
      this->__complete();
      __state.fetch_add(__phase + __expected.load(memory_order::relaxed), memory_order::release);
    }
#ifdef __OFFHAND_AMD__
    // The last to arrive must have ended the phase before its wavefront's other lanes spin.
    __builtin_amdgcn_wave_barrier();
#endif
    return {before >= __phase};
  }
  __OFFHAND_INLINE void wait_parity(bool parity) const {
    while ((__state.load(memory_order::relaxed) >= __phase) == parity) {}
    atomic_thread_fence(memory_order::acquire, S);
  }
  __OFFHAND_INLINE void wait(arrival_token&& token) const { wait_parity(token.__parity); }
  __OFFHAND_INLINE void arrive_and_wait() { wait(arrive()); }
  __OFFHAND_INLINE void arrive_and_drop() { __expected.fetch_sub(1, memory_order::relaxed), arrive(); }
};

enum class pipeline_role { producer, consumer };

// A stage is full when its producers have committed, and free when its consumers have released it.
template <thread_scope S> struct __stage {
  barrier<S> __full, __free;
};
template <thread_scope S, unsigned char Stages> struct pipeline_shared_state {
  __stage<S> __stages[Stages];
  unsigned __producers;
};

template <thread_scope S> struct pipeline {
  __stage<S>* __stages;
  // These two count on to twice the stages, which gives each stage's parity too.
  unsigned __count, __produced, __consumed;

  __OFFHAND_INLINE void producer_acquire() { __stages[__produced % __count].__free.wait_parity(__produced < __count); }
  __OFFHAND_INLINE void producer_commit() {
    __OFFHAND_COPIES("wait_all");
    __stages[__advance(__produced)].__full.arrive();
  }
  __OFFHAND_INLINE void consumer_wait() { __stages[__consumed % __count].__full.wait_parity(__consumed >= __count); }
  __OFFHAND_INLINE void consumer_release() { __stages[__advance(__consumed)].__free.arrive(); }
  __OFFHAND_INLINE unsigned __advance(unsigned& turn) {
    unsigned stage = turn % __count;
    return turn = (turn + 1) % (2 * __count), stage;
  }
};
template <> struct pipeline<thread_scope_thread> {
  __OFFHAND_INLINE void producer_acquire() {}
  __OFFHAND_INLINE void producer_commit() { __OFFHAND_COPIES("commit_group"); }
  __OFFHAND_INLINE void consumer_wait() { __OFFHAND_COPIES("wait_group 0"); }
  __OFFHAND_INLINE void consumer_release() {}
};
template <unsigned char Left> __OFFHAND_INLINE void pipeline_consumer_wait_prior(pipeline<thread_scope_thread>&) {
  __OFFHAND_COPIES("wait_group %0", "n"(int(Left)));
}
template <thread_scope S> __OFFHAND_INLINE void pipeline_producer_commit(pipeline<thread_scope_thread>&, barrier<S>&) {
  __OFFHAND_COPIES("wait_all");
}

__OFFHAND_FN pipeline<thread_scope_thread> make_pipeline() { return {}; }
template <class G, thread_scope S, unsigned char Stages>
__OFFHAND_INLINE pipeline<S> __start(const G& group, pipeline_shared_state<S, Stages>* state, size_t producers, size_t consumers) {
  for (unsigned at = group.thread_rank(); at < Stages; at += group.size())
    init(&state->__stages[at].__full, producers), init(&state->__stages[at].__free, consumers);
  group.sync();
  return {state->__stages, Stages, 0, 0};
}
template <class G, class State> __OFFHAND_INLINE auto make_pipeline(const G& group, State* state) {
  return cuda::__start(group, state, group.size(), group.size());
}
template <class G, class State> __OFFHAND_INLINE auto make_pipeline(const G& group, State* state, size_t producers) {
  return cuda::__start(group, state, producers, group.size() - producers);
}
template <class G, class State> __OFFHAND_INLINE auto make_pipeline(const G& group, State* state, pipeline_role role) {
  if (group.thread_rank() == 0) state->__producers = 0;
  group.sync();
  if (role == pipeline_role::producer) atomicAdd(&state->__producers, 1u);
  group.sync();
  return cuda::make_pipeline(group, state, size_t(state->__producers));
}

template <size_t Alignment> struct aligned_size_t {
  static constexpr size_t align = Alignment;
  size_t value;
  __OFFHAND_INLINE explicit constexpr aligned_size_t(size_t bytes) : value(bytes) {}
  __OFFHAND_INLINE constexpr operator size_t() const { return value; }
};
template <class T, class Size> constexpr size_t __piece_bytes = alignof(std::conditional_t<std::is_void_v<T>, char, T>);
template <class T, size_t Alignment> constexpr size_t __piece_bytes<T, aligned_size_t<Alignment>> = Alignment;

template <size_t Bytes> __OFFHAND_INLINE void __copy(void* to, const void* from, size_t bytes, size_t rank, size_t threads) {
  struct alignas(Bytes) Piece { unsigned char bytes[Bytes]; };
  for (size_t at = rank; at < bytes / Bytes; at += threads) ((Piece*)to)[at] = ((const Piece*)from)[at];
  for (size_t at = bytes / Bytes * Bytes + rank; at < bytes; at += threads) ((char*)to)[at] = ((const char*)from)[at];
}
template <class To, class From, class Size>
constexpr size_t __shared_piece = std::min(std::min(__piece_bytes<To, Size> + 0, __piece_bytes<From, Size> + 0), size_t(16));
template <class To, class From, class Size, class Sync>
__OFFHAND_INLINE void memcpy_async(To* to, const From* from, Size bytes, Sync&) {
  cuda::__copy<__shared_piece<To, From, Size>>(to, from, bytes, 0, 1);
}
template <class G, class To, class From, class Size, class Sync>
__OFFHAND_INLINE void memcpy_async(const G& group, To* to, const From* from, Size bytes, Sync&) {
  cuda::__copy<__shared_piece<To, From, Size>>(to, from, bytes, group.thread_rank(), group.size());
}
}  // namespace cuda

namespace std {
template <class F = cuda::__no_completion> using barrier = cuda::barrier<cuda::thread_scope_system, F>;
}
