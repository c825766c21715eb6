"""A Triton kernel, compiled with no GPU."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel

import offhand


@triton.jit
def softmax(x, y, columns, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    places, is_inside = tl.program_id(0) * columns + lanes, lanes < columns
    row = tl.load(x + places, mask=is_inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(y + places, powers / tl.sum(powers), mask=is_inside)


def compile_for(device: offhand.Device) -> CompiledKernel:
    """PTX for sm_80 suits the CPU and every later NVIDIA GPU."""
    if device.backend == "rocm":
        target = GPUTarget("hip", device.architecture.split(":")[0], device.warp_size)
    else:
        target = GPUTarget("cuda", 80, 32)
    signature = {"x": "*fp32", "y": "*fp32", "columns": "i32", "BLOCK": "constexpr"}
    return triton.compile(ASTSource(softmax, signature, {"BLOCK": 256}), target=target)
