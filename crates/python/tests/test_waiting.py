"""The GIL and signals, while a kernel runs until the test lets it end."""

import os
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import KERNELS

import offhand


@pytest.fixture
def flags(device):
    """Memory that the host and a running kernel both see."""
    flags = np.from_dlpack(device.zeros(3, "int32", kind="pinned"), device="cpu")
    yield flags
    flags[0] = 1


def once_begun(flags, action):
    def watch():
        while not flags[1]:
            os.sched_yield()
        action()

    threading.Thread(target=watch, daemon=True).start()


def test_other_threads_run_during_a_wait(module, flags):
    once_begun(flags, lambda: flags.put(0, 1))
    module.kernel("spin")[1, 1](flags)
    assert flags[2] == 1


def test_ctrl_c_interrupts_a_wait_and_the_array_outlives_the_kernel(device, module, flags):
    first_stream, given = device.stream(), flags[:]
    watch = weakref.ref(given)
    # A shell starts its background jobs with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    once_begun(flags, lambda: os.kill(os.getpid(), signal.SIGINT))
    try:
        module.kernel("spin")[1, 1, 0, first_stream](given)
    except KeyboardInterrupt:
        del given
    assert flags[2] == 0 and watch() is not None
    flags[0] = 1
    first_stream.synchronize()
    assert flags[2] == 1 and watch() is None


def test_after_ctrl_c_launches_work_and_python_exits(device):
    if device.backend != "host":
        pytest.skip("a GPU's driver waits for the kernel at exit")
    program = f"""
import signal, numpy as np, offhand
module = offhand.device("host").compile({str(KERNELS)!r})
spin, flags = module.kernel("spin"), np.zeros(3, np.int32)
y = np.ones(1, np.float32)
def brief():
    module.kernel("saxpy")[1, 1](0, y, y, 1)
brief()
def interrupt(*_):
    if flags[1]:
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt)
# The second is stuck behind the first: the kernels of a module take turns at its variables.
for stuck in lambda: spin[1, 1](flags), brief:
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
        stuck()
    except KeyboardInterrupt:
        print("interrupted")
z = np.ones(1, np.float32)
spin.device.compile({str(KERNELS)!r}).kernel("saxpy")[1, 1](2, z, z, 1)
print(z)
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=30)
    assert (ended.returncode, ended.stderr) == (0, b"")
    assert ended.stdout.split() == [b"interrupted", b"interrupted", b"[3.]"]


def test_threads_share_a_kernel_and_an_input(saxpy):
    x, outputs = np.ones(500, np.float32), [np.zeros(500, np.float32) for _ in range(4)]

    def work(y):
        for _ in range(50):
            saxpy[2, 256](1, x, y, 500)

    threads = [threading.Thread(target=work, args=(y,)) for y in outputs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all((y == 50).all() for y in outputs)


def test_threads_that_write_one_array_lose_nothing(offhand_device):
    add = offhand_device.compile("__global__ void k(int* all, int at) { all[at]++; }").kernel("k")
    counts = np.zeros(4, np.int32)

    def work(at):
        for _ in range(50):
            add[1, 1](counts, at)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert counts.tolist() == [50] * 4


def test_a_queued_failure_is_raised_once():
    host = offhand.device("host")
    fail = host.compile("__global__ void k(int* out) { assert(*out); *out = 5; }").kernel("k")
    stream = host.stream()
    with pytest.raises(offhand.Error) as caught:
        fail[1, 1, 0, stream](stream.zeros(1, "int32"))
        stream.synchronize()
    assert caught.value.kind == "KernelFailed"
    out = np.zeros(1, np.int32)
    with pytest.raises(offhand.Error, match="^launch on host:0"):
        fail[1, 1, 0, stream](stream.zeros(1, "int32"))
        while True:
            stream.fill(out, 0)
    with pytest.raises(offhand.Error):
        fail[1, 1, 0, stream](out)
    out[0] = 1
    fail[1, 1, 0, stream](out)
    assert out[0] == 5


def test_a_failure_does_not_stay_with_part_of_an_array():
    host = offhand.device("host")
    fail = host.compile("__global__ void k(int* out) { assert(*out); *out = 5; }").kernel("k")
    out = np.arange(8, dtype=np.int32)
    with pytest.raises(offhand.Error):
        fail[1, 1](out)
    fail[1, 1](out[2:4])
    assert out[2] == 5


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize("queued", [False, True])
def test_a_failure_does_not_stay_with_the_modules_variables(check, queued):
    host = offhand.device("host", check=check)
    module = host.compile("""
        __device__ int calls;
        __global__ void count(int* ok) { calls++; assert(*ok); }
        __global__ void other(int* out) { *out = calls; }""")
    count, other = module.kernels(["count", "other"])
    out = np.zeros(1, np.int32)
    for calls in 1, 2:
        with pytest.raises(offhand.Error, match="assertion"):
            count[1, 1](host.zeros(1, "int32") if queued else np.zeros(1, np.int32))
            host.synchronize()
        other[1, 1](out)
        assert out[0] == calls
