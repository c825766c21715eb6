// The __nv_atomic functions, which NVRTC has from 12.8.
#pragma once
#if !defined(__OFFHAND_NVIDIA__) || __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1208
#include <offhand/ordered.h>

enum { __NV_ATOMIC_RELAXED, __NV_ATOMIC_CONSUME, __NV_ATOMIC_ACQUIRE, __NV_ATOMIC_RELEASE, __NV_ATOMIC_ACQ_REL, __NV_ATOMIC_SEQ_CST };
enum { __NV_THREAD_SCOPE_THREAD, __NV_THREAD_SCOPE_BLOCK, __NV_THREAD_SCOPE_CLUSTER, __NV_THREAD_SCOPE_DEVICE, __NV_THREAD_SCOPE_SYSTEM };

// The widest scope serves for every other.
#define __OFFHAND_NV_CELL __offhand::cell_at<__offhand::system>(address)
template <class T> __OFFHAND_INLINE auto __nv_atomic_load_n(T* address, int order, int = 0) {
  return __OFFHAND_NV_CELL.load(order);
}
template <class T>
__OFFHAND_INLINE bool __nv_atomic_compare_exchange_n(T* address, T* expected, __offhand::Exactly<T> desired, bool,
                                                     int success, int failure, int = 0) {
  return __OFFHAND_NV_CELL.compare_exchange(*expected, desired, success, failure);
}
#define __OFFHAND_NV_ATOMIC(name, member) \
  template <class T> __OFFHAND_INLINE auto __nv_atomic_##name(T* address, __offhand::Exactly<T> value, int order, int = 0) { \
    return __OFFHAND_NV_CELL.member(value, order); \
  }
#define __OFFHAND_NV_FETCH(name, member) __OFFHAND_NV_ATOMIC(name, member) __OFFHAND_NV_ATOMIC(fetch_##name, member)
__OFFHAND_NV_ATOMIC(store_n, store)
__OFFHAND_NV_ATOMIC(exchange_n, exchange)
__OFFHAND_NV_FETCH(add, add)
__OFFHAND_NV_FETCH(sub, sub)
__OFFHAND_NV_FETCH(min, min)
__OFFHAND_NV_FETCH(max, max)
__OFFHAND_NV_ATOMIC(fetch_and, bit_and)
__OFFHAND_NV_ATOMIC(fetch_or, bit_or)
__OFFHAND_NV_ATOMIC(fetch_xor, bit_xor)
#define __nv_atomic_and __nv_atomic_fetch_and
#define __nv_atomic_or __nv_atomic_fetch_or
#define __nv_atomic_xor __nv_atomic_fetch_xor
__OFFHAND_FN void __nv_atomic_thread_fence(int order, int = 0) {
  if (order != __NV_ATOMIC_RELAXED) __threadfence_system();
}
#endif
