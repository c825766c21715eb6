// The execution model, for clang's CUDA front end. Instructions are written out, because the names
// of clang's built-in functions change between its releases.
#define __OFFHAND_WARP__ 1

// As under NVRTC, a function with no qualifier is device code.
#pragma clang force_cuda_host_device begin

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...) __attribute__((launch_bounds(__offhand::first_bound(__VA_ARGS__))))
#define __OFFHAND_BUILT_IN template <int = 0> __forceinline__

// A property has the type `unsigned`, so it can go to printf and to templates.
#define __OFFHAND_AXIS(axis, register) \
  __declspec(property(get = get_##axis)) unsigned axis; \
  static __forceinline__ unsigned get_##axis() { return __nvvm_read_ptx_sreg_##register##_##axis(); }
#define __OFFHAND_INDEX(name, register) \
  struct __offhand_##name { \
    __OFFHAND_AXIS(x, register) __OFFHAND_AXIS(y, register) __OFFHAND_AXIS(z, register) \
    __forceinline__ operator uint3() const { return {x, y, z}; } \
    __forceinline__ operator dim3() const { return {x, y, z}; } \
  }; \
  static constexpr __offhand_##name name{};
__OFFHAND_INDEX(threadIdx, tid)
__OFFHAND_INDEX(blockIdx, ctaid)
__OFFHAND_INDEX(blockDim, ntid)
__OFFHAND_INDEX(gridDim, nctaid)

extern "C" {
int printf(const char*, ...);
// It does not return, but to say so would let clang end a function with no `ret`.
void __assertfail(const char*, const char*, unsigned, const char*, size_t);
}
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : __assertfail(#__VA_ARGS__, __FILE__, __LINE__, "", 1))
#endif
// An assertion with no text, since PTX's own trap has no place in the source.
#define __trap() __assertfail("", __FILE__, __LINE__, "", 1)
#define __builtin_trap() __trap()
#define __brkpt() __trap()

// clang 14 keeps shared variables in registers across its own barrier.
__OFFHAND_BUILT_IN void __offhand_syncthreads() { asm volatile("bar.sync 0;" ::: "memory"); }
#define __syncthreads __offhand_syncthreads

#define __OFFHAND_BARRIER(name, instruction) \
  __OFFHAND_BUILT_IN int __syncthreads_##name(int predicate) { \
    int result; \
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; " instruction "; }" \
                 : "=r"(result) : "r"(predicate) : "memory"); \
    return result; \
  }
__OFFHAND_BARRIER(count, "bar.red.popc.u32 %0, 0, p")
__OFFHAND_BARRIER(and, "bar.red.and.pred p, 0, p; selp.u32 %0, 1, 0, p")
__OFFHAND_BARRIER(or, "bar.red.or.pred p, 0, p; selp.u32 %0, 1, 0, p")

__OFFHAND_BUILT_IN void __syncwarp(unsigned mask = ~0u) {
  asm volatile("bar.warp.sync %0;" :: "r"(mask) : "memory");
}
__OFFHAND_BUILT_IN unsigned __activemask() {
  unsigned mask;
  asm volatile("activemask.b32 %0;" : "=r"(mask));
  return mask;
}

// Between generic pointers and the addresses that inline PTX takes.
#define __OFFHAND_SPACE(name, space) \
  __OFFHAND_BUILT_IN size_t __cvta_generic_to_##name(const void* pointer) { \
    size_t address; \
    asm("cvta.to." #space ".u64 %0, %1;" : "=l"(address) : "l"(pointer)); \
    return address; \
  } \
  __OFFHAND_BUILT_IN void* __cvta_##name##_to_generic(size_t address) { \
    void* pointer; \
    asm("cvta." #space ".u64 %0, %1;" : "=l"(pointer) : "l"(address)); \
    return pointer; \
  }
__OFFHAND_SPACE(global, global)
__OFFHAND_SPACE(shared, shared)
__OFFHAND_SPACE(constant, const)
__OFFHAND_SPACE(local, local)

#define __OFFHAND_SHUFFLE(name, mode, last_lane) \
  template <class T, class L = typename __offhand::Lane<T>::type> \
  __forceinline__ L name##_sync(unsigned mask, T given, int operand, int width = 32) { \
    if (__builtin_constant_p(width) && width > 32) __assertfail("width <= warpSize", "a shuffle", 0, "", 1); \
    L value = given; \
    int words[(sizeof(L) + 3) / 4] = {}; \
    __builtin_memcpy(words, &value, sizeof(L)); \
    _Pragma("unroll") for (int& word : words) \
      asm volatile("shfl.sync." mode ".b32 %0, %1, %2, %3, %4;" \
                   : "=r"(word) : "r"(word), "r"(operand), "r"((32 - width) << 8 | last_lane), "r"(mask)); \
    __builtin_memcpy(&value, words, sizeof(L)); \
    return value; \
  } \
  template <class T> __forceinline__ auto name(T value, int operand, int width = 32) { \
    return name##_sync(__activemask(), value, operand, width); \
  }
