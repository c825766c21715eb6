// The execution model, for a C++ compiler. It includes nothing, so it costs little.
#define __OFFHAND_PLAIN__ 1
#define __CUDA_ARCH__ 800
#ifdef __clang__
struct __offhand_built_by_clang;
#endif

// These three survive preprocessing, for source.rs to find.
#define __launch_bounds__(...) __launch_bounds__(__VA_ARGS__)
#define __global__ __global__
#define __shared__ __shared__
#define __device__
#define __constant__
#define __forceinline__ inline

static thread_local uint3 threadIdx, blockIdx;
static thread_local dim3 blockDim, gridDim;

namespace __offhand {
// These mirror context.rs.
enum Wait : unsigned { at_barrier, at_exchange, at_active_mask, at_poll };
enum Failure : unsigned { trap, assertion, undefined };
struct Reply {
  u64 first, second;
};
struct Context {
  uint3 thread, block, block_dim, grid_dim;
  const unsigned char* arguments;
  const unsigned* offsets;
  void* dynamic_shared;
  uint3* thread_index;
  const u64* lanes;
  Reply (*wait)(Context*, Wait, u64 key, u64 value);
  void (*fail)(Context*, Failure, const char* what, const char* file, unsigned line);
};

static thread_local Context* context;

// An image that lacks this symbol has no kernel that waits.
extern "C" __attribute__((noinline)) inline Reply __offhand_wait(Wait kind, u64 key, u64 value) {
  Context* c = context;
  c->thread_index = &threadIdx;
  return c->wait(c, kind, key, value);
}

// Comes wherever a thread may be spinning until another has run.
inline void poll() { __offhand_wait(at_poll, 0, 0); }

[[noreturn]] inline void fail(Failure failure, const char* what, const char* file, unsigned line) {
  context->thread = threadIdx;
  context->fail(context, failure, what, file, line);
  __builtin_unreachable();
}

// What every `extern __shared__` array is bound to.
inline void* dynamic_shared() { return context->dynamic_shared; }

template <class T> struct Bytes {
  alignas(T) unsigned char bytes[sizeof(T)];
  explicit Bytes(const void* from) { __builtin_memcpy(bytes, from, sizeof(T)); }
  T& value() { return *reinterpret_cast<T*>(bytes); }
};
template <class T> struct Bytes<T&> : Bytes<T*> {
  using Bytes<T*>::Bytes;
  T& value() { return *Bytes<T*>::value(); }
};

// A GPU's thread gets an argument's bytes, and runs neither a copy constructor nor a destructor. The
// ABI passes a type that has one as its address, so the kernel is called as if it took a reference.
template <class T, bool = __is_constructible(T, const T&) && !__is_trivially_constructible(T, const T&)>
struct Passed { typedef T Type; };
template <class T> struct Passed<T, true> { typedef T& Type; };
template <class... A> __attribute__((always_inline)) inline auto without_copies(void (*kernel)(A...)) {
  return reinterpret_cast<void (*)(typename Passed<A>::Type...)>(kernel);
}

template <unsigned... I> struct Indices {};
template <unsigned N, unsigned... I> struct Count : Count<N - 1, N - 1, I...> {};
template <unsigned... I> struct Count<0, I...> : Indices<I...> {};

template <class... A, unsigned... I> void unpack(void (*kernel)(A...), Context* c, Indices<I...>) {
  without_copies(kernel)(Bytes<A>(c->arguments + c->offsets[I]).value()...);
}

inline void begin(Context* c) {
  context = c;
  blockIdx = c->block;
  blockDim = c->block_dim;
  gridDim = c->grid_dim;
}

// The address that a name expression gives, and for a kernel the ways to call it.
template <class T> struct ExportedItem {
  T* address;
  void (*thread)(Context*), (*block)(Context*);
};
template <auto Address, class T> constexpr ExportedItem<T> entry(T*) { return {Address, nullptr, nullptr}; }
template <auto Kernel, class... A> struct Calls {
  static void thread(Context* c) {
    begin(c);
#ifdef __OFFHAND_INSTRUMENTED
    c->thread_index = &threadIdx;
#endif
    threadIdx = c->thread;
    unpack(Kernel, c, Count<sizeof...(A)>());
  }
#ifdef __OFFHAND_INSTRUMENTED
  static constexpr void (*block)(Context*) = nullptr;
#else
  template <unsigned... I> static void each(Context* c, Indices<I...>) {
    [size = c->block_dim](Bytes<A>... arguments) {
      for (unsigned z = 0; z < size.z; ++z)
        for (unsigned y = 0; y < size.y; ++y)
          for (unsigned x = 0; x < size.x; ++x)
            threadIdx = {x, y, z}, without_copies(Kernel)(Bytes<A>(arguments).value()...);
    }(Bytes<A>(c->arguments + c->offsets[I])...);
  }
  __attribute__((flatten)) static void block(Context* c) { begin(c), each(c, Count<sizeof...(A)>()); }
#endif
};
template <auto Kernel, class... A> constexpr ExportedItem<void(A...)> entry(void (*)(A...)) {
  return {Kernel, Calls<Kernel, A...>::thread, Calls<Kernel, A...>::block};
}
template <auto Kernel, class... A> constexpr ExportedItem<void(A...)> entry(void (*kernel)(A...) noexcept) {
  return entry<Kernel>(static_cast<void (*)(A...)>(kernel));
}

// How many threads arrived, and how many of them with a true predicate.
inline Reply barrier(unsigned site, unsigned line, int predicate) {
  return __offhand_wait(at_barrier, u64(site) << 32 | line, predicate != 0);
}

// What the lanes of a warp brought to one collective call.
struct Exchange {
  unsigned lane, present;
  const u64* values;

