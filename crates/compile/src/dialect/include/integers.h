// The types and macros of stdint.h, as on 64-bit Linux.
#pragma once

#define __OFFHAND_INTEGER_TYPES(_S, _T) \
  typedef signed _T int##_S##_t; \
  typedef unsigned _T uint##_S##_t; \
  namespace std { \
  using ::int##_S##_t; \
  using ::uint##_S##_t; \
  }
#define __OFFHAND_INTEGER_WIDTH(_N, _T, _Fast) \
  __OFFHAND_INTEGER_TYPES(_N, _T) \
  __OFFHAND_INTEGER_TYPES(_least##_N, _T) \
  __OFFHAND_INTEGER_TYPES(_fast##_N, _Fast)
__OFFHAND_INTEGER_WIDTH(8, char, char)
#ifdef __OFFHAND_TOOLKIT__
// NVIDIA's headers define them again, like this.
__OFFHAND_INTEGER_WIDTH(16, short, short)
__OFFHAND_INTEGER_WIDTH(32, int, int)
__OFFHAND_INTEGER_WIDTH(64, long long, long long)
__OFFHAND_INTEGER_TYPES(ptr, long long)
__OFFHAND_INTEGER_TYPES(max, long long)
#else
__OFFHAND_INTEGER_WIDTH(16, short, long)
__OFFHAND_INTEGER_WIDTH(32, int, long)
__OFFHAND_INTEGER_WIDTH(64, long, long)
__OFFHAND_INTEGER_TYPES(ptr, long)
__OFFHAND_INTEGER_TYPES(max, long)
#endif
typedef long ssize_t;

#define INT8_MIN (-INT8_MAX - 1)
#define INT8_MAX 127
#define UINT8_MAX 255
#define INT8_C(x) x
#define UINT8_C(x) x
#define INT16_MIN (-INT16_MAX - 1)
#define INT16_MAX 32767
#define UINT16_MAX 65535
#define INT16_C(x) x
#define UINT16_C(x) x
#define INT32_MIN (-INT32_MAX - 1)
#define INT32_MAX 2147483647
#define UINT32_MAX 4294967295U
#define INT32_C(x) x
#define UINT32_C(x) x##U
#define INT64_MIN (-INT64_MAX - 1)
#define INT64_MAX 9223372036854775807L
#define UINT64_MAX 18446744073709551615UL
#define INT64_C(x) x##L
#define UINT64_C(x) x##UL
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define PTRDIFF_MAX INT64_MAX
#define SIZE_MAX UINT64_MAX

#define PRId32 "d"
#define PRId64 "ld"
#define PRIu32 "u"
#define PRIu64 "lu"
#define PRIx32 "x"
#define PRIx64 "lx"
