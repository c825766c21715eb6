"""Device memory, streams, and other libraries' arrays."""

import gc
import weakref

import numpy as np
import pytest

import offhand


class Foreign:
    """Hides a buffer, so that it is taken as another library's array is."""

    def __init__(self, buffer):
        self.buffer, self.streams = buffer, []
        self.__dlpack_device__ = buffer.__dlpack_device__

    def __dlpack__(self, **keywords):
        self.streams.append(keywords.get("stream"))
        return self.buffer.__dlpack__(**keywords)


@pytest.mark.parametrize("kind", ["device", "pinned", "managed"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", np.float16, np.dtype("i8"), "complex64"])
def test_arrays_come_back(device, kind, dtype):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype).transpose(2, 0, 1)
    buffer = device.upload(array, kind=kind)
    assert (buffer.shape, buffer.dtype, len(buffer)) == ((4, 2, 3), array.dtype.name, 4)
    np.testing.assert_array_equal(buffer.download(), array, strict=True)
    zeros = device.zeros((2, 0, 3), dtype, kind=kind)
    np.testing.assert_array_equal(zeros, np.zeros((2, 0, 3), dtype), strict=True)


def test_mistakes_are_explained(device):
    stream, four = device.stream(), device.zeros(4, "uint8")
    for call, fault in [
        (lambda: device.zeros(4, float), '"float" is none of bool'),
        (lambda: device.zeros(-1, "int8"), "the shape is -1"),
        (lambda: device.zeros(4, "int8", kind="fast"), "the kind is"),
        (lambda: device.zeros((2**40, 2**40), "int8"), "overflow"),
        (lambda: device.upload([1, 2]), "not a DLPack array"),
        (lambda: stream.copy(four, np.zeros(5, np.uint8)), "4 elements, the destination 5"),
        (lambda: stream.copy(four, np.zeros(4, np.int8)), "uint8, the destination of int8"),
        (lambda: stream.fill(four, 256), "from 0 to 255"),
    ]:
        with pytest.raises(offhand.Error, match=fault):
            call()


def test_streams_are_ordered_by_their_buffers(device, saxpy):
    first, second = device.stream(), device.stream()
    x, y = first.zeros(100_000, "float32"), second.zeros(100_000, "float32")
    for step in range(10):
        first.fill(x, step)
        saxpy[391, 256, 0, second](1, x, y, len(x))
    column = np.zeros((len(y), 2), np.float32)
    first.copy(y, column[:, 1])
    assert (column == [0, 45]).all()
    second.synchronize()
    assert second.is_idle()


def test_a_consumer_shares_the_memory_and_sees_later_launches(device, saxpy):
    buffer = device.zeros(1000, "float32", kind="pinned")
    shared, ones = np.from_dlpack(buffer, device="cpu"), device.upload(np.ones(1000, np.float32))
    address = buffer.address
    assert shared.ctypes.data == address
    saxpy[4, 256](3, ones, buffer, 1000)
    assert (shared == 3).all()
    del buffer
    gc.collect()
    assert offhand.pointer_info(address) is not None
    with pytest.raises(BufferError):
        ones.__dlpack__(copy=True)


def test_pointer_info(device):
    buffer = device.zeros(10, "float32")
    info = offhand.pointer_info(buffer.address + 12)
    assert (info.device, info.kind, info.origin) == (device.id, "device", "ours")
    assert (info.base, info.offset, info.size) == (buffer.address, 12, 40)
    assert offhand.pointer_info(np.zeros(4).ctypes.data) is None


def test_another_librarys_gpu_array_is_used_in_place(gpu, saxpy):
    stream, y = gpu.stream(), Foreign(gpu.zeros(8, "float32"))
    saxpy[1, 8, 0, stream](2, np.ones(8, np.float32), y, 8)
    assert stream.is_idle() and y.streams == [stream.native]
    assert y.buffer.download().tolist() == [2] * 8


def test_on_an_adopted_stream_arrays_are_held_until_the_work_is_done(gpu, saxpy):
    theirs = gpu.stream()
    ours = gpu.stream(native=theirs.native)
    x, y = Foreign(theirs.upload(np.ones(8, np.float32))), theirs.zeros(8, "float32")
    for _ in range(20):
        saxpy[1, 8, 0, ours](1, x, Foreign(y), 8)
    assert set(x.streams) == {theirs.native}
    del x
    ours.synchronize()
    assert y.download().tolist() == [20] * 8


def test_an_array_on_another_device_is_refused(gpu, saxpy):
    there = gpu.zeros(8, "float32")
    on_host = offhand.device("host").compile("__global__ void k(float*) {}").kernel("k")
    with pytest.raises(offhand.Error, match=f"argument 0 of k .* on {gpu.id}"):
        on_host[1, 1](Foreign(there))
    with pytest.raises(offhand.Error, match=f"the source: it is on {gpu.id}"):
        offhand.device("host").upload(Foreign(there))
    for other in offhand.devices():
        if other.backend != "host" and other is not gpu:
            with pytest.raises(offhand.Error, match=f"argument 1 .* it is on {other.id}"):
                saxpy[1, 8](1, Foreign(other.zeros(8, "float32")), there, 8)


def test_pytorch(device, saxpy):
    torch = pytest.importorskip("torch")
    x, y = torch.arange(8.0), torch.ones(2, 4)
    saxpy[1, 8](torch.tensor(2.0), x, y, 8)
    assert y.flatten().tolist() == (2 * x + 1).tolist()
    watch = weakref.ref(passing := torch.ones(8))
    saxpy[1, 8](0, passing, y, 8)
    del passing
    assert watch() is None
    for wrong, fault in [(y.T, "not contiguous"), (y.bfloat16(), "bfloat16")]:
        with pytest.raises(offhand.Error, match=f"argument 2 .*{fault}"):
            saxpy[1, 8](1, x, wrong, 8)
    with pytest.raises(offhand.Error, match="argument 1 .*detach"):
        saxpy[1, 8](1, x.clone().requires_grad_(), y, 8)
    if device.backend == "host":
        buffer = device.zeros(3, torch.bfloat16)
        assert torch.from_dlpack(buffer).data_ptr() == buffer.address


def test_jax_arrays_are_only_read(device, saxpy):
    jnp = pytest.importorskip("jax.numpy")
    x, y = jnp.arange(8.0), device.zeros(8, jnp.float32)
    saxpy[1, 8](jnp.float32(2), x, y, 8)
    assert y.download().tolist() == (2 * x).tolist()
    with pytest.raises(offhand.Error, match="argument 2 .*read-only"):
        saxpy[1, 8](1, y, x, 8)
    if device.backend == "host":
        assert jnp.from_dlpack(y).tolist() == (2 * x).tolist()


@pytest.mark.parametrize("value", [1 + 2**-11 + 2**-40, 1 + 2**-11, -(2**-25) - 2**-60, 65519.9999])
def test_a_half_is_the_nearest_to_its_number(device, value):
    half = np.zeros(1, np.float16)
    device.default_stream.fill(half, value)
    assert half[0] == np.float16(value)


@pytest.mark.parametrize("value", [0, 1.5, np.float32(2), 1 - 2j])
def test_a_complex_array_is_filled_with_any_number(device, value):
    array = np.full(3, 7 + 7j, np.complex64)
    device.default_stream.fill(array, value)
    assert (array == value).all()
