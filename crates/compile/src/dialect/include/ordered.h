// Atomics with a memory order: a relaxed access, between the fences that the order calls for.
#pragma once
#include <offhand/atomics.h>
#include <offhand/memory.h>

namespace __offhand {
// C++'s numbers.
enum Order { relaxed, consume, acquire, release, acq_rel, seq_cst };

template <Scope S> __OFFHAND_INLINE void fence() {
  S == block ? __threadfence_block() : S == device ? __threadfence() : __threadfence_system();
}
template <Scope S, class F> __OFFHAND_INLINE auto ordered(int order, F access) {
  if (order >= release) fence<S>();
  auto value = access();
  if (order != relaxed && order != release) fence<S>();
  return value;
}

template <Scope S, class W> __OFFHAND_INLINE W load(const volatile W* word, int order) {
  return ordered<S>(order, [=] {
#ifdef __OFFHAND_AMD__
    return __hip_atomic_load(word, __ATOMIC_RELAXED, S);
#elif defined(__OFFHAND_PLAIN__)
    return poll(), __atomic_load_n(word, __ATOMIC_RELAXED);
#else
    return *word;
#endif
  });
}
template <Scope S, class W> __OFFHAND_INLINE void store(volatile W* word, W value, int order) {
  if (order >= release) fence<S>();
#ifdef __OFFHAND_AMD__
  __hip_atomic_store(word, value, __ATOMIC_RELAXED, S);
#elif defined(__OFFHAND_PLAIN__)
  __atomic_store_n(word, value, __ATOMIC_RELAXED);
#else
  *word = value;
#endif
}

#define __OFFHAND_ORDERED(name, Name) \
  template <Scope S, class W> __OFFHAND_INLINE W name(W* word, Exactly<W> value, int order) { \
    return ordered<S>(order, [=]() -> W { \
      if constexpr (S == block) return atomic##Name##_block(word, value); \
      else if constexpr (S == device) return atomic##Name(word, value); \
      else return atomic##Name##_system(word, value); \
    }); \
  }
__OFFHAND_ORDERED(exchange_word, Exch)
__OFFHAND_ORDERED(fetch_add, Add)
__OFFHAND_ORDERED(fetch_and, And)
__OFFHAND_ORDERED(fetch_or, Or)
__OFFHAND_ORDERED(fetch_xor, Xor)
__OFFHAND_ORDERED(fetch_min, Min)
__OFFHAND_ORDERED(fetch_max, Max)

// A `T` that is kept in a word of 4 or 8 bytes. One that is narrower has zeros above it.
template <class T, Scope S> struct Cell {
  static_assert(sizeof(T) <= 8, "an atomic has at most 8 bytes");
  typedef typename Unsigned<(sizeof(T) > 4 ? 8 : 4)>::type Word;
  Word* word;

  static __OFFHAND_INLINE Word pack(T value) {
    Word bits = 0;
    memcpy(&bits, &value, sizeof(T));
    return bits;
  }
  static __OFFHAND_INLINE T unpack(Word bits) {
    if constexpr (sizeof(T) == sizeof(Word)) return pun<T>(bits);
    else {
      struct { unsigned char bytes[sizeof(T)]; } low;
      memcpy(&low, &bits, sizeof(T));
      return pun<T>(low);
    }
  }

  __OFFHAND_INLINE T load(int order) const { return unpack(__offhand::load<S>(word, order)); }
  __OFFHAND_INLINE void store(T value, int order) const { __offhand::store<S>(word, pack(value), order); }
  __OFFHAND_INLINE T exchange(T value, int order) const { return unpack(exchange_word<S>(word, pack(value), order)); }
  __OFFHAND_INLINE bool compare_exchange(T& expected, T desired, int success, int failure) const {
    int order = failure == relaxed ? success : seq_cst;
    Word wanted = pack(expected), found = ordered<S>(order, [&] { return swap_if<S>(word, wanted, pack(desired)); });
    if (found != wanted) expected = unpack(found);
    return found == wanted;
  }
  template <class F> __OFFHAND_INLINE T change(int order, F next) const {
    return unpack(ordered<S>(order, [&] { return update<S>(word, [&](Word old) { return pack(next(unpack(old))); }); }));
  }

  template <class U = T> __OFFHAND_INLINE auto* typed() const {
    if constexpr (real<U>) return (U*)word;
    else if constexpr (U(-1) > U(0)) return word;
    else if constexpr (sizeof(U) == 4) return (int*)word;
    else return (long long*)word;
  }
  template <class V> __OFFHAND_INLINE T add_number(V value, int order) const {
    if constexpr (real<T>) return fetch_add<S>(typed(), value, order);
    else return fetch_add<S>(word, value, order);
  }
  template <class V> __OFFHAND_INLINE T sub_number(V value, int order) const {
    if constexpr (real<T>) return add_number(-value, order);
    else return add_number(0 - Word(value), order);
  }

  // `native` is how the device does it to a whole word.
#define __OFFHAND_CELL(name, has_native, native, changed) \
  template <class V> __OFFHAND_INLINE T name(V value, int order) const { \
    if constexpr (has_native && sizeof(T) >= 4) return native; \
    else return change(order, [=](T old) { return T(changed); }); \
  }
  __OFFHAND_CELL(add, number<T>, add_number(value, order), old + value)
  __OFFHAND_CELL(sub, number<T>, sub_number(value, order), old - value)
  __OFFHAND_CELL(bit_and, integer<T>, fetch_and<S>(word, value, order), old & value)
  __OFFHAND_CELL(bit_or, integer<T>, fetch_or<S>(word, value, order), old | value)
  __OFFHAND_CELL(bit_xor, integer<T>, fetch_xor<S>(word, value, order), old ^ value)
  __OFFHAND_CELL(min, integer<T>, fetch_min<S>(typed(), value, order), value < old ? value : old)
  __OFFHAND_CELL(max, integer<T>, fetch_max<S>(typed(), value, order), old < value ? value : old)
};

// The cell of an object that is not ours to widen.
template <Scope S, class T> __OFFHAND_INLINE Cell<T, S> cell_at(const volatile T* object) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "an atomic reference is to 4 or 8 bytes");
  return {(Bits<T>*)object};
}
}  // namespace __offhand
