// Fences, loads and stores with cache hints, the heap, and clocks.
#pragma once
#ifndef __OFFHAND_NVIDIA__

#ifdef __OFFHAND_AMD__
__OFFHAND_FN void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
__OFFHAND_FN void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__OFFHAND_FN void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }
__OFFHAND_FN long long clock64() { return __builtin_readcyclecounter(); }
__OFFHAND_FN void __nanosleep(unsigned) { __builtin_amdgcn_s_sleep(1); }
extern "C" unsigned long long __ockl_dm_alloc(unsigned long long);
extern "C" void __ockl_dm_dealloc(unsigned long long);
__OFFHAND_FN void* malloc(size_t bytes) { return (void*)__ockl_dm_alloc(bytes); }
__OFFHAND_FN void free(void* block) { __ockl_dm_dealloc((unsigned long long)block); }
#elif defined(__OFFHAND_WARP__)
__OFFHAND_FN void __threadfence_block() { asm volatile("membar.cta;" ::: "memory"); }
__OFFHAND_FN void __threadfence() { asm volatile("membar.gl;" ::: "memory"); }
__OFFHAND_FN void __threadfence_system() { asm volatile("membar.sys;" ::: "memory"); }
__OFFHAND_FN long long clock64() {
  long long ticks;
  asm volatile("mov.u64 %0, %%clock64;" : "=l"(ticks));
  return ticks;
}
__OFFHAND_FN void __nanosleep(unsigned time) { asm volatile("nanosleep.u32 %0;" :: "r"(time) : "memory"); }
__OFFHAND_FN void* malloc(size_t bytes) { return __builtin_malloc(bytes); }
__OFFHAND_FN void free(void* block) { __builtin_free(block); }
#else
// One thread of the process runs a whole block. A thread that spins on plain loads has a fence in its loop.
__OFFHAND_FN void __threadfence_block() { __offhand::poll(); }
__OFFHAND_FN void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST), __offhand::poll(); }
__OFFHAND_FN void __threadfence_system() { __threadfence(); }
__OFFHAND_FN long long clock64() {
#ifdef __aarch64__
  long long ticks;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#else
  return __builtin_ia32_rdtsc();
#endif
}
__OFFHAND_FN void __nanosleep(unsigned) { __threadfence_block(); }
__OFFHAND_FN void* malloc(size_t bytes) { return __builtin_malloc(bytes); }
__OFFHAND_FN void free(void* block) { __builtin_free(block); }
#ifndef __clang__
#define __builtin_assume(...) ((void)0)
#endif
#endif

typedef long clock_t;
__OFFHAND_FN clock_t clock() { return clock64(); }
typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;

#define __OFFHAND_HEAP(array) \
  __device__ inline void* operator new array(size_t bytes) { return malloc(bytes); } \
  __device__ inline void* operator new array(size_t, void* place) noexcept { return place; } \
  __device__ inline void operator delete array(void* block) noexcept { free(block); } \
  __device__ inline void operator delete array(void* block, size_t) noexcept { free(block); }
#ifndef __OFFHAND_PLAIN__
#pragma clang force_cuda_host_device end
#pragma clang diagnostic ignored "-Winline-new-delete"
#endif
__OFFHAND_HEAP()
__OFFHAND_HEAP([])
#ifndef __OFFHAND_PLAIN__
#pragma clang force_cuda_host_device begin
#endif
#endif

// On NVIDIA these serve the types that NVRTC has no overload for.
template <class T> __OFFHAND_INLINE T __ldg(const T* from) { return *from; }
template <class T> __OFFHAND_INLINE T __ldca(const T* from) { return *from; }
template <class T> __OFFHAND_INLINE T __ldcs(const T* from) { return *from; }
template <class T> __OFFHAND_INLINE T __ldlu(const T* from) { return *from; }
// A volatile load passes by the caches that other blocks do not share.
template <class T> __OFFHAND_INLINE T __ldcv(const T* from) {
  typedef typename __offhand::Unsigned<alignof(T)>::type Word;
  struct { Word words[sizeof(T) / sizeof(Word)]; } value;
  const volatile Word* next = (const volatile Word*)from;
  for (Word& word : value.words) word = *next++;
#ifdef __OFFHAND_PLAIN__
  __offhand::poll();
#endif
  return __offhand::pun<T>(value);
}
template <class T> __OFFHAND_INLINE T __ldcg(const T* from) { return __ldcv(from); }
template <class T> __OFFHAND_INLINE void __stwb(T* to, __offhand::Exactly<T> value) { *to = value; }
template <class T> __OFFHAND_INLINE void __stcs(T* to, __offhand::Exactly<T> value) { *to = value; }
template <class T> __OFFHAND_INLINE void __stcg(T* to, __offhand::Exactly<T> value) { *to = value; }
template <class T> __OFFHAND_INLINE void __stwt(T* to, __offhand::Exactly<T> value) { *to = value; }

// Checking mode needs the instructions, to see a missing wait.
#if (defined(__OFFHAND_NVIDIA__) || defined(__OFFHAND_CHECKED__)) && __CUDA_ARCH__ >= 800
__OFFHAND_FN void __pipeline_memcpy_async(void* to, const void* from, size_t bytes, size_t zeros = 0) {
#define __OFFHAND_COPY(cache, size) \
  asm volatile("cp.async." cache ".shared.global [%0], [%1], " #size ", %2;" \
               :: "r"(unsigned(__cvta_generic_to_shared(to))), "l"(from), "r"(unsigned(size - zeros)) : "memory")
  if (bytes == 16) __OFFHAND_COPY("cg", 16);
  else if (bytes == 8) __OFFHAND_COPY("ca", 8);
  else if (bytes == 4) __OFFHAND_COPY("ca", 4);
  else memcpy(to, from, bytes - zeros), memset((char*)to + bytes - zeros, 0, zeros);
}
__OFFHAND_FN void __pipeline_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }
// The instruction takes a constant, and to leave fewer pending is always right.
template <int Most = 8> __OFFHAND_INLINE void __pipeline_wait_prior(size_t pending) {
  if (pending >= Most) asm volatile("cp.async.wait_group %0;" :: "n"(Most) : "memory");
  else if constexpr (Most > 0) __pipeline_wait_prior<Most - 1>(pending);
}
#else
// A copy that is done at once leaves nothing to wait for.
__OFFHAND_FN void __pipeline_memcpy_async(void* to, const void* from, size_t bytes, size_t zeros = 0) {
  memcpy(to, from, bytes - zeros);
  memset((char*)to + bytes - zeros, 0, zeros);
}
__OFFHAND_FN void __pipeline_commit() {}
__OFFHAND_FN void __pipeline_wait_prior(size_t) {}
#endif
