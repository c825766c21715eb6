// CUDA's barriers and warp operations, for a thread that is a fiber.

// Macros, so that two barriers on one line can be told apart.
#define __syncthreads() __offhand_sync(__COUNTER__, __LINE__)
#define __syncthreads_count(...) __offhand_sync_count(__COUNTER__, __LINE__, __VA_ARGS__)
#define __syncthreads_and(...) __offhand_sync_and(__COUNTER__, __LINE__, __VA_ARGS__)
#define __syncthreads_or(...) __offhand_sync_or(__COUNTER__, __LINE__, __VA_ARGS__)
inline void __offhand_sync(unsigned site, unsigned line) { __offhand::barrier(site, line, 0); }
inline int __offhand_sync_count(unsigned site, unsigned line, int predicate) {
  return __offhand::barrier(site, line, predicate).second;
}
inline int __offhand_sync_and(unsigned site, unsigned line, int predicate) {
  return __offhand::barrier(site, line, !predicate).second == 0;
}
inline int __offhand_sync_or(unsigned site, unsigned line, int predicate) {
  return __offhand::barrier(site, line, predicate).second != 0;
}

inline void __syncwarp(unsigned mask = ~0u) { __offhand::exchange(mask, 0); }
// An image that has this symbol is built again, so that its lanes keep in step.
extern "C" __attribute__((noinline)) inline unsigned __offhand_active_mask() {
  return __offhand::__offhand_wait(__offhand::at_active_mask, 0, 0).second;
}
inline unsigned __activemask() { return __offhand_active_mask(); }

#define __OFFHAND_SHUFFLE(name, Mode)                                                             \
  template <class T>                                                                              \
  typename __offhand::Lane<T>::type name##_sync(unsigned mask, T value, int operand,              \
                                                int width = 32) {                                 \
    return __offhand::shuffle<__offhand::Mode, typename __offhand::Lane<T>::type>(mask, value,    \
                                                                                  operand, width); \
  }                                                                                               \
  template <class T> typename __offhand::Lane<T>::type name(T value, int operand, int width = 32) { \
    return name##_sync(__activemask(), value, operand, width);                                    \
  }
__OFFHAND_SHUFFLE(__shfl, Index)
__OFFHAND_SHUFFLE(__shfl_up, Up)
__OFFHAND_SHUFFLE(__shfl_down, Down)
__OFFHAND_SHUFFLE(__shfl_xor, Xor)
#undef __OFFHAND_SHUFFLE

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return __offhand::exchange(mask, predicate != 0).matching(1);
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }
inline int __uni_sync(unsigned mask, int predicate) {
  __offhand::Exchange all = __offhand::exchange(mask, predicate != 0);
  return all.matching(predicate != 0) == all.present;
}
inline unsigned __ballot(int predicate) { return __ballot_sync(__activemask(), predicate); }
inline int __any(int predicate) { return __ballot(predicate) != 0; }
inline int __all(int predicate) { return __ballot(!predicate) == 0; }

template <class T> unsigned __match_any_sync(unsigned mask, T value) {
  __offhand::u64 bits = __offhand::to_bits(value);
  return __offhand::exchange(mask, bits).matching(bits);
}
template <class T> unsigned __match_all_sync(unsigned mask, T value, int* same) {
  __offhand::u64 bits = __offhand::to_bits(value);
  __offhand::Exchange all = __offhand::exchange(mask, bits);
  *same = all.matching(bits) == all.present;
  return *same ? mask : 0;
}

#define __OFFHAND_REDUCE(name, T, expression)                                                     \
  template <int = 0> T __reduce_##name##_sync(unsigned mask, T value) {                           \
    return __offhand::reduce(mask, value, [](T a, T b) -> T { return expression; });              \
  }
__OFFHAND_REDUCE(add, unsigned, a + b)
__OFFHAND_REDUCE(add, int, unsigned(a) + unsigned(b))
__OFFHAND_REDUCE(min, unsigned, a < b ? a : b)
__OFFHAND_REDUCE(min, int, a < b ? a : b)
__OFFHAND_REDUCE(max, unsigned, a < b ? b : a)
__OFFHAND_REDUCE(max, int, a < b ? b : a)
__OFFHAND_REDUCE(and, unsigned, a & b)
__OFFHAND_REDUCE(or, unsigned, a | b)
__OFFHAND_REDUCE(xor, unsigned, a ^ b)
#undef __OFFHAND_REDUCE