__OFFHAND_SHUFFLE(__shfl, "idx", 31)
__OFFHAND_SHUFFLE(__shfl_up, "up", 0)
__OFFHAND_SHUFFLE(__shfl_down, "down", 31)
__OFFHAND_SHUFFLE(__shfl_xor, "bfly", 31)

#define __OFFHAND_VOTE(T, name, instruction) \
  __OFFHAND_BUILT_IN T __##name##_sync(unsigned mask, int predicate) { \
    T result; \
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync." #name instruction "; }" \
                 : "=r"(result) : "r"(predicate), "r"(mask)); \
    return result; \
  } \
  __OFFHAND_BUILT_IN T __##name(int predicate) { return __##name##_sync(__activemask(), predicate); }
__OFFHAND_VOTE(unsigned, ballot, ".b32 %0, p, %2")
__OFFHAND_VOTE(int, any, ".pred p, p, %2; selp.u32 %0, 1, 0, p")
__OFFHAND_VOTE(int, all, ".pred p, p, %2; selp.u32 %0, 1, 0, p")
__OFFHAND_VOTE(int, uni, ".pred p, p, %2; selp.u32 %0, 1, 0, p")

#define __OFFHAND_MATCH(name) \
  template <class T> __forceinline__ unsigned __offhand_match_##name(unsigned mask, T value) { \
    static_assert(sizeof(T) <= 8, "a warp compares values of at most 8 bytes"); \
    __offhand::u64 bits = 0; \
    __builtin_memcpy(&bits, &value, sizeof(T)); \
    unsigned lanes; \
    if constexpr (sizeof(T) > 4) \
      asm volatile("match." #name ".sync.b64 %0, %1, %2;" : "=r"(lanes) : "l"(bits), "r"(mask)); \
    else \
      asm volatile("match." #name ".sync.b32 %0, %1, %2;" : "=r"(lanes) : "r"(unsigned(bits)), "r"(mask)); \
    return lanes; \
  }
__OFFHAND_MATCH(any)
__OFFHAND_MATCH(all)
template <class T> __forceinline__ unsigned __match_any_sync(unsigned mask, T value) {
  return __offhand_match_any(mask, value);
}
template <class T> __forceinline__ unsigned __match_all_sync(unsigned mask, T value, int* same) {
  *same = __offhand_match_all(mask, value) != 0;
  return *same ? mask : 0;
}

#define __OFFHAND_REDUCE(name, T, type) \
  __OFFHAND_BUILT_IN T __reduce_##name##_sync(unsigned mask, T value) { \
    asm volatile("redux.sync." #name type " %0, %1, %2;" : "=r"(value) : "r"(value), "r"(mask)); \
    return value; \
  }
__OFFHAND_REDUCE(add, unsigned, ".u32")
__OFFHAND_REDUCE(add, int, ".s32")
__OFFHAND_REDUCE(min, unsigned, ".u32")
__OFFHAND_REDUCE(min, int, ".s32")
__OFFHAND_REDUCE(max, unsigned, ".u32")
__OFFHAND_REDUCE(max, int, ".s32")
__OFFHAND_REDUCE(and, unsigned, ".b32")
__OFFHAND_REDUCE(or, unsigned, ".b32")
__OFFHAND_REDUCE(xor, unsigned, ".b32")

#undef __OFFHAND_AXIS
#undef __OFFHAND_INDEX
#undef __OFFHAND_BARRIER
#undef __OFFHAND_SPACE
#undef __OFFHAND_SHUFFLE
#undef __OFFHAND_VOTE
#undef __OFFHAND_MATCH
#undef __OFFHAND_REDUCE
#undef __OFFHAND_BUILT_IN
