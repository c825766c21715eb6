// The vector types, with CUDA's sizes and alignments.
#pragma once
#ifndef __OFFHAND_NVIDIA__

#define __OFFHAND_VECTORS(name, T) \
  struct name##1 { T x; }; \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  __OFFHAND_FN constexpr name##1 make_##name##1(T x) { return {x}; } \
  __OFFHAND_FN constexpr name##2 make_##name##2(T x, T y) { return {x, y}; } \
  __OFFHAND_FN constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  __OFFHAND_FN constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define __OFFHAND_VECTORS_WITH_3(name, T) \
  struct name##3 { T x, y, z; }; \
  __OFFHAND_VECTORS(name, T)

__OFFHAND_VECTORS_WITH_3(char, signed char)
__OFFHAND_VECTORS_WITH_3(uchar, unsigned char)
__OFFHAND_VECTORS_WITH_3(short, short)
__OFFHAND_VECTORS_WITH_3(ushort, unsigned short)
__OFFHAND_VECTORS_WITH_3(int, int)
// uint3 comes with the index variables.
__OFFHAND_VECTORS(uint, unsigned)
__OFFHAND_VECTORS_WITH_3(long, long)
__OFFHAND_VECTORS_WITH_3(ulong, unsigned long)
__OFFHAND_VECTORS_WITH_3(longlong, long long)
__OFFHAND_VECTORS_WITH_3(ulonglong, unsigned long long)
__OFFHAND_VECTORS_WITH_3(float, float)
__OFFHAND_VECTORS_WITH_3(double, double)
#endif