  bool has(unsigned other) const { return present >> other & 1; }
  unsigned matching(u64 value) const {
    unsigned lanes = 0;
    for (unsigned other = 0; other < 32; ++other) lanes |= unsigned(values[other] == value) << other;
    return lanes & present;
  }
};

template <class T> u64 to_bits(T value) {
  static_assert(sizeof(T) <= 8, "a warp exchanges values of at most 8 bytes");
  u64 bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  return bits;
}

inline Exchange exchange(unsigned mask, u64 value) {
  Reply reply = __offhand_wait(at_exchange, mask, value);
  return {unsigned(reply.first), unsigned(reply.second), context->lanes};
}

// The lane that each shuffle reads, as the PTX manual defines shfl.sync.
struct Index {
  static unsigned source(unsigned lane, unsigned index, unsigned width) {
    return (lane & -width) | (index & (width - 1) & 31);
  }
};
struct Up {
  static unsigned source(unsigned lane, unsigned delta, unsigned width) {
    return (lane & (width - 1)) >= (delta & 31) ? lane - (delta & 31) : lane;
  }
};
struct Down {
  static unsigned source(unsigned lane, unsigned delta, unsigned width) {
    return (lane & (width - 1)) + (delta & 31) < width ? lane + (delta & 31) : lane;
  }
};
struct Xor {
  static unsigned source(unsigned lane, unsigned bits, unsigned width) {
    return (lane ^ (bits & 31)) <= (lane | (width - 1)) ? lane ^ (bits & 31) : lane;
  }
};

template <class Mode, class T> T shuffle(unsigned mask, T value, unsigned operand, int width) {
  if (width > 32) fail(assertion, "width <= warpSize", "a shuffle", 0);
  Exchange all = exchange(mask, to_bits(value));
  unsigned source = Mode::source(all.lane, operand, width) & 31;
  return all.has(source) ? Bytes<T>(all.values + source).value() : value;
}

template <class T, class F> T reduce(unsigned mask, T value, F combine) {
  Exchange all = exchange(mask, to_bits(value));
  for (unsigned other = 0; other < 32; ++other)
    if (other != all.lane && all.has(other)) value = combine(value, T(all.values[other]));
  return value;
}
}  // namespace __offhand

extern "C" int printf(const char*, ...);

// The C library's <assert.h> calls this name too, and so cannot abort the process.
extern "C" __attribute__((noreturn)) inline void __assert_fail(const char* what, const char* file,
                                                               unsigned line, const char*) noexcept {
  __offhand::fail(__offhand::assertion, what, file, line);
}
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : __assert_fail(#__VA_ARGS__, __FILE__, __LINE__, ""))
#endif

[[noreturn]] inline void __trap(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
  __offhand::fail(__offhand::trap, "", file, line);
}
#define __builtin_trap() __trap()
#define __brkpt() __trap()

// What C++ leaves undefined and a GPU does not. The compiler's sanitizer calls these, with the place.
namespace __offhand {
struct SourceLocation {
  const char* file;
  unsigned line;
};
#define __OFFHAND_REFUSE(name, what) \
  __attribute__((used)) inline void name(const SourceLocation*) __asm__("__ubsan_handle_" #name); \
  inline void name(const SourceLocation* place) { fail(undefined, what, place->file, place->line); }
__OFFHAND_REFUSE(shift_out_of_bounds_abort, "shifts by a value's whole width or more")
__OFFHAND_REFUSE(float_cast_overflow_abort, "casts a real to an integer that cannot hold it")
__OFFHAND_REFUSE(divrem_overflow_abort, "divides an integer by zero")
__OFFHAND_REFUSE(missing_return, "leaves a function with no `return`")
#undef __OFFHAND_REFUSE
}  // namespace __offhand
