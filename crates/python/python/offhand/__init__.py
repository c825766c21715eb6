"""Run and test CUDA, HIP and Triton kernels on NVIDIA, AMD or the CPU.

device = offhand.default_device()
saxpy = device.compile("saxpy.cu").kernel("saxpy")
saxpy[4, 256](2.0, x, y, len(x))
"""

from offhand._offhand import (
    Buffer,
    Device,
    Error,
    Kernel,
    Launch,
    Module,
    PointerInfo,
    Report,
    Stream,
    backends,
    default_device,
    device,
    devices,
    pointer_info,
)

__all__ = [
    "Buffer",
    "Device",
    "Error",
    "Kernel",
    "Launch",
    "Module",
    "PointerInfo",
    "Report",
    "Stream",
    "backends",
    "default_device",
    "device",
    "devices",
    "pointer_info",
]
