// What the compiler's sanitizer passes call, in place of a sanitizer runtime. Each forwards to Rust.

#define __OFFHAND_HOOK                                                                            \
  extern "C" __attribute__((used, noinline, no_sanitize("address", "kernel-address", "alignment")))

namespace __offhand_check {
typedef __UINTPTR_TYPE__ word;
// These two mirror kernel/plain/context.rs.
enum Event : unsigned { read, write, misaligned, allocated, freed };
struct Hooks {
  void (*notify)(word address, word detail, Event);
  void* (*find_anchor)();
};
}  // namespace __offhand_check

// Its address shows where the calling thread's copy of shared memory lies.
extern "C" {
thread_local char __offhand_check_anchor;
}
__OFFHAND_HOOK void* __offhand_check_find_anchor() { return &__offhand_check_anchor; }

// The loader sets `notify`.
extern "C" {
__attribute__((used, visibility("protected"))) __offhand_check::Hooks __offhand_check_hooks = {
    nullptr, __offhand_check_find_anchor};
}

#define __OFFHAND_NOTIFY(address, detail, event)                                                  \
  __offhand_check_hooks.notify((__offhand_check::word)(address), (__offhand_check::word)(detail), \
                               __offhand_check::event)

// The compilers declare these names themselves, each with its own types, so only the symbols match.
#define __OFFHAND_DEFINE(symbol, parameters, ...)                                                 \
  __OFFHAND_HOOK void __offhand_check_##symbol parameters __asm__("__" #symbol);                  \
  __OFFHAND_HOOK void __offhand_check_##symbol parameters { __VA_ARGS__; }
#define __OFFHAND_SIZED(size)                                                                     \
  __OFFHAND_DEFINE(asan_load##size##_noabort, (__offhand_check::word at),                         \
                   __OFFHAND_NOTIFY(at, size, read))                                              \
  __OFFHAND_DEFINE(asan_store##size##_noabort, (__offhand_check::word at),                        \
                   __OFFHAND_NOTIFY(at, size, write))
__OFFHAND_SIZED(1)
__OFFHAND_SIZED(2)
__OFFHAND_SIZED(4)
__OFFHAND_SIZED(8)
__OFFHAND_SIZED(16)
__OFFHAND_DEFINE(asan_loadN_noabort, (__offhand_check::word at, __offhand_check::word bytes),
                 __OFFHAND_NOTIFY(at, bytes, read))
__OFFHAND_DEFINE(asan_storeN_noabort, (__offhand_check::word at, __offhand_check::word bytes),
                 __OFFHAND_NOTIFY(at, bytes, write))
__OFFHAND_DEFINE(asan_handle_no_return, (), )
__OFFHAND_DEFINE(ubsan_handle_type_mismatch_v1, (void* site, __offhand_check::word at),
                 __OFFHAND_NOTIFY(at, site, misaligned))

// The linker sends the C library's calls here.
extern "C" {
void* __real_memmove(void*, const void*, __SIZE_TYPE__);
void* __real_memset(void*, int, __SIZE_TYPE__);
void* __real_malloc(__SIZE_TYPE__);
void __real_free(void*);
}
__OFFHAND_HOOK void* __wrap_memmove(void* to, const void* from, __SIZE_TYPE__ bytes) {
  __OFFHAND_NOTIFY(from, bytes, read);
  __OFFHAND_NOTIFY(to, bytes, write);
  return __real_memmove(to, from, bytes);
}
__OFFHAND_HOOK void* __wrap_memcpy(void* to, const void* from, __SIZE_TYPE__ bytes) {
  return __wrap_memmove(to, from, bytes);
}
__OFFHAND_HOOK void* __wrap_memset(void* to, int byte, __SIZE_TYPE__ bytes) {
  __OFFHAND_NOTIFY(to, bytes, write);
  return __real_memset(to, byte, bytes);
}
__OFFHAND_HOOK void* __wrap_malloc(__SIZE_TYPE__ bytes) {
  void* block = __real_malloc(bytes);
  if (block) __OFFHAND_NOTIFY(block, bytes, allocated);
  return block;
}
__OFFHAND_HOOK void __wrap_free(void* block) {
  if (block) __OFFHAND_NOTIFY(block, 0, freed);
  __real_free(block);
}

#undef __OFFHAND_SIZED
#undef __OFFHAND_DEFINE
#undef __OFFHAND_NOTIFY
#undef __OFFHAND_HOOK
