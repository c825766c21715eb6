// The parts of CUDA C++ that depend on how threads run. It includes nothing, so it costs little.
#define __OFFHAND_PLAIN__ 1
#define __CUDA_ARCH__ 800

// These two survive preprocessing, for the source pass to find.
#define __global__ __global__
#define __shared__ __shared__
#define __device__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...) __offhand_bounds(__VA_ARGS__)

static thread_local uint3 threadIdx, blockIdx;
static thread_local dim3 blockDim, gridDim;

namespace __offhand {
// These three mirror execute/context.rs.
enum Wait : unsigned { at_barrier, at_exchange, at_active_mask };
struct Reply {
  u64 first, second;
};
struct Context {
  uint3 thread, block, block_dim, grid_dim;
  u64 blocks;
  const unsigned char* arguments;
  const unsigned* offsets;
  const u64* lanes;
  Reply (*wait)(Context*, Wait, u64 key, u64 value);
  void (*fail)(Context*, const char* what, const char* file, unsigned line);
};

static thread_local Context* context;

inline Reply wait(Wait kind, u64 key, u64 value) {
  Context* c = context;
  Reply reply = c->wait(c, kind, key, value);
  threadIdx = c->thread;
  return reply;
}

[[noreturn]] inline void fail(const char* what, const char* file, unsigned line) {
  context->thread = threadIdx;
  context->block = blockIdx;
  context->fail(context, what, file, line);
  __builtin_unreachable();
}

// What every `extern __shared__` array is bound to.
inline void* dynamic_shared() {
  alignas(1024) static thread_local unsigned char bytes[__OFFHAND_SHARED_BYTES];
  return bytes;
}

template <class T> struct Bytes {
  alignas(T) unsigned char bytes[sizeof(T)];
  explicit Bytes(const void* from) { __builtin_memcpy(bytes, from, sizeof(T)); }
  T& value() { return *reinterpret_cast<T*>(bytes); }
};

template <unsigned... I> struct Indices {};
template <unsigned N, unsigned... I> struct Count : Count<N - 1, N - 1, I...> {};
template <unsigned... I> struct Count<0, I...> : Indices<I...> {};

template <class... A, unsigned... I> void unpack(void (*kernel)(A...), Context* c, Indices<I...>) {
  kernel(Bytes<A>(c->arguments + c->offsets[I]).value()...);
}

template <class... A> void call(void (*kernel)(A...), Context* c) {
  context = c;
  threadIdx = c->thread;
  blockIdx = c->block;
  blockDim = c->block_dim;
  gridDim = c->grid_dim;
  unpack(kernel, c, Count<sizeof...(A)>());
}

// The address that a name expression gives, and for a kernel the way to call it.
template <class T> struct Entry {
  T* address;
  void (*call)(T*, Context*);
};
template <class T> constexpr Entry<T> entry(T* variable) { return {variable, nullptr}; }
template <class... A> constexpr Entry<void(A...)> entry(void (*kernel)(A...)) {
  return {kernel, call<A...>};
}
template <class... A> constexpr Entry<void(A...)> entry(void (*kernel)(A...) noexcept) {
  return {kernel, call<A...>};
}

// How many threads arrived, and how many of them with a true predicate.
inline Reply barrier(unsigned site, unsigned line, int predicate) {
  return wait(at_barrier, u64(site) << 32 | line, predicate != 0);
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
  Reply reply = wait(at_exchange, mask, value);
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
  __offhand::fail(what, file, line);
}
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : __assert_fail(#__VA_ARGS__, __FILE__, __LINE__, ""))
#endif

[[noreturn]] inline void __trap(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
  __offhand::fail(nullptr, file, line);
}
#define __builtin_trap() __trap()
#define __brkpt() __trap()
