// mma.h: a warp's matrix products.
#pragma once
#include <offhand/bfloat16.h>
#include <offhand/half.h>

namespace nvcuda::wmma {
struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };
namespace precision {
struct tf32;
}

// Each shape and type of factor, with its name in PTX, and how many registers hold A and B.
#define __OFFHAND_K16(X, T, type, square, tall_a, tall_b) \
  X(16, 16, 16, T, type, square, square) X(32, 8, 16, T, type, tall_a, tall_b) X(8, 32, 16, T, type, tall_b, tall_a)
#define __OFFHAND_HALVES(X) __OFFHAND_K16(X, __half, f16, 8, 8, 8)
#define __OFFHAND_BYTES(X) __OFFHAND_K16(X, signed char, s8, 2, 4, 1) __OFFHAND_K16(X, unsigned char, u8, 2, 4, 1)
#define __OFFHAND_REALS_IN(X) __OFFHAND_K16(X, __nv_bfloat16, bf16, 4, 8, 2) X(16, 16, 8, precision::tf32, tf32, 4, 4)
#define __OFFHAND_FACTORS(X) __OFFHAND_HALVES(X) __OFFHAND_BYTES(X) __OFFHAND_REALS_IN(X) X(8, 8, 4, double, f64, 1, 1)
// The same for sums.
#define __OFFHAND_SUMS(X) \
  __OFFHAND_K16(X, __half, f16, 4, 4, 4) __OFFHAND_K16(X, float, f32, 8, 8, 8) __OFFHAND_K16(X, int, s32, 8, 8, 8) \
  X(16, 16, 8, float, f32, 8, 8) X(8, 8, 4, double, f64, 2, 2)
#define __OFFHAND_IS(m, n, k, Type) (M == m && N == n && K == k && __offhand::same<T, Type>)

template <class Use, int M, int N, int K, class T> __OFFHAND_INLINE constexpr int __registers() {
#define __OFFHAND_COUNT_OF(m, n, k, Type, type, a, b) \
  if (__OFFHAND_IS(m, n, k, Type)) return __offhand::same<Use, matrix_b> ? b : a;
  if (__offhand::same<Use, accumulator>) {
    __OFFHAND_SUMS(__OFFHAND_COUNT_OF)
  } else {
    __OFFHAND_FACTORS(__OFFHAND_COUNT_OF)
  }
  return 0;
}

template <class T> struct __Stored { typedef T type; };
template <> struct __Stored<precision::tf32> { typedef float type; };

template <class Use, int M, int N, int K, class T, class Layout = void> struct fragment {
  typedef T element_type;
  typedef typename __Stored<T>::type storage_element_type;
  typedef typename __offhand::Unsigned<sizeof(storage_element_type) == 8 ? 8 : 4>::type __Word;
#ifdef __OFFHAND_HAS_PTX__
  static constexpr int num_elements = __registers<Use, M, N, K, T>() * sizeof(__Word) / sizeof(storage_element_type);
#else
  static constexpr int num_elements = !__registers<Use, M, N, K, T>() ? 0 : __offhand::same<Use, accumulator> ? M * N / 32 : K;
#endif
  static constexpr int num_storage_elements = num_elements;
  static_assert(num_elements > 0, "tensor cores have no fragment of this shape and type");
  alignas(__Word) storage_element_type x[num_elements];
};

template <class F> __OFFHAND_INLINE void fill_fragment(F& to, const typename F::storage_element_type& value) {
  for (auto& element : to.x) element = value;
}

template <class T, class D, class C> __OFFHAND_INLINE void __check_product() {
  using __offhand::same;
  static_assert(same<T, __half> ? !same<D, int> && !same<C, int>
                                : same<D, C> && !same<D, __half> && same<D, int> == __offhand::integer<T>,
                "tensor cores do not sum these factors in this type");
}
}  // namespace nvcuda::wmma

#ifdef __OFFHAND_HAS_PTX__
#include <offhand/tensor_ptx.h>
#else
#include <offhand/tensor_lanes.h>
#endif

// On AMD, rocWMMA's fragments span a wavefront.
#ifdef __OFFHAND_AMD__
#define rocwmma without_its_headers_this_library_is_not_supported_rocwmma
#else
namespace rocwmma = nvcuda::wmma;
#endif
