// The atomics, for integers and reals of 32 and 64 bits. On NVIDIA, NVRTC's own overloads win, and
// these serve the types that only HIP takes.
#pragma once

namespace __offhand {
// These are clang's numbers for AMD.
enum Scope { block = 3, device = 4, system = 5 };

// Gives the value that was there.
template <Scope S, class T> __OFFHAND_INLINE T swap_if(T* address, T expected, T desired) {
#ifdef __OFFHAND_PLAIN__
  if (T seen = __atomic_load_n(address, __ATOMIC_RELAXED); seen != expected || seen == desired) poll();
#endif
#ifdef __OFFHAND_WARP__
  // clang 14 has no instruction for this size.
  if constexpr (sizeof(T) == 2)
    asm volatile("atom.cas.b16 %0, [%1], %0, %2;" : "+h"(expected) : "l"(address), "h"(desired) : "memory");
  else
#endif
#if defined(__OFFHAND_HOST__)
  __atomic_compare_exchange_n(address, &expected, desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
#elif defined(__OFFHAND_AMD__)
  __hip_atomic_compare_exchange_strong(address, &expected, desired, __ATOMIC_RELAXED, __ATOMIC_RELAXED, S);
#else
#if __CUDA_ARCH__ >= 600
  if constexpr (S == system) return atomicCAS_system(address, expected, desired);
#endif
  expected = atomicCAS(address, expected, desired);
#endif
  return expected;
}

template <Scope S, class T, class F> __OFFHAND_INLINE T update(T* address, F change) {
  Bits<T>* word = (Bits<T>*)address;
  for (Bits<T> seen = *(volatile Bits<T>*)word;;) {
    Bits<T> found = swap_if<S>(word, seen, pun<Bits<T>>(T(change(pun<T>(seen)))));
    if (found == seen) return pun<T>(seen);
    seen = found;
  }
}

template <class T> using Atomic = Only<number<T> && sizeof(T) >= 4, T>;
}  // namespace __offhand

#define __OFFHAND_LOOP(changed) __offhand::update<S>(address, [=](T old) { return changed; })
#if defined(__OFFHAND_WARP__)
#define __OFFHAND_FETCH(operation, changed) __atomic_##operation(address, value, __ATOMIC_RELAXED)
#define __OFFHAND_FETCH_EXTREME __OFFHAND_FETCH
#define __atomic_fetch_exchange __atomic_exchange_n
#elif defined(__OFFHAND_PLAIN__)
// A thread whose atomic changes nothing may be spinning.
#define __OFFHAND_FETCH(operation, changed) \
  [=](T old) { \
    if (T(changed) == old) __offhand::poll(); \
    return old; \
  }(__atomic_##operation(address, value, __ATOMIC_RELAXED))
#define __OFFHAND_FETCH_EXTREME(operation, changed) __OFFHAND_LOOP(changed)
#define __atomic_fetch_exchange __atomic_exchange_n
#elif defined(__OFFHAND_AMD__)
// As in HIP, only an integer's atomic within one device may count on that device's own memory.
#define __OFFHAND_FETCH(operation, changed) \
  [=] { \
    if constexpr (S == __offhand::system || !__offhand::integer<T>) __OFFHAND_ANY_MEMORY { \
      return __hip_atomic_##operation(address, value, __ATOMIC_RELAXED, S); \
    } \
    return __hip_atomic_##operation(address, value, __ATOMIC_RELAXED, S); \
  }()
#define __OFFHAND_FETCH_EXTREME __OFFHAND_FETCH
#define __hip_atomic_fetch_exchange __hip_atomic_exchange
#else
#define __OFFHAND_FETCH(operation, changed) __OFFHAND_LOOP(changed)
#define __OFFHAND_FETCH_EXTREME __OFFHAND_FETCH
#endif
// PTX adds reals with one instruction, and so does AMD where that is safe.
#if defined(__OFFHAND_AMD__) || defined(__OFFHAND_WARP__)
#define __OFFHAND_FETCH_REAL __OFFHAND_FETCH
#else
#define __OFFHAND_FETCH_REAL(operation, changed) __OFFHAND_LOOP(changed)
#endif

#ifdef __OFFHAND_WARP__
#define __OFFHAND_COUNT(name, changed) \
  (__offhand::same<T, unsigned> ? __nvvm_atom_##name##_gen_ui((unsigned*)address, value) : __OFFHAND_LOOP(changed))
#else
#define __OFFHAND_COUNT(name, changed) __OFFHAND_LOOP(changed)
#endif

#define __OFFHAND_ATOMIC_IN(scope, name, for_integers, for_reals) \
  template <class T, __offhand::Scope S = __offhand::scope> \
  __OFFHAND_INLINE T name(T* address, __offhand::Atomic<T> value) { \
    if constexpr (__offhand::integer<T>) return for_integers; \
    else return for_reals; \
  }
#define __OFFHAND_ATOMIC(name, ...) \
  __OFFHAND_ATOMIC_IN(device, atomic##name, __VA_ARGS__) \
  __OFFHAND_ATOMIC_IN(block, atomic##name##_block, __VA_ARGS__) \
  __OFFHAND_ATOMIC_IN(system, atomic##name##_system, __VA_ARGS__)
#define __OFFHAND_INTEGER_ATOMIC(name, how) __OFFHAND_ATOMIC(name, how, T::takes_only_integers)

__OFFHAND_ATOMIC(Add, __OFFHAND_FETCH(fetch_add, old + value), __OFFHAND_FETCH_REAL(fetch_add, old + value))
__OFFHAND_ATOMIC(Sub, __OFFHAND_FETCH(fetch_sub, old - value), __OFFHAND_LOOP(old - value))
__OFFHAND_ATOMIC(Exch, __OFFHAND_FETCH(fetch_exchange, value), __OFFHAND_LOOP(value))
__OFFHAND_ATOMIC(Min, __OFFHAND_FETCH_EXTREME(fetch_min, value < old ? value : old),
                 __OFFHAND_LOOP(value < old ? value : old))
__OFFHAND_ATOMIC(Max, __OFFHAND_FETCH_EXTREME(fetch_max, value > old ? value : old),
                 __OFFHAND_LOOP(value > old ? value : old))
__OFFHAND_INTEGER_ATOMIC(And, __OFFHAND_FETCH(fetch_and, old & value))
__OFFHAND_INTEGER_ATOMIC(Or, __OFFHAND_FETCH(fetch_or, old | value))
__OFFHAND_INTEGER_ATOMIC(Xor, __OFFHAND_FETCH(fetch_xor, old ^ value))
__OFFHAND_INTEGER_ATOMIC(Inc, __OFFHAND_COUNT(inc, old >= value ? 0 : old + 1))
__OFFHAND_INTEGER_ATOMIC(Dec, __OFFHAND_COUNT(dec, old == 0 || old > value ? value : old - 1))

#define __OFFHAND_CAS(scope, name) \
  template <class T, class Word = __offhand::Only<__offhand::number<T>, __offhand::Bits<T>>> \
  __OFFHAND_INLINE T name(T* address, __offhand::Exactly<T> expected, __offhand::Exactly<T> desired) { \
    using __offhand::pun; \
    return pun<T>(__offhand::swap_if<__offhand::scope>((Word*)address, pun<Word>(expected), pun<Word>(desired))); \
  }
#ifndef __OFFHAND_NVIDIA__
__OFFHAND_CAS(device, atomicCAS)
__OFFHAND_CAS(block, atomicCAS_block)
__OFFHAND_CAS(system, atomicCAS_system)
#endif
