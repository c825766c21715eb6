"""DLPack between Offhand's C library and NumPy, PyTorch and CuPy, on the default device.

Usage: dlpack_test.py LIBRARY [unittest's options]. It needs NumPy 2.1 or later.
"""

from __future__ import annotations

import ctypes as c
import importlib
import sys
import threading
import unittest
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

HOST, NO_STREAM, PITCHED, READ_ONLY = -1, -2, 0x100, 1
DEVICE, PINNED, COHERENT, MANAGED, EXPORTABLE = range(5)
CPU, CUDA, ROCM = 1, 2, 10
VERSIONED, LEGACY = b"dltensor_versioned", b"dltensor"
USED = {name: b"used_" + name for name in (VERSIONED, LEGACY)}
DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()

# Slow enough that a consumer which did not wait would see the old values.
KERNEL = b"""
__global__ void twice(float* x, unsigned long long n) {
    unsigned long long i = blockIdx.x * 1ull * blockDim.x + threadIdx.x;
    for (volatile int spin = 0; spin < 2000; spin = spin + 1) {}
    if (i < n) x[i] *= 2;
}"""

library: c.CDLL
new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)
capsule_name = c.PYFUNCTYPE(c.c_char_p, c.py_object)(("PyCapsule_GetName", c.pythonapi))
capsule_pointer = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(
    ("PyCapsule_GetPointer", c.pythonapi)
)
rename_capsule = c.PYFUNCTYPE(c.c_int, c.py_object, c.c_char_p)(("PyCapsule_SetName", c.pythonapi))


class View(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("buffer", c.c_void_p),
        ("type", c.c_uint32),
        ("flags", c.c_uint32),
        ("rank", c.c_size_t),
        ("shape", c.c_size_t * 8),
        ("pitches", c.c_size_t * 8),
    ]


class Argument(c.Structure):
    _fields_ = [
        ("kind", c.c_int),
        ("type", c.c_uint32),
        ("value", c.c_void_p),
        ("view", c.c_void_p),
    ]


def call(name: str, *arguments: object) -> None:
    if getattr(library, "offhand_" + name)(*arguments):
        raise BufferError(library.offhand_last_error().decode())


def get(name: str, result: Any, *arguments: object) -> Any:
    """Calls a function whose last argument is its result."""
    call(name, *arguments, c.byref(result))
    return result


def type_of(dtype: Any) -> int:
    dtype = np.dtype(dtype)
    return int(
        {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}[dtype.kind] | dtype.itemsize * 8 << 8 | 1 << 16
    )


