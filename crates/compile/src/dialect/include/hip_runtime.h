// On AMD, a file that includes hip_runtime.h gets HIP's warp: the whole wavefront.
#pragma once
#ifdef __OFFHAND_AMD__
// As under hipcc, so that the file takes none of its paths for NVIDIA.
#ifndef __OFFHAND_CHOSEN_ARCH
#undef __CUDA_ARCH__
#endif
namespace __wave {
template <class T> constexpr bool is_hip<T, void> = true;
}
#define warpSize __hip_warpSize
#define __shfl __hip_shfl
#define __shfl_up __hip_shfl_up
#define __shfl_down __hip_shfl_down
#define __shfl_xor __hip_shfl_xor
#define __ballot __hip_ballot
#define __activemask __hip_activemask
#define __any __hip_any
#define __all __hip_all
#elif !defined(__HIP_DEVICE_COMPILE__)
#define __HIP_DEVICE_COMPILE__ 1
#endif
