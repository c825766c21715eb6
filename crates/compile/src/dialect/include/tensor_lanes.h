// tensor.h's loads, stores and products, in plain arithmetic. Lane `l` has row `l % M` of A and column
// `l % N` of B. Element `i` of its sums is element `32 i + l` of the matrix, by rows.
#pragma once
#include <offhand/collectives.h>

namespace nvcuda::wmma {
template <class Use, int M, int N, int K, class T, class Layout>
__OFFHAND_INLINE void load_matrix_sync(fragment<Use, M, N, K, T, Layout>& to,
                                       const typename __Stored<T>::type* address, unsigned stride) {
  static_assert(!__offhand::same<Use, accumulator>, "loading an accumulator takes a layout");
  constexpr bool is_a = __offhand::same<Use, matrix_a>, is_dense = is_a == __offhand::same<Layout, row_major>;
  size_t line = __offhand::lane_in_warp() % (is_a ? M : N);
  __offhand::Tile<32>().sync();
  for (size_t k = 0; k < K; ++k) to.x[k] = address[is_dense ? line * stride + k : k * stride + line];
  __offhand::Tile<32>().sync();
}

// Calls `move` with the index of each of a lane's sums, and its place in memory.
template <int M, int N, class F> __OFFHAND_INLINE void __each_sum(size_t stride, layout_t layout, F move) {
  __offhand::Tile<32>().sync();
  for (unsigned i = 0; i < M * N / 32; ++i) {
    unsigned at = 32 * i + __offhand::lane_in_warp(), row = at / N, column = at % N;
    move(i, layout == mem_row_major ? row * stride + column : column * stride + row);
  }
  __offhand::Tile<32>().sync();
}
template <int M, int N, int K, class T>
__OFFHAND_INLINE void load_matrix_sync(fragment<accumulator, M, N, K, T>& to, const T* address, unsigned stride,
                                       layout_t layout) {
  __each_sum<M, N>(stride, layout, [&](unsigned i, size_t place) { to.x[i] = address[place]; });
}
template <int M, int N, int K, class T>
__OFFHAND_INLINE void store_matrix_sync(T* address, const fragment<accumulator, M, N, K, T>& from, unsigned stride,
                                        layout_t layout) {
  __each_sum<M, N>(stride, layout, [&](unsigned i, size_t place) { address[place] = from.x[i]; });
}

template <class D> struct __Summed { typedef D type; };
template <> struct __Summed<__half> { typedef float type; };
template <> struct __Summed<int> { typedef long long type; };

// A tf32 factor's last 13 bits do not count.
template <class Sum, class T, class Stored> __OFFHAND_INLINE Sum __factor(Stored value) {
  if constexpr (__offhand::same<T, precision::tf32>) return __offhand::pun<float>(__offhand::pun<unsigned>(value) & ~0x1fffu);
  else return value;
}

// d = a * b + c. Integer sums saturate if asked.
template <int M, int N, int K, class T, class D, class C, class LayoutA, class LayoutB>
__OFFHAND_INLINE void mma_sync(fragment<accumulator, M, N, K, D>& d, const fragment<matrix_a, M, N, K, T, LayoutA>& a,
                               const fragment<matrix_b, M, N, K, T, LayoutB>& b,
                               const fragment<accumulator, M, N, K, C>& c, bool saturates = false) {
  __check_product<T, D, C>();
  typedef typename __Summed<D>::type Sum;
#pragma unroll
  for (unsigned i = 0; i < M * N / 32; ++i) {
    auto row = __offhand::Tile<32>().shfl(a, (32 * i + __offhand::lane_in_warp()) / N);
    Sum sum = c.x[i];
    for (int k = 0; k < K; ++k) sum += __factor<Sum, T>(row.x[k]) * __factor<Sum, T>(b.x[k]);
    if constexpr (__offhand::same<D, int>)
      if (saturates) sum = sum < INT_MIN ? INT_MIN : sum > INT_MAX ? INT_MAX : sum;
    d.x[i] = sum;
  }
}

// To nearest, with ties away from zero.
__OFFHAND_FN float __float_to_tf32(float value) {
  return value != value ? value : __offhand::pun<float>((__offhand::pun<unsigned>(value) + 0x1000) & ~0x1fffu);
}
}  // namespace nvcuda::wmma
