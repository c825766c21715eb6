// Enough of mma.h for the first error in a kernel that uses tensor cores to say so.
#pragma once

namespace nvcuda::wmma {
struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;

template <class Use, int M, int N, int K, class T, class Layout = void> struct fragment {
  static_assert(M < 0, "tensor cores are not supported");
};
}  // namespace nvcuda::wmma

namespace rocwmma = nvcuda::wmma;
