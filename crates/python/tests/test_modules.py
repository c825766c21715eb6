"""Devices, source, images and checking."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import offhand

IMAGES = Path(__file__).parents[3] / "tests/images"
STORE = "__global__ void store(int* out, int at) { out[at] = 1; }"


def test_each_device_has_one_object(device):
    assert offhand.device(device.id) is device
    assert device in offhand.devices()
    assert device.stream().device is device
    assert offhand.backends()[device.backend] == ("available", None)
    with pytest.raises(offhand.Error, match="there is no host:7"):
        offhand.device("host:7")
    with pytest.raises(offhand.Error, match="checking runs on the host"):
        offhand.device("cuda", check=True)


def test_a_file_with_options(device, tmp_path):
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers/step.h").write_text("#define STEP 10")
    file = tmp_path / "a kernel (1).cu"
    file.write_bytes(
        b"\xef\xbb\xbf#include <step.h>\r\n"
        b"template <class T> __global__ void k(T* out) { *out = STEP + START + FLAG; }"
    )
    options = {"defines": {"START": 100, "FLAG": True}, "include": [tmp_path / "my headers"]}
    out = np.zeros((), np.int16)
    device.compile(str(file), **options).kernel("k<short>")[1, 1](out)
    assert out == 111
    with pytest.raises(offhand.Error, match="missing.cu"):
        device.compile(str(tmp_path / "missing.cu"))


def test_numpys_true_is_true_to_the_preprocessor(device):
    source, out = "__global__ void k(int* out) {\n#if FLAG\n*out = 1;\n#endif\n}", np.zeros(1, "i4")
    device.compile(source, defines={"FLAG": np.True_}).kernel("k")[1, 1](out)
    assert out[0] == 1


def test_options_reach_the_compiler(device):
    source = "__global__ void k(long* out) { *out = __cplusplus; }"
    out = np.zeros(1, np.int64)
    device.compile(source, std="c++20", line_info=True).kernel("k")[1, 1](out)
    assert out[0] >= 202002
    with pytest.raises(offhand.Error, match="register limit is 3"):
        device.compile(source, register_limit=3)
    with pytest.raises(offhand.Error, match="no-such-option"):
        device.compile(source, options={device.backend: ["--no-such-option"]}).kernel("k")


def test_a_cooperative_grid_must_be_resident(device, saxpy):
    y, most = np.ones(1, np.float32), saxpy.resident_blocks(32)
    saxpy[1, 32].cooperative()(1, y, y, 1)
    assert y[0] == 2 and 0 < device.free_bytes <= device.memory_bytes
    with pytest.raises(offhand.Error) as caught:
        saxpy[most + 1, 32].cooperative()(1, y, y, 1)
    assert caught.value.kind == "InvalidLaunch"
    with pytest.raises(offhand.Error, match="cluster"):
        saxpy[3, 32].cluster(2)(1, y, y, 1)


def test_a_compile_error_has_the_log(device):
    with pytest.raises(offhand.Error, match="nonsense") as caught:
        device.compile("__global__ void k() { nonsense; }").kernel("k")
    assert caught.value.kind == "Compile"


def test_variables(device, module):
    device.default_stream.fill(module.variable("step", np.int32), 2)
    module.kernel("add_step")[1, 1]()
    assert module.variable("total", "int32").download().tolist() == [42]
    with pytest.raises(offhand.Error, match="total holds int, but was asked for as float32"):
        module.variable("total", "float32")


def test_a_struct_variable_is_taken_as_numbers(device):
    module = device.compile("""
        struct Scale { float factor; int offset; short unused; };
        __constant__ Scale scale;
        __global__ void k(float* x) { *x = *x * scale.factor + scale.offset; }""")
    record = np.array([(2.5, 1, 0)], np.dtype("f4,i4,i2", align=True))
    device.default_stream.copy(record.view(np.uint8), module.variable("scale", "uint8"))
    x = np.full(1, 2, np.float32)
    module.kernel("k")[1, 1](x)
    assert x[0] == 6
    with pytest.raises(offhand.Error, match="scale holds Scale, but was asked for as float64"):
        module.variable("scale", "float64")


def test_an_image_as_a_file_text_or_bytes(device):
    if device.backend == "rocm":
        pytest.skip("AMD takes no PTX")
    file = IMAGES / "clang.ptx"
    for image in file, file.read_text(), file.read_bytes():
        x = np.ones(3, np.float32)
        scale = device.load(image).kernel("scale<float>")
        scale[1, 3](x, 2)
        assert x.tolist() == [2, 2, 2]
    with pytest.raises(offhand.Error) as caught:
        device.load(b"junk")
    assert caught.value.kind == "InvalidImage"


def test_a_report_is_raised_by_its_launch_and_the_next_works():
    checked = offhand.device("host", check=True)
    assert checked.is_checking and checked is offhand.device("host", check=True)
    store = checked.compile(STORE).kernel("store")[1, 1]
    around = np.zeros(8, np.int32)
    for out in around[:4], checked.zeros(4, "int32"):
        with pytest.raises(offhand.Error, match="store") as caught:
            store(out, 4)
        [report] = caught.value.reports
        assert (caught.value.kind, report.kind) == ("KernelFailed", "out-of-bounds")
        assert report.lines == [("kernel.cu", 1)] and str(report) in str(caught.value)
    store(around[:4], 3)
    assert around.tolist() == [0, 0, 0, 1, 0, 0, 0, 0]


def test_an_error_is_pickled_with_its_reports():
    store = offhand.device("host", check=True).compile(STORE).kernel("store")
    with pytest.raises(offhand.Error) as caught:
        store[1, 1](np.zeros(4, np.int32), 4)

    def seen(error):
        [it] = error.reports
        return repr(error), error.kind, it.kind, it.kernel, it.message, it.lines, str(it)

    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        assert seen(pickle.loads(pickle.dumps(caught.value, protocol))) == seen(caught.value)


def test_a_race_is_reported():
    source = "__global__ void total(int* sum) {\n *sum += threadIdx.x; }"
    total = offhand.device("host", check=True).compile(source).kernel("total")
    with pytest.raises(offhand.Error) as caught:
        total[2, 64](np.zeros(1, np.int32))
    assert {(it.kind, it.kernel, it.lines[0]) for it in caught.value.reports} == {
        ("race", "total", ("kernel.cu", 2))
    }


def test_the_fixture_is_checked_or_a_gpu(offhand_device, request):
    assert offhand_device.is_checking == (offhand_device.backend == "host")
    assert (
        "checked" if offhand_device.is_checking else offhand_device.backend
    ) in request.node.name


def test_a_test_that_ends_early_keeps_its_queued_failure(tmp_path):
    (tmp_path / "test_two.py").write_text("""
import offhand, pytest
@pytest.fixture
def offhand_device():
    return offhand.device("host")
def test_first(offhand_device):
    kernel = offhand_device.compile("__global__ void k() { assert(0); }").kernel("k")
    kernel[1, 1]()
    assert False
def test_second(offhand_device):
    pass
""")
    command = [sys.executable, "-m", "pytest", "-p", "offhand.pytest_plugin"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    ended = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, timeout=60)
    assert b"1 failed, 1 passed" in ended.stdout
