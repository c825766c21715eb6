// What every file gets. The other headers come after this one, as index.txt decides. NVRTC has most
// of their functions built in; the host and AMD share one definition of those.
#pragma once

#if defined(__OFFHAND_PLAIN__)
#define __OFFHAND_INLINE inline
#elif defined(__OFFHAND_WARP__)
#define __OFFHAND_INLINE __forceinline__
#elif defined(__CUDACC_RTC__)
#define __OFFHAND_NVIDIA__ 1
#define __OFFHAND_INLINE __device__ __forceinline__
#else
#define __OFFHAND_AMD__ 1
#define __OFFHAND_INLINE inline __attribute__((always_inline))
#endif

#if defined(__OFFHAND_NVIDIA__) || defined(__OFFHAND_WARP__)
#define __OFFHAND_HAS_PTX__ 1
#endif

// CUDA's groups and pipelines commit and wait for all of a thread's `cp.async`s, not only their own.
// Ours copy at once, so only checking mode needs to hear of that.
#ifdef __OFFHAND_CHECKED__
#define __OFFHAND_COPIES(step, ...) asm volatile("cp.async." step ";" :: __VA_ARGS__ : "memory")
#else
#define __OFFHAND_COPIES(step, ...)
#endif

// A template gives way to a file's own function of the same signature, and is not compiled unless
// it is called.
#define __OFFHAND_FN template <int = 0> __OFFHAND_INLINE

#ifdef __OFFHAND_AMD__
#include <offhand/amd.h>
#endif
#ifdef __OFFHAND_NVIDIA__
#include <offhand/nvidia.h>
#endif

#include <offhand/limits.h>
#ifndef __OFFHAND_NVIDIA__
#include <offhand/unsupported.h>
#endif

#ifdef __OFFHAND_HAS_PTX__
#define __OFFHAND_PTX(...) __VA_ARGS__
#else
// The error comes only if the statement is compiled into a kernel.
__attribute__((error("inline PTX works only on NVIDIA GPUs, and on the CPU with clang"))) void __offhand_inline_ptx();
#define __OFFHAND_PTX(...) __offhand_inline_ptx()
#endif
// The pragma that makes every function device code marks kernels too, and clang then refuses to see
// one declared twice. So it is lifted for each kernel's head.
#if defined(__OFFHAND_WARP__) || defined(__OFFHAND_AMD__)
#define __OFFHAND_KERNEL_HEAD _Pragma("clang force_cuda_host_device end")
#define __OFFHAND_KERNEL_REST _Pragma("clang force_cuda_host_device begin")
#else
#define __OFFHAND_KERNEL_HEAD
#define __OFFHAND_KERNEL_REST
#endif
#ifdef __OFFHAND_NVIDIA__
#define __OFFHAND_FOR_NVRTC(...) __VA_ARGS__
#define offsetof(T, member) ((size_t)__INTADDR__(&((T*)0)->member))
#else
#define __OFFHAND_FOR_NVRTC(...)
#define offsetof(T, member) __builtin_offsetof(T, member)
#endif
#define __OFFHAND_FOR_HIPCUB(...)

// Older files have these, and nvcc takes them.
#define register
#define typeof(...) __typeof__(__VA_ARGS__)
#ifndef __OFFHAND_NVIDIA__
#pragma GCC diagnostic ignored "-Wnarrowing"
#endif

#if defined(__OFFHAND_NVIDIA__) || !defined(__clang__)
#define __builtin_nontemporal_load(...) (*(__VA_ARGS__))
#define __builtin_nontemporal_store(value, ...) ((void)(*(__VA_ARGS__) = (value)))
#endif

#ifndef NULL
#define NULL nullptr
#endif
#ifndef CUDART_VERSION
#define CUDART_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
#endif
#ifndef CUDA_VERSION
#define CUDA_VERSION CUDART_VERSION
#endif

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

namespace std {
using ::ptrdiff_t;
using ::size_t;
typedef decltype(nullptr) nullptr_t;

#ifndef __OFFHAND_NVIDIA__
// The compiler makes these itself, as for a loop over a list in braces.
template <class T> class initializer_list {
  const T* items;
  size_t count;
  constexpr initializer_list(const T* items, size_t count) : items(items), count(count) {}

 public:
  constexpr initializer_list() : items(), count() {}
  constexpr size_t size() const { return count; }
  constexpr const T* begin() const { return items; }
  constexpr const T* end() const { return items + count; }
};
#endif
}  // namespace std

namespace __offhand {
template <bool, class T = int> struct If {};
template <class T> struct If<true, T> { typedef T type; };
template <bool Holds, class T = int> using Only = typename If<Holds, T>::type;
// Keeps a parameter out of deduction, so that its argument is converted.
template <class T> using Exactly = typename If<true, T>::type;

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class T, class... Ts> constexpr bool among = (same<T, Ts> || ...);
template <class T> constexpr bool real = among<T, float, double>;
template <class T>
constexpr bool integer = among<T, bool, char, signed char, unsigned char, short, unsigned short, int,
                               unsigned, long, unsigned long, long long, unsigned long long>;
template <class T> constexpr bool number = real<T> || integer<T>;

template <size_t Bytes> struct Unsigned { typedef unsigned long long type; };
template <> struct Unsigned<1> { typedef unsigned char type; };
template <> struct Unsigned<2> { typedef unsigned short type; };
template <> struct Unsigned<4> { typedef unsigned type; };
template <class T> using Bits = typename Unsigned<sizeof(T)>::type;

template <class To, class From> __OFFHAND_INLINE To pun(From from) {
  static_assert(sizeof(To) == sizeof(From), "the sizes differ");
#ifdef __OFFHAND_NVIDIA__
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
#else
  return __builtin_bit_cast(To, from);
#endif
}

__OFFHAND_FN unsigned thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
}  // namespace __offhand

#ifndef __OFFHAND_NVIDIA__
__OFFHAND_FN void* memcpy(void* to, const void* from, size_t bytes) {
  return __builtin_memcpy(to, from, bytes);
}
__OFFHAND_FN void* memset(void* to, int byte, size_t bytes) {
  return __builtin_memset(to, byte, bytes);
}
#endif
