"""Tests a CUDA kernel and a Triton kernel, checked on the CPU and then on each GPU.

pip install ./crates/python numpy pytest triton
pytest crates/python/examples
"""

from pathlib import Path

import numpy as np
import pytest

import offhand

ROWS = 5
pytestmark = pytest.mark.parametrize("columns", [1, 100, 256])


def problem(columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An input, an output to fill, and what that should hold."""
    x = np.random.default_rng(columns).normal(0, 10, (ROWS, columns)).astype(np.float32)
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return x, np.zeros_like(x), powers / powers.sum(axis=1, keepdims=True)


def test_cuda(offhand_device: offhand.Device, columns: int) -> None:
    softmax = offhand_device.compile(Path(__file__).with_name("softmax.cu")).kernel("softmax")
    x, y, expected = problem(columns)
    softmax[ROWS, 64, 64 * 4](x, y, columns)
    np.testing.assert_allclose(y, expected, rtol=1e-4)


def test_triton(offhand_device: offhand.Device, columns: int) -> None:
    pytest.importorskip("triton")
    from softmax_triton import compile_for

    compiled = compile_for(offhand_device)
    image = compiled.asm["hsaco" if offhand_device.backend == "rocm" else "ptx"]
    softmax = offhand_device.load(image).kernel(compiled.name)
    x, y, expected = problem(columns)
    block = compiled.metadata.num_warps * offhand_device.warp_size
    # Triton adds pointers to scratch memory, which this kernel does not use.
    scratch = [None] * (len(softmax.parameters) - 3)
    softmax[ROWS, block, compiled.metadata.shared](x, y, np.int32(columns), *scratch)
    np.testing.assert_allclose(y, expected, rtol=1e-4)
