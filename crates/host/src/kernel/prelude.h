// What NVRTC has built in, and both forms spell alike. Each form's own prelude comes next.
#define __OFFHAND_HOST__ 1
#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 4
#define __CUDACC_VER_BUILD__ 0

#define __host__
#define __managed__ __device__
#define __grid_constant__
#define __device_builtin__
#define __noinline__
#define __maxnreg__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
// Other threads write through the same pointers during a barrier, which C's restrict forbids.
#define __restrict__
#define __restrict

constexpr int warpSize = 32;

namespace __offhand {
typedef unsigned long long u64;

// CUDA overloads its warp calls on int and wider, so narrower integers are promoted.
template <class T> struct Lane { typedef T type; };
template <> struct Lane<bool> { typedef int type; };
template <> struct Lane<char> { typedef int type; };
template <> struct Lane<signed char> { typedef int type; };
template <> struct Lane<unsigned char> { typedef int type; };
template <> struct Lane<short> { typedef int type; };
template <> struct Lane<unsigned short> { typedef int type; };
}  // namespace __offhand
