// tensor.h's loads, stores and products, on PTX's wmma instructions.
#pragma once

namespace nvcuda::wmma {
// A fragment as eight operands, of which an instruction names the first few.
template <class F> struct __Words {
  typename F::__Word at[8] = {};
  __OFFHAND_INLINE __Words() {}
  __OFFHAND_INLINE __Words(const F& from) { memcpy(at, from.x, sizeof from.x); }
  __OFFHAND_INLINE void give(F& to) const { memcpy(to.x, at, sizeof to.x); }
};
#define __OFFHAND_EIGHT(kind, w) \
  kind(w.at[0]), kind(w.at[1]), kind(w.at[2]), kind(w.at[3]), kind(w.at[4]), kind(w.at[5]), kind(w.at[6]), kind(w.at[7])
#define __OFFHAND_LIST_1(a, ...) "%" #a
#define __OFFHAND_LIST_2(a, b, ...) "%" #a ", %" #b
#define __OFFHAND_LIST_4(a, b, c, d, ...) __OFFHAND_LIST_2(a, b, ) ", " __OFFHAND_LIST_2(c, d, )
#define __OFFHAND_LIST_8(a, b, c, d, ...) __OFFHAND_LIST_4(a, b, c, d, ) ", " __OFFHAND_LIST_4(__VA_ARGS__, )
#define __OFFHAND_FIRST(count) "{" __OFFHAND_LIST_##count(0, 1, 2, 3, 4, 5, 6, 7) "}"
#define __OFFHAND_SECOND(count) "{" __OFFHAND_LIST_##count(8, 9, 10, 11, 12, 13, 14, 15) "}"
#define __OFFHAND_THIRD(count) "{" __OFFHAND_LIST_##count(16, 17, 18, 19, 20, 21, 22, 23) "}"
#define __OFFHAND_FOURTH(count) "{" __OFFHAND_LIST_##count(24, 25, 26, 27, 28, 29, 30, 31) "}"
#define __OFFHAND_SHAPE(m, n, k) ".m" #m "n" #n "k" #k

// Runs one of two instructions, on the words `w`, `address` and `stride`.
#define __OFFHAND_MOVE(is_row, head, tail, operands, kind) \
  if (is_row) asm volatile(head ".row" tail operands(kind) "l"(address), "r"(stride) : "memory"); \
  else asm volatile(head ".col" tail operands(kind) "l"(address), "r"(stride) : "memory");
#define __OFFHAND_WRITTEN(kind) : __OFFHAND_EIGHT("+" kind, w) :
#define __OFFHAND_READ(kind) :: __OFFHAND_EIGHT(kind, w),
#define __OFFHAND_SIZED_MOVE(...) \
  if constexpr (sizeof(w.at[0]) == 8) { __OFFHAND_MOVE(__VA_ARGS__, "l") } else { __OFFHAND_MOVE(__VA_ARGS__, "r") }
#define __OFFHAND_LOAD(is_row, matrix, shape, type, count) \
  __OFFHAND_SIZED_MOVE(is_row, "wmma.load." matrix ".sync.aligned", \
                       shape "." #type " " __OFFHAND_FIRST(count) ", [%8], %9;", __OFFHAND_WRITTEN)

template <class Use, int M, int N, int K, class T, class Layout>
__OFFHAND_INLINE void load_matrix_sync(fragment<Use, M, N, K, T, Layout>& to,
                                       const typename __Stored<T>::type* address, unsigned stride) {
  static_assert(!__offhand::same<Use, accumulator>, "loading an accumulator takes a layout");
  __Words<fragment<Use, M, N, K, T, Layout>> w;
  constexpr bool is_row = __offhand::same<Layout, row_major>;
#define __OFFHAND_LOAD_FACTOR(m, n, k, Type, type, a, b) \
  if constexpr (__OFFHAND_IS(m, n, k, Type) && __offhand::same<Use, matrix_a>) { \
    __OFFHAND_LOAD(is_row, "a", __OFFHAND_SHAPE(m, n, k), type, a) \
  } else if constexpr (__OFFHAND_IS(m, n, k, Type)) { \
    __OFFHAND_LOAD(is_row, "b", __OFFHAND_SHAPE(m, n, k), type, b) \
  }
  __OFFHAND_FACTORS(__OFFHAND_LOAD_FACTOR)
  w.give(to);
}

template <int M, int N, int K, class T>
__OFFHAND_INLINE void load_matrix_sync(fragment<accumulator, M, N, K, T>& to, const T* address, unsigned stride,
                                       layout_t layout) {
  __Words<fragment<accumulator, M, N, K, T>> w;
#define __OFFHAND_LOAD_SUM(m, n, k, Type, type, count, ...) \
  if constexpr (__OFFHAND_IS(m, n, k, Type)) { \
    __OFFHAND_LOAD(layout == mem_row_major, "c", __OFFHAND_SHAPE(m, n, k), type, count) \
  }
  __OFFHAND_SUMS(__OFFHAND_LOAD_SUM)
  w.give(to);
}

template <int M, int N, int K, class T>
__OFFHAND_INLINE void store_matrix_sync(T* address, const fragment<accumulator, M, N, K, T>& from, unsigned stride,
                                        layout_t layout) {
  __Words<fragment<accumulator, M, N, K, T>> w(from);
#define __OFFHAND_STORE(m, n, k, Type, type, count, ...) \
  if constexpr (__OFFHAND_IS(m, n, k, Type)) { \
    __OFFHAND_SIZED_MOVE(layout == mem_row_major, "wmma.store.d.sync.aligned", \
                         __OFFHAND_SHAPE(m, n, k) "." #type " [%8], " __OFFHAND_FIRST(count) ", %9;", __OFFHAND_READ) \
  }
  __OFFHAND_SUMS(__OFFHAND_STORE)
}

#define __OFFHAND_PRODUCT(holds, layouts, text, kind, d_count, a_count, b_count, c_count) \
  if constexpr (holds) \
    asm volatile("wmma.mma.sync.aligned" layouts text " " __OFFHAND_FIRST(d_count) ", " __OFFHAND_SECOND(a_count) \
                 ", " __OFFHAND_THIRD(b_count) ", " __OFFHAND_FOURTH(c_count) ";" \
                 : __OFFHAND_EIGHT("=" kind, sum) \
                 : __OFFHAND_EIGHT(kind, left), __OFFHAND_EIGHT(kind, right), __OFFHAND_EIGHT(kind, start));
#define __OFFHAND_PRODUCTS(holds, ...) \
  if constexpr (holds) { \
    __OFFHAND_PRODUCT(is_row_a && is_row_b, ".row.row", __VA_ARGS__) \
    __OFFHAND_PRODUCT(is_row_a && !is_row_b, ".row.col", __VA_ARGS__) \
    __OFFHAND_PRODUCT(!is_row_a && is_row_b, ".col.row", __VA_ARGS__) \
    __OFFHAND_PRODUCT(!is_row_a && !is_row_b, ".col.col", __VA_ARGS__) \
  }

// d = a * b + c. Integer sums saturate if asked.
template <int M, int N, int K, class T, class D, class C, class LayoutA, class LayoutB>
__OFFHAND_INLINE void mma_sync(fragment<accumulator, M, N, K, D>& d, const fragment<matrix_a, M, N, K, T, LayoutA>& a,
                               const fragment<matrix_b, M, N, K, T, LayoutB>& b,
                               const fragment<accumulator, M, N, K, C>& c, bool saturates = false) {
  using __offhand::same;
  __check_product<T, D, C>();
  constexpr bool is_row_a = same<LayoutA, row_major>, is_row_b = same<LayoutB, row_major>;
  __Words<fragment<accumulator, M, N, K, D>> sum;
  __Words<fragment<matrix_a, M, N, K, T, LayoutA>> left(a);
  __Words<fragment<matrix_b, M, N, K, T, LayoutB>> right(b);
  __Words<fragment<accumulator, M, N, K, C>> start(c);
#define __OFFHAND_OF_HALVES(m, n, k, Type, ...) \
  if constexpr (__OFFHAND_IS(m, n, k, Type)) { \
    __OFFHAND_PRODUCTS((same<D, float> && same<C, float>), __OFFHAND_SHAPE(m, n, k) ".f32.f32", "r", 8, 8, 8, 8) \
    __OFFHAND_PRODUCTS((same<D, float> && same<C, __half>), __OFFHAND_SHAPE(m, n, k) ".f32.f16", "r", 8, 8, 8, 4) \
    __OFFHAND_PRODUCTS((same<D, __half> && same<C, float>), __OFFHAND_SHAPE(m, n, k) ".f16.f32", "r", 4, 8, 8, 8) \
    __OFFHAND_PRODUCTS((same<D, __half> && same<C, __half>), __OFFHAND_SHAPE(m, n, k) ".f16.f16", "r", 4, 8, 8, 4) \
  }
#define __OFFHAND_SUMMED(sum, suffix, m, n, k, Type, type, a, b) \
  __OFFHAND_PRODUCTS(__OFFHAND_IS(m, n, k, Type), __OFFHAND_SHAPE(m, n, k) sum "." #type "." #type sum suffix, "r", 8, a, b, 8)
#define __OFFHAND_OF_REALS(...) __OFFHAND_SUMMED(".f32", "", __VA_ARGS__)
#define __OFFHAND_OF_BYTES(...) \
  if (saturates) { __OFFHAND_SUMMED(".s32", ".satfinite", __VA_ARGS__) } else { __OFFHAND_SUMMED(".s32", "", __VA_ARGS__) }
  __OFFHAND_HALVES(__OFFHAND_OF_HALVES)
  __OFFHAND_REALS_IN(__OFFHAND_OF_REALS)
  __OFFHAND_BYTES(__OFFHAND_OF_BYTES)
  __OFFHAND_PRODUCTS((same<T, double>), ".m8n8k4.f64.f64.f64.f64", "l", 2, 1, 1, 2)
  sum.give(d);
}

__OFFHAND_FN float __float_to_tf32(float value) {
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return __offhand::pun<float>(bits);
}
}  // namespace nvcuda::wmma
