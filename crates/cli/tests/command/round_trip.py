"""Usage: round_trip.py OFFHAND DEVICE...

Saves arrays with NumPy, copies them through a kernel, and checks what NumPy loads.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SOURCE = """
#include <cuda_fp16.h>
#include <cuda_bf16.h>
template <class T> struct complex { T re, im; };
struct Record { double mass; short id; };
template <class T> __device__ void one(const T* x, T* y, T* z, unsigned long long n) {
    for (unsigned long long i = threadIdx.x; i < n; i += blockDim.x) y[i] = x[i];
}
template <class T> __global__ void copy(const T* x, T* y, T* z, unsigned long long n) {
    one(x, y, z, n);
}
__global__ void raw(const void* x, void* y, void* z, unsigned long long n) {
    one((const char*)x, (char*)y, (char*)z, n);
}
"""

TYPES = {
    "?": "bool",
    "i1": "signed char",
    "i2": "short",
    "i4": "int",
    "i8": "long long",
    "u1": "unsigned char",
    "u2": "unsigned short",
    "u4": "unsigned",
    "u8": "unsigned long long",
    "f2": "__half",
    "f4": "float",
    "f8": "double",
    "c8": "complex<float>",
    "c16": "complex<double>",
}

random = np.random.default_rng(1)


def draw(code: str, shape: tuple[int, ...]) -> Array:
    real, imaginary = (random.uniform(0, 100, shape) for _ in range(2))
    dtype = np.dtype(code)
    return np.asarray({"b": real > 50, "c": real + 1j * imaginary}.get(dtype.kind, real), dtype)


def forms(code: str) -> Iterator[Array]:
    for shape in [(), (0,), (3, 0, 2), (7,), (37, 45), (3, 1, 4, 5, 2)]:
        yield draw(code, shape)
    for shape in [(37, 45), (3, 1, 4, 5, 2)]:
        array = draw(code, shape)
        swapped = array.astype(array.dtype.newbyteorder())
        yield from [np.asfortranarray(array), swapped, np.asfortranarray(swapped)]


def check(
    command: list[str],
    kernel: str,
    array: Array,
    count: int,
    version: tuple[int, int] | None = None,
) -> Array:
    """Checks the inout: argument, and gives the out: one."""
    x, y, z = (Path(command[2]).with_name(f"{name} .npy") for name in "xyz")
    with x.open("wb") as file:
        np.lib.format.write_array(file, array, version)
    shape = "x".join(map(str, array.shape)) or "scalar"
    out = f"out:{y}:{array.nbytes}:uint8" if kernel == "raw" else f"out:{y}:{shape}"
    arguments = [
        kernel,
        "--grid",
        "1",
        "--block",
        "32",
        f"in:{x}",
        out,
        f"inout:{x}:{z}",
        str(count),
    ]
    subprocess.run(command + arguments, check=True, stdout=subprocess.DEVNULL)
    same(np.load(z), array)
    result: Array = np.load(y)
    return result


def same(result: Array, array: Array) -> None:
    assert result.dtype == array.dtype.newbyteorder("="), (result.dtype, array.dtype)
    assert result.shape == array.shape and result.flags.c_contiguous, (result.shape, array.shape)
    assert np.array_equal(result, array), (result, array)


def main(offhand: str, *devices: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "copy.cu")
        source.write_text(SOURCE)
        for device in devices:
            command = [offhand, "run", str(source), "--device", device]
            # Only the host takes every type, since each costs a compile.
            for code in TYPES if device == "host" else ["f2", "c8"]:
                for array in forms(code):
                    same(check(command, f"copy<{TYPES[code]}>", array, array.size), array)
            for version in [(1, 0), (2, 0), (3, 0)]:
                array = draw("f2", (4, 5))
                same(check(command, "copy<__half>", array, array.size, version), array)
            for array in [*forms("longdouble"), *forms("clongdouble")]:
                copied = check(command, "raw", array, array.nbytes)
                assert np.array_equal(copied.view(array.dtype.type), array.ravel())
            fields = np.dtype([("mass", "f8"), ("id", "i2")], align=True)
            records = np.asfortranarray(draw("f8", (3, 4)).astype(fields))
            same(check(command, "copy<Record>", records, records.size).view(fields), records)
            nested = np.dtype("f4")
            for _ in range(14):
                nested = np.dtype([("a", nested)])
            odd = np.dtype([(("a title", "température"), "f4", (2, 3)), ("it's\t\\", "i2")])
            for array in [np.ones(2, nested), np.ones(2, odd)]:
                check(command, "raw", array, array.nbytes)


if __name__ == "__main__":
    main(*sys.argv[1:])