class Array:
    """A view and its stream, as a DLPack producer."""

    def __init__(self, stream: c.c_void_p, view: View) -> None:
        self.stream, self.view = stream, view

    @classmethod
    def of(cls, stream: c.c_void_p, memory: int, values: Any) -> Array:
        values = np.array(values, order="C")
        shape = (c.c_size_t * values.ndim)(*values.shape)
        view = get(
            "allocate",
            View(),
            stream,
            memory,
            type_of(values.dtype),
            c.c_size_t(values.ndim),
            shape,
        )
        call(
            "upload",
            stream,
            c.c_void_p(values.ctypes.data),
            c.c_size_t(values.nbytes),
            c.byref(view),
        )
        return cls(stream, view)

    @classmethod
    def take(cls, stream: c.c_void_p, producer: Any, legacy: bool = False) -> Array:
        options: dict[str, Any] = {} if legacy else {"max_version": (1, 3)}
        if producer.__dlpack_device__()[0] in (CUDA, ROCM):
            options["stream"] = get("dlpack_stream", c.c_int64(), stream).value
        try:
            capsule = producer.__dlpack__(**options)
        except TypeError:
            del options["max_version"]
            capsule = producer.__dlpack__(**options)
        name = capsule_name(capsule)
        function = "dlpack_import_legacy" if name == LEGACY else "dlpack_import"
        view = get(function, View(), stream, c.c_void_p(capsule_pointer(capsule, name)))
        rename_capsule(capsule, USED[name])
        return cls(stream, view)

    def __dlpack_device__(self) -> tuple[int, ...]:
        return tuple(get("dlpack_device", (c.c_int32 * 2)(), c.byref(self.view)))

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The capsule has no destructor, so one that no consumer takes is leaked."""
        if copy:
            raise BufferError("an export never copies")
        function, name = (
            ("dlpack_export", VERSIONED) if max_version else ("dlpack_export_legacy", LEGACY)
        )
        theirs = c.c_int64(NO_STREAM if stream is None else stream)
        device_type = int(dl_device[0]) if dl_device else 0
        tensor = get(function, c.c_void_p(), self.stream, c.byref(self.view), theirs, device_type)
        return new_capsule(tensor, name, None)

    def slice(self, axis: int, start: int, end: int) -> Array:
        bounds = map(c.c_size_t, (axis, start, end))
        return Array(self.stream, get("view_slice", View(), c.byref(self.view), *bounds))

    def fill(self, value: Any) -> None:
        call("fill", self.stream, c.byref(self.view), value.tobytes())

    def download(self, dtype: Any) -> Any:
        assert self.view.type == type_of(dtype)
        values = np.empty(self.view.shape[: self.view.rank], dtype)
        call(
            "download",
            self.stream,
            c.byref(self.view),
            c.c_void_p(values.ctypes.data),
            c.c_size_t(values.nbytes),
        )
        return values

    def double(self) -> None:
        device = get("stream_device", c.c_int(), self.stream)
        module = get("compile", c.c_void_p(), device, KERNEL, None, c.c_size_t(0))
        kernel = get("module_kernel", c.c_void_p(), module, b"twice")
        count = c.c_uint64(self.view.shape[0])
        pointer = Argument(2, 0, None, c.addressof(self.view))
        arguments = (Argument * 2)(pointer, Argument(1, type_of("u8"), c.addressof(count)))
        call("launch_over", self.stream, kernel, count, arguments, c.c_size_t(2))
        call("kernel_destroy", kernel)
        call("module_destroy", module)

    def free(self) -> None:
        call("free_and_wait", c.c_void_p(self.view.buffer))


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __dlpack_device__(self) -> tuple[int, ...]:
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream: int | None = None) -> Any:
        return self.array.__dlpack__(stream=stream)


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.device = library.offhand_default_device()
        self.stream = get("stream_create", c.c_void_p(), self.device)
        self.addCleanup(call, "stream_destroy", self.stream)

    def make(self, memory: int, values: Any) -> Array:
        array = Array.of(self.stream, memory, values)
        self.addCleanup(array.free)
        return array

    def take(self, producer: Any, legacy: bool = False) -> Array:
        array = Array.take(self.stream, producer, legacy)
        self.addCleanup(array.free)
        return array

    def same(self, found: Any, wanted: Any) -> None:
        np.testing.assert_array_equal(found, wanted, strict=True)

    @contextmanager
    def stream_shut(self) -> Iterator[None]:
        gate = threading.Event()
        task = c.CFUNCTYPE(None, c.c_void_p)(lambda _: gate.wait())
        call("host_task", self.stream, task, None)
        try:
            yield
        finally:
            gate.set()
            call("stream_synchronize", self.stream)


class ToNumpy(Case):
    def test_every_type_and_kind_is_shared_with_no_copy(self) -> None:
        kinds: Sequence[int] = range(5) if self.device == HOST else (PINNED, COHERENT, MANAGED)
        for dtype in DTYPES:
            for memory in kinds:
                with self.subTest(dtype=dtype, memory=memory):
                    values = np.arange(6).reshape(2, 3).astype(dtype)
                    ours = self.make(memory, values)
                    theirs = np.from_dlpack(ours, device="cpu")
                    self.same(theirs, values)
                    self.assertEqual(theirs.ctypes.data, ours.view.data)
                    theirs[0, 0] = 1
                    self.same(ours.download(dtype), theirs)

    def test_pitched_slices_scalars_and_empty_arrays_keep_their_shape(self) -> None:
        cube = np.arange(60, dtype="i2").reshape(3, 4, 5)
        theirs = np.from_dlpack(self.make(PINNED | PITCHED, cube).slice(2, 1, 4).slice(0, 1, 3))
        self.same(theirs, cube[1:3, :, 1:4])
        self.assertGreater(theirs.strides[1], 10)
        for values in (np.array(2.5), np.zeros((0, 5), "f4")):
            self.same(np.from_dlpack(self.make(PINNED, values)), values)

    def test_read_only_and_legacy(self) -> None:
        ours = self.make(PINNED, [1, 2])
        self.same(np.from_dlpack(Legacy(ours)), np.array([1, 2]))
        ours.view.flags = READ_ONLY
        self.assertFalse(np.from_dlpack(ours).flags.writeable)
        with self.assertRaisesRegex(BufferError, "read-only"):
            np.from_dlpack(Legacy(ours))

    def test_array_follows_the_kernel_and_outlives_the_buffer(self) -> None:
        ours = Array.of(self.stream, PINNED, np.ones(4096, "f4"))
        ours.double()
        theirs = np.from_dlpack(ours)
        self.same(theirs, np.full(4096, 2, "f4"))
        ours.free()
        self.make(PINNED, np.zeros(4096, "f4"))
        call("stream_synchronize", self.stream)
        self.same(theirs, np.full(4096, 2, "f4"))

    def test_gpu_memory_is_not_called_the_cpus(self) -> None:
        if self.device == HOST:
            self.skipTest("the default device is not a GPU")
        with self.assertRaisesRegex(BufferError, "cannot be kDLCPU without a copy"):
            np.from_dlpack(self.make(DEVICE, [1]), device="cpu")


class FromNumpy(Case):
    def test_every_type_and_layout_reaches_the_device(self) -> None:
        for dtype in DTYPES:
            cube = np.arange(60).reshape(3, 4, 5).astype(dtype)
            layouts = [
                cube,
                cube.T,
                cube[1:, ::2, 3],
                cube[2:3, :, None][::-1],
                cube[1, 1, 1, ...],
                cube[:0],
            ]
            for index, values in enumerate(layouts):
                with self.subTest(dtype=dtype, layout=index):
                    theirs, copy = (
                        self.take(values, legacy=index % 2 == 1),
                        self.make(DEVICE, np.zeros_like(values)),
                    )
                    call("copy", self.stream, c.byref(theirs.view), c.byref(copy.view))
                    self.same(copy.download(dtype), values)

    def test_writes_land_in_the_array(self) -> None:
        grid = np.zeros((3, 3), "f8")
        column = self.take(grid[:, 1])
        column.fill(np.float64(7))
        call("host_read", c.byref(column.view))
        self.same(grid, np.array([[0, 7.0, 0]] * 3))

    def test_host_kernel_works_in_place_and_gpu_kernel_is_refused(self) -> None:
        values = np.ones(100, "f4")
        ours = self.take(values)
        if self.device == HOST:
            ours.double()
            self.same(np.from_dlpack(ours), np.full(100, 2, "f4"))
            self.assertEqual(values[99], 2)
        else:
            self.assertRaisesRegex(BufferError, "cannot access", ours.double)

    def test_broadcast_array_is_read_and_never_written(self) -> None:
        values = np.broadcast_to(np.arange(3), (2, 3))
        theirs = self.take(values)
        self.same(theirs.download("i8"), values)
        self.assertRaisesRegex(BufferError, "read-only", theirs.fill, np.int64(1))

    def test_refused_layout_is_named_and_not_leaked(self) -> None:
        for shape, step, words in [
            ((4,), -1, "stride -1 along axis 0"),
            ((1,) * 9, 1, "9 dimensions"),
        ]:
            values = np.zeros(shape)[::step]
            alive = weakref.ref(values)
            self.assertRaisesRegex(BufferError, words, Array.take, self.stream, values)
            del values
            self.assertIsNone(alive())

    def test_deleter_runs_after_the_queued_work(self) -> None:
        values, deleted = np.arange(1000), threading.Event()
        weakref.finalize(values, deleted.set)
        copy = self.make(PINNED, np.zeros_like(values))
        theirs = Array.take(self.stream, values)
        del values
        with self.stream_shut():
            call("copy", self.stream, c.byref(theirs.view), c.byref(copy.view))
            call("free", c.c_void_p(theirs.view.buffer))
            self.assertFalse(deleted.is_set())
        self.assertTrue(deleted.wait(60))
        self.same(copy.download("i8"), np.arange(1000))


class Frameworks(Case):
    """Each side works on a stream of its own, and neither waits for the other."""

    def framework(self, name: str) -> Any:
        try:
            return importlib.import_module(name)
        except ImportError:
            self.skipTest(f"{name} is not installed")

    def ordinal(self) -> int:
        return self.make(DEVICE, [0]).__dlpack_device__()[1]

    def both_ways(self, framework: Any, theirs: Any) -> None:
        theirs += 1
        ours = self.take(theirs)
        ours.double()
        self.assertEqual(float(framework.from_dlpack(ours).sum()), 4 * 4096)
        self.assertEqual(float(theirs[-1]), 4)

        grid = np.arange(15, dtype="f4").reshape(3, 5)
        self.assertEqual(
            framework.from_dlpack(self.make(DEVICE | PITCHED, grid)).tolist(), grid.tolist()
        )
        self.same(self.take(theirs[:6].reshape(2, 3).T).download("f4"), np.full((3, 2), 4, "f4"))

    def test_pytorch(self) -> None:
        torch = self.framework("torch")
        if self.device == HOST:
            self.both_ways(torch, torch.ones(4096))
            self.skipTest("passed on the CPU, but the default device is not a GPU")
        if not torch.cuda.is_available():
            self.skipTest("PyTorch finds no GPU")
        with torch.cuda.device(self.ordinal()), torch.cuda.stream(torch.cuda.Stream()):
            self.both_ways(torch, torch.ones(4096, device="cuda"))

    def test_cupy(self) -> None:
        cupy = self.framework("cupy")
        if self.device == HOST or not cupy.cuda.is_available():
            self.skipTest("the default device is not a GPU that CuPy finds")
        with cupy.cuda.Device(self.ordinal()), cupy.cuda.Stream(non_blocking=True):
            self.both_ways(cupy, cupy.ones(4096, "f4"))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    library = c.CDLL(sys.argv.pop(1))
    library.offhand_last_error.restype = c.c_char_p
    unittest.main(verbosity=2)
