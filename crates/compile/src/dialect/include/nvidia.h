// What NVRTC lacks of what nvcc has.
#pragma once

// Volta dropped the warp calls that take no mask. HIP files and old CUDA files use them.
#define __shfl(...) __shfl_sync(__activemask(), __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(__activemask(), __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(__activemask(), __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(__activemask(), __VA_ARGS__)
#define __ballot(...) __ballot_sync(__activemask(), __VA_ARGS__)
// libcu++ has types of these two names.
#define __any __offhand_any
#define __all __offhand_all
__OFFHAND_FN int __any(int predicate) { return __any_sync(__activemask(), predicate); }
__OFFHAND_FN int __all(int predicate) { return __all_sync(__activemask(), predicate); }

// nvcc has these from the host's compiler.
#define __linux__ 1
#define __unix__ 1

// GCC's spellings, which nvcc takes.
#define __extension__
#define __asm__ asm
#define __volatile__ volatile
namespace __offhand {
template <class T> struct Referred { typedef T type; };
template <class T> struct Referred<T&> : Referred<T> {};
template <class T> struct Referred<T&&> : Referred<T> {};
template <class T> using TypeOf = typename Referred<T>::type;
}  // namespace __offhand
#define __typeof__(...) __offhand::TypeOf<decltype(__VA_ARGS__)>
#define __FLT_MAX__ FLT_MAX
#define __DBL_MAX__ DBL_MAX
#define __builtin_inff() INFINITY
#define __builtin_inf() HUGE_VAL
#define __builtin_huge_valf() INFINITY
#define __builtin_huge_val() HUGE_VAL
#define __builtin_nanf(payload) NAN
#define __builtin_clz __clz
#define __builtin_clzll __clzll
#define __builtin_ctz(...) (__ffs(__VA_ARGS__) - 1)
#define __builtin_ctzll(...) (__ffsll(__VA_ARGS__) - 1)
#define __builtin_popcount __popc
#define __builtin_popcountll __popcll
#define __builtin_memcpy memcpy
#define __builtin_memset memset
#define __builtin_trap() __trap()

// NVRTC 12.0 and 12.1 have versions of these that do not link.
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 2
__device__ inline float pow(float x, int n) { return powf(x, n); }
__device__ inline double pow(double x, int n) { return pow(x, double(n)); }
#endif

// Nor do these, before 12.4.
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 4 && __CUDA_ARCH__ >= 610
#define __OFFHAND_DOT(name, instruction, T, A, B) \
  __OFFHAND_FN T name(A a, B b, T sum) { \
    asm(instruction " %0, %1, %2, %0;" : "+r"(sum) : "r"((unsigned&)a), "r"((unsigned&)b)); \
    return sum; \
  }
#define __OFFHAND_DOTS(name, instruction, Pack) \
  __OFFHAND_DOT(name, instruction ".s32.s32", int, int, int) \
  __OFFHAND_DOT(name, instruction ".s32.s32", int, Pack, char4) \
  __OFFHAND_DOT(name, instruction ".u32.u32", unsigned, unsigned, unsigned) \
  __OFFHAND_DOT(name, instruction ".u32.u32", unsigned, u##Pack, uchar4)
#define __dp4a __offhand_dp4a
#define __dp2a_lo __offhand_dp2a_lo
#define __dp2a_hi __offhand_dp2a_hi
__OFFHAND_DOTS(__dp4a, "dp4a", char4)
__OFFHAND_DOTS(__dp2a_lo, "dp2a.lo", short2)
__OFFHAND_DOTS(__dp2a_hi, "dp2a.hi", short2)
#endif

// Shuffles of the classes that NVRTC has no overload for, such as __half.
#define __OFFHAND_SHUFFLE_WORDS(name) \
  template <class T, class = char[__is_class(T) ? 1 : -1]> \
  __OFFHAND_INLINE T name(unsigned mask, T value, int operand, int width = 32) { \
    int words[(sizeof(T) + 3) / 4] = {}; \
    memcpy(words, &value, sizeof(T)); \
    for (int& word : words) word = name(mask, word, operand, width); \
    memcpy(&value, words, sizeof(T)); \
    return value; \
  }
__OFFHAND_SHUFFLE_WORDS(__shfl_sync)
__OFFHAND_SHUFFLE_WORDS(__shfl_up_sync)
__OFFHAND_SHUFFLE_WORDS(__shfl_down_sync)
__OFFHAND_SHUFFLE_WORDS(__shfl_xor_sync)

// The lambda that stands for a `({ a; b; })` ends in `return b, Last();`. A `return` that a macro hides
// in it would leave only the lambda. This way it has another type, and so is an error.
namespace __offhand {
struct Last {
  __OFFHAND_INLINE constexpr void value() const {}
};
template <class T> struct ValueOfStatements {
  T held;
  __OFFHAND_INLINE constexpr T value() { return static_cast<T&&>(held); }
};
template <class T> __OFFHAND_INLINE constexpr ValueOfStatements<T> operator,(T held, Last) { return {static_cast<T&&>(held)}; }
}  // namespace __offhand
