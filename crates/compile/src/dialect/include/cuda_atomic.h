// <cuda/atomic> and <cuda/std/atomic>.
#pragma once
#include <offhand/ordered.h>
#include <offhand/std_cuda.h>

#define __OFFHAND_ORDERS(X) X(relaxed) X(consume) X(acquire) X(release) X(acq_rel) X(seq_cst)

namespace std {
#define __OFFHAND_ORDER(name) name = __offhand::name,
enum class memory_order { __OFFHAND_ORDERS(__OFFHAND_ORDER) };
#define __OFFHAND_ORDER_CONSTANT(name) constexpr memory_order memory_order_##name = memory_order::name;
__OFFHAND_ORDERS(__OFFHAND_ORDER_CONSTANT)
}  // namespace std

namespace cuda {
using std::memory_order;
#define __OFFHAND_USE_ORDER(name) using std::memory_order_##name;
__OFFHAND_ORDERS(__OFFHAND_USE_ORDER)

enum thread_scope { thread_scope_system, thread_scope_device, thread_scope_block, thread_scope_thread = 10 };
template <thread_scope S>
constexpr __offhand::Scope __scope = S == thread_scope_system ? __offhand::system
                                   : S == thread_scope_device ? __offhand::device : __offhand::block;

__OFFHAND_FN void atomic_thread_fence(memory_order order, thread_scope scope = thread_scope_system) {
  if (order == memory_order_relaxed) return;
  scope == thread_scope_system ? __threadfence_system() : scope == thread_scope_device ? __threadfence() : __threadfence_block();
}

// What an atomic and a reference have in common. `Self` gives `__cell`.
template <class T, class Self> struct __atomic_members {
  typedef T value_type;
  typedef std::conditional_t<std::is_pointer_v<T>, ptrdiff_t, T> difference_type;
  static constexpr bool is_always_lock_free = true;

#define __OFFHAND_CELL_OF_SELF ((const Self*)this)->__cell()
#define __OFFHAND_ANY_ORDER memory_order order = memory_order::seq_cst
  __OFFHAND_INLINE bool is_lock_free() const volatile { return true; }
  __OFFHAND_INLINE T load(__OFFHAND_ANY_ORDER) const volatile { return __OFFHAND_CELL_OF_SELF.load(int(order)); }
  __OFFHAND_INLINE operator T() const volatile { return load(); }
  __OFFHAND_INLINE void store(T value, __OFFHAND_ANY_ORDER) const volatile { __OFFHAND_CELL_OF_SELF.store(value, int(order)); }
  __OFFHAND_INLINE T exchange(T value, __OFFHAND_ANY_ORDER) const volatile {
    return __OFFHAND_CELL_OF_SELF.exchange(value, int(order));
  }
#define __OFFHAND_COMPARE(name) \
  __OFFHAND_INLINE bool name(T& expected, T desired, __OFFHAND_ANY_ORDER, memory_order failure = memory_order::relaxed) const volatile { \
    return __OFFHAND_CELL_OF_SELF.compare_exchange(expected, desired, int(order), int(failure)); \
  }
  __OFFHAND_COMPARE(compare_exchange_strong)
  __OFFHAND_COMPARE(compare_exchange_weak)

#define __OFFHAND_MEMBER(name, member) \
  __OFFHAND_INLINE T name(difference_type value, __OFFHAND_ANY_ORDER) const volatile { \
    return __OFFHAND_CELL_OF_SELF.member(value, int(order)); \
  }
#define __OFFHAND_MEMBER_AND_OPERATOR(name, member, op) \
  __OFFHAND_MEMBER(name, member) \
  __OFFHAND_INLINE T operator op##=(difference_type value) const volatile { return T(name(value) op value); }
  __OFFHAND_MEMBER_AND_OPERATOR(fetch_add, add, +)
  __OFFHAND_MEMBER_AND_OPERATOR(fetch_sub, sub, -)
  __OFFHAND_MEMBER_AND_OPERATOR(fetch_and, bit_and, &)
  __OFFHAND_MEMBER_AND_OPERATOR(fetch_or, bit_or, |)
  __OFFHAND_MEMBER_AND_OPERATOR(fetch_xor, bit_xor, ^)
  __OFFHAND_MEMBER(fetch_min, min)
  __OFFHAND_MEMBER(fetch_max, max)
  __OFFHAND_INLINE T operator++() const volatile { return *this += 1; }
  __OFFHAND_INLINE T operator--() const volatile { return *this -= 1; }
  __OFFHAND_INLINE T operator++(int) const volatile { return fetch_add(1); }
  __OFFHAND_INLINE T operator--(int) const volatile { return fetch_sub(1); }

  // A waiter polls, so nobody needs to be told.
  __OFFHAND_INLINE void wait(T old, __OFFHAND_ANY_ORDER) const volatile {
    auto cell = __OFFHAND_CELL_OF_SELF;
    while (cell.pack(load(order)) == cell.pack(old)) {}
  }
  __OFFHAND_INLINE void notify_one() const volatile {}
  __OFFHAND_INLINE void notify_all() const volatile {}
};

template <class T, thread_scope S = thread_scope_system> struct atomic_ref : __atomic_members<std::remove_cv_t<T>, atomic_ref<T, S>> {
  static constexpr size_t required_alignment = sizeof(T);
  T* __object;

  __OFFHAND_INLINE explicit atomic_ref(T& object) : __object(&object) {}
  atomic_ref(const atomic_ref&) = default;
  atomic_ref& operator=(const atomic_ref&) = delete;
  __OFFHAND_INLINE auto operator=(std::remove_cv_t<T> value) const { return this->store(value), value; }
  __OFFHAND_INLINE auto __cell() const { return __offhand::cell_at<__scope<S>>(__object); }
};

template <class T, thread_scope S = thread_scope_system> struct atomic : __atomic_members<T, atomic<T, S>> {
  typedef __offhand::Cell<T, __scope<S>> __Cell;
  // A narrow value is kept as the unsigned number that its bits make.
  alignas(typename __Cell::Word) std::conditional_t<sizeof(T) == sizeof(typename __Cell::Word), T, typename __Cell::Word> __value;

  atomic() = default;
  __OFFHAND_INLINE constexpr atomic(T value) : __value(__widen(value)) {}
  atomic(const atomic&) = delete;
  atomic& operator=(const atomic&) = delete;
  __OFFHAND_INLINE T operator=(T value) { return this->store(value), value; }
  __OFFHAND_INLINE __Cell __cell() const { return {(typename __Cell::Word*)&__value}; }
  static __OFFHAND_INLINE constexpr auto __widen(T value) {
    if constexpr (sizeof(T) == sizeof(typename __Cell::Word)) return value;
    else if constexpr (__offhand::integer<T>) return unsigned(__offhand::Bits<T>(value));
    else return __Cell::pack(value);
  }
};
}  // namespace cuda

namespace std {
using cuda::atomic;
using cuda::atomic_ref;
using cuda::atomic_thread_fence;
}  // namespace std
