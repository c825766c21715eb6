// The runtime's descriptions of pitched memory, which kernels take as parameters.
#pragma once

#define __OFFHAND_PITCHED(api) \
  struct api##PitchedPtr { void* ptr; size_t pitch, xsize, ysize; }; \
  struct api##Extent { size_t width, height, depth; }; \
  struct api##Pos { size_t x, y, z; };
__OFFHAND_PITCHED(hip)
// NVRTC has these.
#ifndef __OFFHAND_NVIDIA__
__OFFHAND_PITCHED(cuda)
#endif
