"""What a launch takes, and what it refuses."""

import ctypes
import struct
import sys

import numpy as np
import pytest

import offhand


def ramp(n: int = 8) -> np.ndarray:
    return np.arange(n, dtype=np.float32)


def read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("n", [0, 1, 1000, 300_001])
def test_host_arrays_are_done_when_the_call_returns(saxpy, n):
    x, y = read_only(ramp(n)), np.ones(n, np.float32)
    references = sys.getrefcount(x), sys.getrefcount(y)
    for _ in range(3):
        saxpy[n // 256 + 1, 256](2, x, y, n)
    assert (sys.getrefcount(x), sys.getrefcount(y)) == references
    np.testing.assert_array_equal(y, 6 * x + 1)


def test_only_the_slice_is_written(saxpy):
    y = np.zeros((3, 4), np.float32)
    saxpy[1, 32](1.0, ramp()[1:5], y[1], 4)
    np.testing.assert_array_equal(y, [[0] * 4, [1, 2, 3, 4], [0] * 4])


def test_arrays_that_overlap_do_so_on_the_device(module):
    both = np.zeros(4, np.int32)
    module.kernel("write_then_read")[1, 1](both[:2], both[1:])
    assert both.tolist() == [0, 7, 8, 0]


def test_numbers_take_the_parameters_type(module):
    integers, floats = np.zeros(4, np.int64), np.zeros(3)
    numbers = module.kernel("numbers")[1, 1]
    numbers(-128, 2**64 - 1, True, 1, 3, 10**40, -float("inf"), integers, floats)
    assert (integers.tolist(), floats.tolist()) == ([-128, -1, 1, 1], [3, 1e40, -np.inf])
    scalars = np.int64(5), np.array(6), np.False_, np.uint8(0), np.float16(0.5), 0.1, np.float32(2)
    numbers(*scalars, integers, floats)
    assert (integers.tolist(), floats.tolist()) == ([5, 6, 0, 0], [0.5, 0.1, 2])


def test_every_character_type_takes_an_integer(device):
    source = """__global__ void k(wchar_t a, char8_t b, char16_t c, char32_t d, wchar_t* out) {
        out[0] = a; out[1] = b; out[2] = c; out[3] = d; }"""
    given, out = [0x20AC, 200, 0xFFFF, 0x1F600], np.zeros(4, np.int32)
    device.compile(source, std="c++20").kernel("k")[1, 1](*given, out)
    assert out.tolist() == given


@pytest.mark.parametrize(
    ("index", "value", "fault"),
    [
        (0, 128, "signed char, but it cannot be 128: give a whole number from -128 to 127"),
        (0, 1.0, "whole number"),
        (1, -1, "from 0 to 18446744073709551615"),
        (1, 2**200, "whole number"),
        (2, 2, "from 0 to 1"),
        (4, 1e39, "too large"),
        (4, np.complex64(1j), "not a real number"),
        (5, 10**400, "not a real number that it can hold"),
        (5, "1", "type str"),
        (5, None, "None"),
        (5, np.zeros(1), "type ndarray"),
        (6, 70000, "too large"),
    ],
    ids=lambda it: str(it)[:20],
)
def test_a_number_that_does_not_fit_is_refused(module, index, value, fault):
    arguments = [0] * 7 + [np.zeros(4, np.int64), np.zeros(3)]
    arguments[index] = value
    with pytest.raises(offhand.Error, match=f"argument {index} of numbers .*{fault}") as caught:
        module.kernel("numbers")[1, 1](*arguments)
    assert caught.value.kind == "ArgumentMismatch"


@pytest.mark.parametrize(
    ("y", "fault"),
    [
        (np.zeros(8), "float64"),
        (np.zeros(8, np.int32), "int32"),
        (read_only(ramp()), "read-only"),
        (ramp(16)[::2], "not contiguous"),
        (ramp().reshape(2, 4).T, "not contiguous"),
        (np.broadcast_to(np.float32(0), 8), "not contiguous"),
        (ramp()[::-1], "negative"),
        (ramp().astype(">f4"), "byte order"),
        (np.zeros(33, np.uint8)[1:].view(np.float32), "multiples of 4"),
        ([0.0] * 8, "type list is not a DLPack array"),
        (1234, "type int is not a DLPack array"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_wrong_array_is_named_and_the_next_launch_works(saxpy, y, fault):
    with pytest.raises(offhand.Error, match=rf"argument 2 of saxpy is float\*, but .*{fault}"):
        saxpy[1, 8](1, ramp(), y, 8)
    y = ramp()
    saxpy[1, 8](1, y, y, 8)
    np.testing.assert_array_equal(y, 2 * ramp())


@pytest.mark.parametrize(
    "point",
    [
        struct.pack("3f", 1, 2, 3),
        (ctypes.c_float * 3)(1, 2, 3),
        np.array([(1, 2, 3)], "f4,f4,f4")[0],
    ],
    ids=["bytes", "ctypes", "record"],
)
def test_vectors_structs_and_null_are_passed(module, point):
    z, points, flags = np.zeros(2, np.complex64), np.zeros((2, 3), np.float32), np.zeros(2, bool)
    wide = module.kernel("wide")[1, 1]
    for pair in (1.5, -2), 1.5 - 2j:
        z[:] = 0
        wide(pair, point, z, points, flags, None)
        assert (z[1], points[1].tolist(), flags[1]) == (1.5 - 2j, [1, 2, 3], True)
    with pytest.raises(offhand.Error, match="argument 0 .* 2 numbers"):
        wide((1, 2, 3), point, z, points, flags, None)
    with pytest.raises(offhand.Error, match="argument 1 .* given 4 bytes"):
        wide((1, 2), b"1234", z, points, flags, None)
    with pytest.raises(offhand.Error, match="argument 3 .*float32 in the shape"):
        wide((1, 2), point, z, points.reshape(3, 2), flags, None)


def test_grid_block_and_shared_bytes(module):
    out = np.zeros(8, np.int32)
    module.kernel("places")[(1, 1, 2), [2, np.int64(2)], 16](out)
    assert out.tolist() == [3, 2, 1, 0, 103, 102, 101, 100]


@pytest.mark.parametrize(
    ("key", "fault"),
    [
        (1, "write kernel"),
        ((1, 1, -1), "write kernel"),
        ((1, 1, 0, 0), "write kernel"),
        ((1.5, 1), "the grid is 1.5"),
        ((1, -1), "the block is -1"),
        ((1, (1, 1, 1, 1)), "1, 2 or 3 dimensions"),
        ((1, 5000), "5000"),
        ((2**40, 1), str(2**40)),
    ],
)
def test_a_wrong_launch_is_explained(saxpy, key, fault):
    with pytest.raises(offhand.Error, match=fault):
        saxpy[key](1, ramp(), ramp(), 8)


def test_the_count_of_arguments_is_checked(saxpy):
    assert saxpy.parameters == ["float", "const float*", "float*", "int"]
    with pytest.raises(offhand.Error, match="takes 4 arguments, and was given 1"):
        saxpy[1, 1](1)


def test_a_producer_from_before_dlpack_1(saxpy):
    class Old:
        def __init__(self, array):
            self.array, self.__dlpack_device__ = array, array.__dlpack_device__

        def __dlpack__(self, stream=None):
            return self.array.__dlpack__()

    y = ramp()
    saxpy[1, 8](1, Old(ramp()), Old(y), 8)
    np.testing.assert_array_equal(y, 2 * ramp())
